"""A file as one model believes it to be, and which of its lines that model was really shown. Pure."""

from collections.abc import Callable, Iterable, Sequence

from acp_server.base.values import value_type
from acp_server.workspace.merge import Conflict, merge, text_changes
from acp_server.workspace.seen import ShownText


@value_type
class Base:
    text: str
    seen: bytes  # a flag for each line of `text.split("\n")`
    last_known: str | None = None  # the model's last whole text, if its own edit since has no one place in that

    @staticmethod
    def whole(text: str) -> "Base":
        return Base(text, b"\1" * (text.count("\n") + 1))

    @staticmethod
    def unread(text: str) -> "Base":
        return Base(text, bytes(text.count("\n") + 1))

    @property
    def is_whole(self) -> bool:
        """Whether every line was seen. What follows the last line end is no line of its own."""
        return all(self.seen[:-1]) and bool(self.seen[-1] or self.text[-1:] in ("", "\n"))

    def showing(self, text: str, shown: Iterable[tuple[int, int]]) -> "Base":
        """The base after these lines of a newer text were shown.

        After these lines of a newer text were shown. Lines that went are unknown until both neighbours are seen.
        """
        changes = text_changes(self.text, text)
        seen, position = bytearray(), 0
        for old_start, old_end, new_start, new_end in changes:
            seen += self.seen[position:old_start] + bytes(new_end - new_start)
            position = old_end
        seen += self.seen[position:]
        for beside in (line for _, _, start, end in changes if start == end for line in (start - 1, start)):
            if 0 <= beside < len(seen):
                seen[beside] = 0
        if changes and changes[-1][3] == len(seen) > 1 and text.endswith("\n"):
            seen[-2] = 0  # a blank line came or went at the end, where the last flag stands for no line
        for start, end in shown:
            seen[start:end] = b"\1" * len(seen[start:end])
        return Base(text, bytes(seen))

    def edited(self, text: str) -> "Base":
        """The base after the model's own edit gave this text. Changing part of a line does not reveal the rest."""
        seen, position = bytearray(), 0
        for old_start, old_end, new_start, new_end in text_changes(self.text, text):
            seen += self.seen[position:old_start] + bytes([all(self.seen[old_start:old_end])]) * (new_end - new_start)
            position = old_end
        return Base(text, bytes(seen) + self.seen[position:])

    def unseen_lines_changed_by(self, text: str) -> list[int]:
        """The unseen lines that the text changes, or inserts beside: that could bring back deleted lines."""
        if self.is_whole:
            return []
        count = self.text.count("\n") + (not self.text.endswith("\n"))
        spans = (
            (start, end) if start < end else (min(start, count) - 1, end + 1)
            for start, end, _, _ in text_changes(self.text, text)
        )
        return sorted(
            {line for start, end in spans for line in range(max(start, 0), min(end, count)) if not self.seen[line]}
        )


def base_of(shown_texts: Sequence[ShownText], text_of: Callable[[str | None], str | None]) -> Base | None:
    """The last text that the model knew in full, with its own edits since; or else the last that it knew in part."""
    latest: Base | None = None
    believed: str | None = None
    last_known: str | None = None
    for shown_text in shown_texts:
        text, before = text_of(shown_text.text), text_of(shown_text.replaced)
        last_known = last_known if shown_text.own and shown_text.lines is not None else None
        if text is None:
            latest = believed = None
        elif shown_text.lines is None:
            latest = Base.whole(text)
        elif not shown_text.own:
            latest = (latest or Base.unread(text)).showing(text, shown_text.lines)
        elif latest and before is not None:
            latest = latest.showing(before, ()).edited(text)
            merged = None if believed is None else merge(before, believed, text)
            if isinstance(merged, Conflict):  # there is no telling what the model now takes the file to be
                latest, last_known = Base.unread(text), believed
            believed = merged if isinstance(merged, str) else None
        else:
            latest, believed = Base.unread(text), None
        if latest and latest.is_whole:
            believed = latest.text
    if believed is not None:
        return Base.whole(believed)
    return latest and Base(latest.text, latest.seen, last_known)
