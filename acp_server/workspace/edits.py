"""A planned change to one file, and the write that lands it on whatever the file has become since."""

from dataclasses import field, replace
from functools import partial
from itertools import count
from pathlib import Path

from acp_server.base.threads import run_by_size
from acp_server.base.values import value_type
from acp_server.workspace import disk, encoding
from acp_server.workspace.errors import FileError, MissingFileError, OvertakenError
from acp_server.workspace.merge import merge, text_changes
from acp_server.workspace.placing import Quote
from acp_server.workspace.seen import ShownText, ranges
from acp_server.workspace.sources import Snapshot
from acp_server.workspace.staleness import BufferState
from acp_server.workspace.workspace import Workspace

CONTEXT_LINES = 3
MAX_EXCERPT_CHARACTERS = 16_000
MAX_EARLY_MERGES = 2  # before writing a file that will not hold still
MAX_ATTEMPTS = 8  # at a write that typing, or another process, can overtake
OVERLAP = "someone else changed the same lines, or lines that look the same. Keep their change when you try again"
WOULD_UNDO = "it has changed since you read it, and your text would undo that"
SEND_AGAIN = "Send it again if it is what you want"


@value_type
class Applied:
    before: str | None  # as the user saw it
    after: str
    shown: str  # for the card: `after`, less the editor's tidying of lines that the edit may not have touched
    note: str  # for the model
    seen: ShownText
    kept: Path | None = None  # a copy of the version on disk that the editor's text replaced
    replaced: str | None = None  # `before`, with what our commands did on disk and the editor had not loaded


@value_type
class Edit:
    path: Path
    before: str | None
    after: str
    on_screen: str | None  # `before`, less what our commands did on disk and the editor has not loaded
    source: Quote | str = field(repr=False)  # what the model sent: a quote, or the file's whole text
    placer: "Placer" = field(repr=False)
    restores: bool = False  # the file had been deleted when this was planned
    is_altered: bool = False

    def altered(self, text: str) -> "Edit":
        """The same edit, but with this outcome. The model goes on believing its own proposal, which is what it saw."""
        if len(text) > disk.MAX_TEXT_BYTES:
            raise disk.too_large("The altered text", disk.MAX_TEXT_BYTES)
        after = encoding.with_original_bytes(encoding.normalise(text), self.after)
        return replace(self, after=after, is_altered=self.is_altered or after != self.after)

    async def apply(self) -> Applied:
        """Write the edit. Raises `FileError`, with nothing written, if it no longer has one place in the file."""
        return await self.placer.apply(self)


