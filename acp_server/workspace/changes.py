"""Changes to several files, made whole or not at all.

No editor has a transaction. So each change is first placed in the present text, and only then are they made. If
one still fails, or the turn is cancelled, those that had begun are taken back, among any typing since.
"""

import os
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import field
from functools import partial
from pathlib import Path

import anyio

from acp_server.base.overlapping import overlapped
from acp_server.base.values import value_type
from acp_server.config.paths import real_path
from acp_server.workspace import renaming
from acp_server.workspace.edits import Applied, Edit
from acp_server.workspace.errors import FileError
from acp_server.workspace.many_files import read_each
from acp_server.workspace.moving import Moved, check_move, move, not_on_disk
from acp_server.workspace.removing import obstacle_to_keeping, read_entry, remove
from acp_server.workspace.sources import Snapshot
from acp_server.workspace.versions import Saved
from acp_server.workspace.workspace import Workspace

MAX_CHANGED_FILES = 500
UNDO_SECONDS = 5  # for each file, since a cancel waits for this


@value_type
class Removal:
    """From `plan_removal`."""

    path: Path
    saved: Saved
    file: Snapshot | None  # if it is text


@value_type
class Renaming:
    """From `plan_renaming`. An edit of the same file is planned under its old name."""

    path: Path
    destination: Path


Change = Edit | Removal | Renaming
_IN_ORDER = (Edit, Renaming, Removal)
_Undo = Callable[[], Awaitable[None]]


@value_type
class Made:
    edits: dict[Path, Applied] = field(default_factory=dict)
    moves: dict[Renaming, Moved] = field(default_factory=dict)
    removals: list[Removal] = field(default_factory=list)


async def plan_removal(workspace: Workspace, path: Path) -> Removal:
    """The deletion of a plain file, as it is now. Raises `FileError`."""
    path, name = workspace.entry(path), workspace.display(path)
    if not (tree := workspace.tree).lexists(path):
        raise await not_on_disk(workspace, path)
    kind = "a link" if tree.is_link(path) else "a folder" if tree.is_dir(path) else obstacle_to_keeping(path)
    if kind or (os.path.exists(path) and not os.access(path, os.W_OK)):
        raise FileError(f"{name} was not deleted: it is {kind or 'read-only'}. Use delete_file for it.")
    file = await workspace.reader.text_snapshot(path)
    if file and file.unsaved and file.refusal:
        raise FileError(f"{name} was not deleted: {file.refusal}")
    if (saved := await read_entry(workspace, path)) is None:
        raise workspace.missing(path)
    return Removal(path, saved, file)


async def plan_renaming(workspace: Workspace, path: Path, destination: Path) -> Renaming:
    """Raises `FileError`."""
    planned = Renaming(workspace.entry(path), workspace.entry(destination))
    await check_move(workspace, planned.path, planned.destination)
    return planned


def check_apart(workspace: Workspace, changes: Sequence[Change]) -> None:
    """Raise `FileError` if two changes need one path, under whatever names. An edit can go with a renaming."""
    written = [change.path for change in changes if not isinstance(change, Renaming)]
    moved = [change for change in changes if isinstance(change, Renaming)]
    gone = [change.path for change in changes if not isinstance(change, Edit)]
    arriving = [each.destination for each in moved if real_path(each.destination) != real_path(each.path)]
    for paths in ([*written, *arriving], gone):
        seen = set[Path]()
        for path in paths:
            if real_path(path) in seen:
                raise FileError(f"Nothing was changed: two of the changes are to {workspace.display(path)}.")
            seen.add(real_path(path))
    files = {*written, *arriving}
    for path in files:
        if not files.isdisjoint(path.parents) or any(map(workspace.tree.is_file, path.parents)):
            raise FileError(f"Nothing was changed: part of the path {workspace.display(path)} is a file, not a folder.")


async def apply_together(workspace: Workspace, changes: Sequence[Change]) -> Made:
    """Make every change. Raises `FileError`, whose message says if any could not be taken back."""
    work = _Transaction(workspace)
    try:
        placed = await read_each(work.check, changes)
        for kind in _IN_ORDER:
            await overlapped(work.make, [each for each in placed if isinstance(each, kind)], work.at_once(kind))
    except BaseException as error:
        left = await work.take_back()
        outcome = "No other file was changed." if isinstance(error, FileError) else "No file was changed."
        if left:
            outcome = f"The changes to {workspace.display_all(left)} may remain: they could not be taken back."
        if not isinstance(error, FileError):
            error.add_note(outcome)
        elif left or len(changes) > 1:
            error.args = (f"{error} {outcome}",)
        raise
    edits, removals = work.made.edits, {each.path: each for each in work.made.removals}
    paths = dict.fromkeys(change.path for change in changes)  # and not as they happened to end
    return Made(
        {path: edits[path] for path in paths if path in edits},
        work.made.moves,
        [removals[path] for path in paths if path in removals],
    )


