"""What one model history has seen of the workspace, and the edits that it may therefore make."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from acp_server.workspace import disk, encoding
from acp_server.workspace.bases import Base
from acp_server.workspace.edits import Applied, Edit, Writer
from acp_server.workspace.effort import sized
from acp_server.workspace.errors import FileError
from acp_server.workspace.memory import Memory
from acp_server.workspace.sources import Snapshot
from acp_server.workspace.staleness import State
from acp_server.workspace.workspace import Workspace

__all__ = ["Applied", "Edit", "View"]


class View:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._memory = Memory(workspace)
        self._writer = Writer(workspace, self._memory)

    def saw(self, path: Path, text: str) -> None:
        """All of this text was shown to the model."""
        self._memory.show(path, text, None)

    async def saw_page(self, path: Path, text: str, lines: Sequence[int] | None) -> None:
        """These 0-based lines (None: all) of this whole text were shown to the model."""
        if lines is None:
            self.saw(path, text)
        else:
            await self._memory.show_lines(path, text, lines)

    def start_step(self) -> None:
        """The model is about to get all that was shown so far. What is shown from now on counts from the next step."""
        self._memory.start_step()

    async def saw_excerpt(self, path: Path, excerpt: str, first_line: int | None) -> None:
        """A prompt quoted the file, from this 0-based line."""
        try:
            text = (await self.workspace.read(path)).text
        except FileError:
            return
        excerpt = encoding.normalise(excerpt)
        if first_line is None and excerpt not in text:
            # The user has typed since, so the quotation is the version to merge from.
            self.saw(path, excerpt)
            return
        start = text.count("\n", 0, text.index(excerpt)) if first_line is None else max(first_line, 0)
        pairs = zip(text.split("\n")[start:], excerpt.split("\n"), strict=False)
        unchanged = [start + offset for offset, (line, quoted) in enumerate(pairs) if line == quoted]
        await self.saw_page(path, text, unchanged)

    def forget(self) -> None:
        """Everything counts as unread."""
        self._memory.clear()

    async def plan_write(self, path: Path, content: str) -> Edit:
        """Replace the whole file as the model knows it. Raises `FileError`."""
        now = await self._writable(path)
        base = self._memory.base(path)
        text = _within_limit(encoding.normalise(content), now.name)
        if now.text is None:
            if base:
                raise self._writer.deleted(path)
            return Edit(path, None, text, Base.whole(text), self._writer, style=content)

        base = base or Base.unread(now.text)
        text = encoding.with_original_bytes(text, base.text)
        if dropped := await sized(len(base.text), partial(base.unseen_lines_dropped_by, text)):
            raise FileError(
                f"{now.name} was not changed: this would discard {len(dropped)} line(s) that you have not read, "
                f"starting near line {dropped[0] + 1}. Read the file first and wait for its text, or change a part of "
                "it with replace."
            )
        after = await self._writer.merged(path, base.text, now.text, text)
        self.workspace.check_encodable(now, after)
        return Edit(path, now.text, after, Base.whole(text), self._writer, restores=now.state is State.ORPHANED)

    async def plan_edit(self, path: Path, change: Callable[[str], str]) -> Edit:
        """Apply `change` to the text that the model saw or, if it raises `FileError` there, to the present text."""
        now = await self._writable(path)
        if now.text is None:
            raise self._writer.deleted(path) if self._memory.base(path) else self.workspace.missing(path)
        if now.state is State.ORPHANED:
            raise FileError(
                f"{now.name} was not changed: it was deleted from the disk, though the editor still holds unsaved "
                "text for it. Ask the user whether it should exist."
            )
        base = self._memory.base(path) or Base.unread(now.text)
        changed, ours, believed = await sized(len(now.text), partial(_attempt, change, base, now.text))
        after = await self._writer.merged(path, changed, now.text, _within_limit(ours, now.name))
        self.workspace.check_encodable(now, after)
        return Edit(path, now.text, after, believed, self._writer)

    async def changes(self, thorough: bool) -> str:
        """A notice of seen files that someone else changed, or an empty string.

        Only a thorough check asks the editor about typing. The other kind does no I/O unless the disk has changed.
        """
        return await self._memory.changes(thorough)

    async def _writable(self, path: Path) -> Snapshot:
        snapshot = await self.workspace.snapshot(path)
        self.workspace.check_writable(snapshot)
        return snapshot


def _attempt(change: Callable[[str], str], base: Base, current: str) -> tuple[str, str, Base]:
    """The text that `change` worked on, its result, and the model's base after it."""
    if base.text != current:
        with suppress(FileError):  # the error to report is the present text's, with its line numbers
            ours = encoding.normalise(change(base.text))
            return base.text, ours, base.edited(ours)
    ours = encoding.normalise(change(current))
    return current, ours, base.edited(ours) if base.text == current else base.edited_elsewhere(current, ours)


def _within_limit(text: str, name: str) -> str:
    if len(text) > disk.MAX_TEXT_BYTES:
        raise disk.too_large(f"The new text of {name}", disk.MAX_TEXT_BYTES)
    return text