class Placer:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    async def apply(self, edit: Edit) -> Applied:
        workspace = self._workspace
        for attempt in count():
            async with workspace.writer.locked(edit.path) as now:
                text = await self._checked_text(edit, now)
                if edit.before not in (None, now.text) and attempt < MAX_EARLY_MERGES:
                    # Typing between the last read and the write is beyond us, so keep the merge out of that gap.
                    edit = replace(edit, before=now.text, after=text)
                    continue
                try:
                    kept = await workspace.writer.keep_overruled(now) if text != now.text else None
                    written = text if text == now.text else await self._write(edit, now, text)
                    break
                except OvertakenError:
                    if attempt + 1 >= MAX_ATTEMPTS:
                        raise
        if written is not None and written != text and written in (now.text, now.on_screen):
            raise FileError(
                f"{now.name} was not changed: the editor accepted the write, but holds the old text. "
                "It may have undone the change as it formatted the file."
            )
        after = text if written is None else written
        shown = text if _only_trimmed(text, after) else after
        note = " ".join(_notes(edit, text, written, kept))
        seen = await self._shown_text(edit, now, text, after)
        return Applied(now.on_screen, after, shown, note, seen, kept, now.text)

    async def placed(self, edit: Edit) -> Edit:
        """The edit as it would land now, with nothing written. Raises `FileError` as `apply` would."""
        async with self._workspace.writer.locked(edit.path) as now:
            text = await self._checked_text(edit, now)
        return edit if edit.before is None else replace(edit, before=now.text, after=text)

    async def _checked_text(self, edit: Edit, now: Snapshot) -> str:
        self._workspace.writer.check_writable(now)
        text = await self._place(edit, now)
        self._workspace.writer.check_encodable(now, text)
        return text

    async def merged(self, path: Path, base: str, theirs: str, ours: str) -> str:
        """Both changes together. Raises `FileError` where ours has no one place."""
        if theirs == base:
            return ours
        result = await run_by_size(len(theirs) + len(ours), partial(merge, base, theirs, ours))
        if isinstance(result, str):
            return result
        raise await self.refusal(path, OVERLAP, base, theirs)

    def deleted(self, path: Path) -> MissingFileError:
        return MissingFileError(
            f"{self._workspace.display(path)} was deleted since you last saw it, so nothing was written. "
            "If it should exist again, create it with write_file.",
            seen=[self._workspace.gone(path)],
        )

    async def refusal(self, path: Path, cause: str, known: str, present: str) -> FileError:
        """An error that quotes what differs from the text that the model knows, so that its next try can work."""
        excerpt, shown, unshown = await run_by_size(len(known) + len(present), partial(_differences, known, present))
        message = f"{self._workspace.display(path)} was not changed: {cause}."
        if unshown is not None:
            message += f" The differences are too long to quote in full: read the file from line {unshown + 1}."
        return FileError(message, excerpt=excerpt, seen=[await self._workspace.shown_text(path, present, shown)])

    async def _place(self, edit: Edit, now: Snapshot) -> str:
        if edit.before is None:
            if now.text and now.text != edit.after:
                raise await self.refusal(edit.path, "someone else just created it. Keep their text", "", now.text)
            return edit.after
        if now.text is None or (now.state is BufferState.ORPHANED and not edit.restores):
            raise self.deleted(edit.path)
        quote = edit.source
        # With several matches, the user may have typed one that the dialog did not show.
        if now.text == edit.before or isinstance(quote, str) or quote.allow_multiple or edit.is_altered:
            merged = await self.merged(edit.path, edit.before, now.text, edit.after)
            if merged == now.text and _differs_from_what_was_sent(edit, merged):
                raise await self.refusal(edit.path, f"{WOULD_UNDO}. {SEND_AGAIN}", edit.before, now.text)
            return merged
        placed = await run_by_size(len(now.text), partial(_by_quote, quote, edit.before, now.text))
        if placed is None:
            raise await self.refusal(edit.path, OVERLAP, edit.before, now.text)
        return placed

    async def _write(self, edit: Edit, now: Snapshot, text: str) -> str | None:
        style = edit.source if isinstance(edit.source, str) else ""
        return await self._workspace.writer.write(now, text, style)

    async def _shown_text(self, edit: Edit, now: Snapshot, text: str, after: str) -> ShownText:
        workspace = self._workspace
        if isinstance(edit.source, str):
            believed, lines = encoding.with_original_bytes(encoding.normalise(edit.source), text), None
        else:
            believed, lines = (now.text or "") if edit.is_altered else text, list[tuple[int, int]]()
        seen = await workspace.shown_text(edit.path, believed, lines)
        replaced = None if now.text is None else await workspace.name_text(now.text)
        return replace(
            seen, own=True, replaced=replaced, found=None if after == believed else await workspace.name_text(after)
        )


def _by_quote(quote: Quote, shown: str, present: str) -> str | None:
    try:
        return None if quote.has_drifted(shown, present) else quote.applied_to(present)
    except FileError:
        return None


def _differences(known: str, present: str) -> tuple[str, list[tuple[int, int]], int | None]:
    """The changed lines with those around them, their ranges, and the first that there was no room for."""
    lines = present.removesuffix("\n").split("\n")
    shown: list[int] = []
    room, unshown = MAX_EXCERPT_CHARACTERS, None
    spans = (
        range(max(start - CONTEXT_LINES, 0), end + CONTEXT_LINES) for _, _, start, end in text_changes(known, present)
    )
    for number in (number for span in spans for number in span if number < len(lines)):
        if shown and number <= shown[-1]:
            continue
        if (room := room - len(lines[number]) - 1) < 0:
            unshown = number
            break
        shown.append(number)
    found = ranges(shown)
    parts = ("\n".join([f"Lines {start + 1}-{end} are now:", *lines[start:end]]) for start, end in found)
    return "\n".join(parts), found, unshown


def _only_trimmed(sent: str, saved: str) -> bool:
    """Whether the texts differ only in a final line end or trailing space, which editors tidy as they save."""
    return sent == saved or _trimmed(sent) == _trimmed(saved)


def _trimmed(text: str) -> list[str]:
    return [line.rstrip() for line in text.rstrip().split("\n")]


def _differs_from_what_was_sent(edit: Edit, text: str) -> bool:
    if not isinstance(edit.source, str) or edit.is_altered:
        return False
    return encoding.as_shown(text) != encoding.as_shown(encoding.normalise(edit.source))


def _notes(edit: Edit, text: str, written: str | None, kept: Path | None) -> list[str]:
    notes = []
    if edit.restores:
        notes.append("The file had been deleted, and this brought it back.")
    if kept:
        notes.append("The disk held another version than the editor. The edit was made on the editor's text.")
    if _differs_from_what_was_sent(edit, text):
        notes.append("The file is not quite what you sent: someone else's changes since you read it were kept.")
    if written is None:
        notes.append("The file could not be read back, so read it before you rely on it.")
    elif written not in (text, text + "\n"):
        notes.append(
            "The text changed as it was written, by the editor's formatting or by typing. Read it before you edit it."
        )
    return notes