class _Transaction:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self.made = workspace, Made()
        # Each is noted before its change, which may land although it fails or is cancelled.
        self._undoing: list[tuple[Change, _Undo]] = []
        self._new_folders: set[Path] = set()

    def at_once(self, kind: type[Change]) -> Callable[[], int]:
        """A renaming may need what the one before it did."""
        return (lambda: 1) if kind is Renaming else self._workspace.changes_at_once

    async def check(self, change: Change) -> Change:
        if isinstance(change, Edit):
            return await change.placer.placed(change)
        if isinstance(change, Renaming):
            now: Change = await plan_renaming(self._workspace, change.path, change.destination)
            is_same = now == change
        else:
            now = removal = await plan_removal(self._workspace, change.path)
            is_same = removal.path == change.path and _content(removal) == _content(change)
        if not is_same:
            raise self._just_changed(change.path)
        return now

    async def make(self, change: Change) -> None:
        workspace, path = self._workspace, change.path
        self._undoing.append((change, self._undoing_of(change)))
        if isinstance(change, Edit):
            self.made.edits[path] = await change.apply()
        elif isinstance(change, Renaming):
            self.made.moves[change] = await move(workspace, path, change.destination)
        else:
            await self._remove(path, _content(change))
            self.made.removals.append(change)

    def _undoing_of(self, change: Change) -> _Undo:
        workspace, path = self._workspace, change.path
        if draft := (workspace.draft_for if isinstance(change, Edit) else workspace.draft_for_entry)(path):
            earlier, other = (
                draft.log.records,
                change.destination if isinstance(change, Renaming) else draft.place(path),
            )

            async def restore() -> None:
                draft.restore(earlier, [path, other])

            return restore
        if isinstance(change, Edit):
            self._new_folders.update(renaming.missing_parents(path))
            return partial(self._unedit, change)
        if isinstance(change, Renaming):
            return partial(self._unmove, change, renaming.missing_parents(change.destination))
        return partial(self._unremove, change)

    async def take_back(self) -> list[Path]:
        """The files for which that failed."""
        left = []

        async def attempt(undoing: tuple[Change, _Undo]) -> None:
            change, undo = undoing
            with anyio.move_on_after(UNDO_SECONDS), suppress(FileError):
                await undo()
                return
            left.append(change.path)

        with anyio.CancelScope(shield=True):
            for kind in reversed(_IN_ORDER):
                begun = [each for each in reversed(self._undoing) if isinstance(each[0], kind)]
                await overlapped(attempt, begun, self.at_once(kind))
        _remove_if_empty(self._new_folders)
        return left

    async def _remove(self, path: Path, content: str | Saved) -> None:
        workspace = self._workspace
        if isinstance(content, Saved):  # no editor has a buffer for it, and the disk's write checks nothing
            if await read_entry(workspace, path) != content:
                raise self._just_changed(path)
            return await remove(workspace, path, content, None)
        async with workspace.writer.locked(path) as now:
            saved = await read_entry(workspace, path)
            if now.text != content or saved is None:
                raise self._just_changed(path)
            return await remove(workspace, path, saved, now)

    async def _unedit(self, edit: Edit) -> None:
        if applied := self.made.edits.get(edit.path):
            before, after = applied.replaced, applied.after
        elif (await self._workspace.reader.snapshot(edit.path)).text == edit.after:
            before, after = edit.before, edit.after
        else:
            return
        if before is None:
            await self._remove(edit.path, after)
        elif before != after:
            await Edit(edit.path, after, before, after, before, edit.placer).apply()

    async def _unmove(self, change: Renaming, folders: Sequence[Path]) -> None:
        if change in self.made.moves or not os.path.lexists(change.path):
            await move(self._workspace, change.destination, change.path, is_going_back=True)
            _remove_if_empty(folders)

    async def _unremove(self, removal: Removal) -> None:
        writer, path, file = self._workspace.writer, removal.path, removal.file
        if os.path.lexists(path):
            return
        await writer.swap(path, None, removal.saved)
        if file and file.buffer:  # the editor has kept it, with any unsaved text
            await writer.came_back(file.path)
        if file and file.unsaved and file.saved and file.text is not None and writer.journal:
            (await writer.journal.writing(path, file.saved.text, file.text))(True)

    def _just_changed(self, path: Path) -> FileError:
        return FileError(f"{self._workspace.display(path)} was left alone: it has just changed. Look at it again.")


def _content(removal: Removal) -> str | Saved:
    return removal.file.text if removal.file and removal.file.text is not None else removal.saved


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            folder.rmdir()
