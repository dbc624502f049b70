"""A file as one model believes it to be, and which of its lines that model was really shown. Pure."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain

from acp_server.values import value_type
from acp_server.workspace.merge import Change, line_changes, merge, text_changes


@value_type
class Base:
    text: str
    seen: bytes  # a flag for each line of `text.split("\n")`

    @staticmethod
    def whole(text: str) -> "Base":
        return Base(text, b"\1" * (text.count("\n") + 1))

    @staticmethod
    def unread(text: str) -> "Base":
        return Base(text, bytes(text.count("\n") + 1))

    def showing(self, text: str, lines: Iterable[int]) -> "Base":
        """After these lines of the file's present text were shown.

        Elsewhere the model still believes what it saw before, so a change there stays one that a merge must keep.
        """
        shown = bytearray(text.count("\n") + 1)
        for number in lines:
            if 0 <= number < len(shown):
                shown[number] = 1
        if text == self.text:
            return Base(text, _either(self.seen, shown))

        old, new = self.text.split("\n"), text.split("\n")
        if not new[-1]:
            shown[-1] = len(new) == 1 or shown[-2]  # what follows the last line end is no line of its own
        result: list[str] = []
        seen = bytearray()
        old_at = new_at = 0
        for old_start, old_end, new_start, new_end in _whole_changes(old, new):
            result += old[old_at:old_start]
            seen += _either(self.seen[old_at:old_start], shown[new_at:new_start])
            if _covers(shown, new_start, new_end) or not _covers(self.seen, old_start, old_end):
                result += new[new_start:new_end]
                seen += shown[new_start:new_end]
            else:
                result += old[old_start:old_end]
                seen += self.seen[old_start:old_end]
            old_at, new_at = old_end, new_end
        return Base("\n".join(result + old[old_at:]), bytes(seen) + _either(self.seen[old_at:], shown[new_at:]))

    def edited(self, text: str) -> "Base":
        """After the model's own edit made this text of it. Changing part of a line does not reveal the rest."""
        seen = bytearray()
        position = 0
        for old_start, old_end, new_start, new_end in text_changes(self.text, text):
            seen += self.seen[position:old_start]
            seen += bytes([all(self.seen[old_start:old_end])]) * (new_end - new_start)
            position = old_end
        return Base(text, bytes(seen) + self.seen[position:])

    def edited_elsewhere(self, before: str, after: str) -> "Base":
        """After the model's own edit of a text that is newer than this one."""
        changes = text_changes(before, after)
        known = self.showing(before, (number for start, end, _, _ in changes for number in range(start, end)))
        believed = merge(before, known.text, after)
        return known.edited(believed) if isinstance(believed, str) else Base.unread(after)

    def unseen_lines_dropped_by(self, text: str) -> list[int]:
        if all(self.seen):
            return []
        old = self.text.split("\n")
        count = len(old) if old[-1] else len(old) - 1
        changes = line_changes(old, text.split("\n"))
        return [line for start, end, _, _ in changes for line in range(start, min(end, count)) if not self.seen[line]]


def _whole_changes(old: list[str], new: list[str]) -> list[Change]:
    """A diff may line up on any blank line and so split one change in two. Taking half would double or drop lines."""
    pieces = line_changes(old, new)
    counts = Counter(chain(old, new) if len(pieces) > 1 else ())
    changes: list[Change] = []
    for old_start, old_end, new_start, new_end in pieces:
        if changes and all(counts[line] > 2 or not line.strip() for line in old[changes[-1][1] : old_start]):
            changes[-1] = (changes[-1][0], old_end, changes[-1][2], new_end)
        else:
            changes.append((old_start, old_end, new_start, new_end))
    return changes


def _either(first: bytes | bytearray, second: bytes | bytearray) -> bytes:
    return (int.from_bytes(first) | int.from_bytes(second)).to_bytes(len(first))


def _covers(flags: bytes | bytearray, start: int, end: int) -> bool:
    """Whether any of these lines is flagged or, for the gap between two lines, both of those."""
    return any(flags[start:end]) if end > start else all(flags[max(start - 1, 0) : end + 1])
