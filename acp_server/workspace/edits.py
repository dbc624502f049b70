"""A planned change to one file, and the write that lands it on whatever the file has become since."""

from dataclasses import field, replace
from functools import partial
from itertools import count
from pathlib import Path

from acp_server.values import value_type
from acp_server.workspace import disk, encoding
from acp_server.workspace.bases import Base
from acp_server.workspace.effort import sized
from acp_server.workspace.errors import FileError, MissingFileError, OvertakenError
from acp_server.workspace.memory import Memory
from acp_server.workspace.merge import merge
from acp_server.workspace.sources import Snapshot
from acp_server.workspace.staleness import State
from acp_server.workspace.workspace import Workspace

CONTEXT_LINES = 3
MAX_EXCERPT_CHARACTERS = 16_000
MAX_EARLY_MERGES = 2  # before writing a file that will not hold still
MAX_ATTEMPTS = 8  # at a versioned write, which typing can overtake


@value_type
class Applied:
    before: str | None
    after: str
    shown: str  # for the card: `after`, less the editor's tidying of lines that the edit may not have touched
    note: str  # for the model


@value_type
class Edit:
    path: Path
    before: str | None
    after: str
    believed: Base = field(repr=False)  # the model's base once this is written
    writer: "Writer" = field(repr=False)
    restores: bool = False  # the file had been deleted when this was planned
    style: str = field(default="", repr=False)  # the content as the model sent it, for a new file's line ends

    def altered(self, text: str) -> "Edit":
        """The same edit, but with this outcome. The model's base stays its own proposal, which is what it saw."""
        if len(text) > disk.MAX_TEXT_BYTES:
            raise disk.too_large("The altered text", disk.MAX_TEXT_BYTES)
        return replace(self, after=encoding.with_original_bytes(encoding.normalise(text), self.after))

    async def apply(self) -> Applied:
        """Raises `FileError`, with nothing written, if the file has changed in the same lines since the plan."""
        return await self.writer.apply(self)


class Writer:
    def __init__(self, workspace: Workspace, memory: Memory) -> None:
        self._workspace = workspace
        self._memory = memory

    async def apply(self, edit: Edit) -> Applied:
        for merges in count():
            async with self._workspace.writing(edit.path) as now:
                self._workspace.check_writable(now)
                text = await self._rebase(edit, now)
                self._workspace.check_encodable(now, text)
                if edit.before not in (None, now.text) and merges < MAX_EARLY_MERGES:
                    # Typing between the last read and the write is beyond us, so keep the merge out of that gap.
                    edit = replace(edit, before=now.text, after=text)
                    continue
                try:
                    written = text if text == now.text else await self._workspace.write(now, text, edit.style)
                    break
                except OvertakenError:
                    if merges + 1 >= MAX_ATTEMPTS:
                        raise
        after = text if written is None else written
        self._memory.edited(edit.path, edit.believed, now.text, text, after)
        shown = text if _only_trimmed(text, after) else after
        return Applied(now.text, after, shown, " ".join(_notes(edit, now, text, written)))

    async def merged(self, path: Path, base: str, theirs: str, ours: str) -> str:
        """Both changes together. Raises `FileError` where they overlap."""
        if theirs == base:
            return ours
        result = await sized(len(theirs) + len(ours), partial(merge, base, theirs, ours))
        if isinstance(result, str):
            return result
        raise self._overlap(path, theirs, result.start, result.end, "someone else changed the same lines")

    def deleted(self, path: Path) -> MissingFileError:
        self._memory.drop(path)
        return MissingFileError(
            f"{self._workspace.display(path)} was deleted since you last saw it, so nothing was written. "
            "If it should exist again, create it with write_file."
        )

    async def _rebase(self, edit: Edit, now: Snapshot) -> str:
        if edit.before is None:
            if now.text and now.text != edit.after:
                raise self._overlap(edit.path, now.text, 0, now.text.count("\n") + 1, "someone else just created it")
            return edit.after
        if now.text is None or (now.state is State.ORPHANED and not edit.restores):
            raise self.deleted(edit.path)
        return await self.merged(edit.path, edit.before, now.text, edit.after)

    def _overlap(self, path: Path, text: str, start: int, end: int, cause: str) -> FileError:
        """Quotes the region, which from the model's next step counts as seen."""
        lines = text.removesuffix("\n").split("\n")
        first = stop = max(min(start, len(lines)) - CONTEXT_LINES, 0)
        room = MAX_EXCERPT_CHARACTERS
        while stop < min(end + CONTEXT_LINES, len(lines)) and len(lines[stop]) < room:
            room -= len(lines[stop]) + 1
            stop += 1
        self._memory.show(path, text, range(first, stop))

        message = f"{self._workspace.display(path)} was not changed: {cause}. Keep their change when you try again."
        if stop < min(end, len(lines)):
            message += f" The region is too long to quote in full: read the file from line {stop + 1}."
        excerpt = "\n".join([f"Lines {first + 1}-{stop} are now:", *lines[first:stop]]) if stop > first else ""
        return FileError(message, excerpt=excerpt)


def _only_trimmed(sent: str, saved: str) -> bool:
    """Editors add a final line end and strip trailing space as they save."""
    return sent == saved or _trimmed(sent) == _trimmed(saved)


def _trimmed(text: str) -> list[str]:
    return [line.rstrip() for line in text.rstrip().split("\n")]


def _notes(edit: Edit, now: Snapshot, text: str, written: str | None) -> list[str]:
    notes = []
    if edit.restores:
        notes.append("The file had been deleted, and this brought it back.")
    if now.state is State.OVERRULED:
        notes.append("The disk held other text than the editor. The edit was made on the editor's text.")
    if text != edit.believed.text:
        notes.append("The file also has changes that you have not seen, and they were kept.")
    if written is None:
        notes.append("The file could not be read back, so read it before you rely on it.")
    elif written != text and written == now.text:
        notes.append("The editor accepted the write but still shows the old text. Read the file to check.")
    elif written not in (text, text + "\n"):
        notes.append("The editor changed the text as it saved, probably by formatting it. Read it before you edit it.")
    return notes
