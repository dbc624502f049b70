"""Moves a file, link or folder together with the unsaved text of each file.

No editor can be told to rename a buffer. So the disk is renamed, the text is written to the buffer of the new name, and
only then does the old buffer stop counting. Whatever goes wrong on the way, the text is in one of the two.
"""

import os
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import field, replace
from itertools import islice
from pathlib import Path

import anyio.to_thread

from acp_server.base.overlapping import overlapped
from acp_server.base.values import value_type
from acp_server.config.paths import real_path
from acp_server.workspace import renaming
from acp_server.workspace.errors import FileError
from acp_server.workspace.ports import unheard
from acp_server.workspace.reading import lock_for
from acp_server.workspace.sources import Snapshot
from acp_server.workspace.staleness import BufferState
from acp_server.workspace.workspace import Workspace

MAX_FILES_ASKED_ABOUT = 300  # of a folder, besides those that a companion or the conversation has named


@value_type
class Moved:
    carried: Sequence[Path] = ()  # the files that have unsaved text, by their new names
    stranded: dict[Path, str] = field(default_factory=dict)  # those whose text is still under the old name, and why
    kept: Sequence[Path] = ()  # copies of versions on disk that the unsaved text overrules


async def check_move(workspace: Workspace, source: Path, destination: Path) -> None:
    """Raise `FileError`, with the reason, if the disk does not allow the move."""
    old, new = workspace.display(source), workspace.display(destination)
    if "\0" in new:
        raise FileError(f"{new!r} is not a valid file name: it holds a character that no path can.")
    tree = workspace.tree
    if not tree.lexists(source):
        raise await not_on_disk(workspace, source)
    if any(real_path(root).is_relative_to(real_path(source.parent) / source.name) for root in workspace.roots()):
        raise FileError(f"{old} is or holds a folder that the editor has open, so only the user can move it.")
    if str(source) == str(destination):  # on Windows, paths that differ in case are equal
        raise FileError(f"{old} has that name already.")
    if tree.lexists(destination) if workspace.draft else renaming.is_taken(destination, source):
        advice = f" To move into it, give {Path(new, source.name)}." if tree.is_dir(destination) else ""
        raise FileError(f"{old} was not moved: {new} exists, and a move never overwrites.{advice}")
    if source in destination.parents:
        raise FileError(f"{old} cannot be moved into itself.")
    if not tree.is_dir(next(filter(tree.lexists, destination.parents))):
        raise FileError(f"{new} cannot be created: part of its path is a file, not a folder.")


async def not_on_disk(workspace: Workspace, path: Path) -> FileError:
    if (await workspace.reader.snapshot(path)).text is None:
        return workspace.missing(path)
    return FileError(f"{workspace.display(path)} exists only as unsaved text. Ask the user to save it or close it.")


async def move(
    workspace: Workspace, source: Path, destination: Path, *, undoes: int | None = None, is_going_back: bool = False
) -> Moved:
    """Make the move. Neither path has a link among its parents. Raises `FileError`, with nothing changed."""
    await check_move(workspace, source, destination)
    if draft := workspace.draft_for_entry(source) or workspace.draft_for_entry(destination):
        from acp_server.workspace.draft.moving import move_in_draft

        await move_in_draft(draft, source, destination, workspace.display(source))
        return Moved()
    leaving = await _buffers_in(workspace, source)
    names = {path: destination / path.relative_to(source) for path in leaving}
    waiting = await _buffers_at(workspace, destination, source)
    for path, file in leaving.items():
        _check_carried(file, is_link=os.path.islink(path))
    arriving = {names[path]: file for path, file in leaving.items() if file.text is not None}
    for path, held in waiting.items():
        comes = arriving.get(path)
        if (
            held.text
            and (comes or path == destination)
            and not ((is_going_back or undoes is not None) and _is_behind(workspace, comes, held))
        ):
            raise FileError(f"{workspace.display(source)} was not moved: the editor has unsaved text for {held.name}.")
    kept = [copy for file in leaving.values() if (copy := await workspace.writer.keep_overruled(file))]

    await _rename(workspace, source, destination, list(leaving), undoes)
    workspace.writer.changed_on_disk([*names.values(), *waiting])
    moved, carried, left = Moved(kept=kept), [], []

    async def carry(path: Path) -> None:
        try:
            latest = await _with_last_typing(workspace, leaving[path])
            if await _carry(workspace, latest, names[path], waiting.get(names[path])):
                carried.append(names[path])
            left.append(latest)
        except FileError as error:
            moved.stranded[path] = str(error)

    were_there = (path for path, file in leaving.items() if file.state is not BufferState.ORPHANED)
    await overlapped(carry, were_there, workspace.changes_at_once)
    workspace.writer.leave_behind(left)
    await workspace.reader.let_buffers_follow(waiting)
    return replace(moved, carried=carried)


async def _buffers_in(workspace: Workspace, top: Path) -> dict[Path, Snapshot]:
    """The buffers of what is at this path. Raises `FileError` if the editor cannot say what it holds."""
    others: list[Path] = []
    if not renaming.is_folder(top) or (workspace.editor and workspace.editor.can_read):
        files = islice(filter(os.path.isfile, renaming.contents(top)), MAX_FILES_ASKED_ABOUT)
        others = await anyio.to_thread.run_sync(list, files)
    return await _buffers_under(workspace, top, others)


async def _buffers_at(workspace: Workspace, destination: Path, source: Path) -> dict[Path, Snapshot]:
    """Those that the editor holds under the new name, where the disk has nothing."""
    if os.path.lexists(destination):  # the source itself, in another case
        return {}
    return await _buffers_under(workspace, destination, [] if os.path.isdir(source) else [destination])


async def _buffers_under(workspace: Workspace, top: Path, also: Sequence[Path]) -> dict[Path, Snapshot]:
    if not workspace.has_buffers:
        return {}
    named = await workspace.unsaved.find(only=lambda path: path.is_relative_to(top))
    known = [path for path in workspace.unsaved.last_open() if path.is_relative_to(top)]
    unread = list(named.unread)
    found = await workspace.reader.snapshots([*named.files, *known, *also], on_unread=unread.append)
    if unread:
        raise FileError(
            f"Nothing was moved: the editor could not read {workspace.display(unread[0])}, which may hold unsaved "
            "text. Try again, or ask the user to check the file."
        )
    return found


def _check_carried(file: Snapshot, *, is_link: bool) -> None:
    if file.unsaved and file.refusal:
        raise FileError(f"{file.name} was not moved: {file.refusal}")
    if file.unsaved and is_link and os.path.islink(file.path):
        raise FileError(f"{file.name} was not moved: it is a link with unsaved text. Ask the user to save it.")


def _is_behind(workspace: Workspace, file: Snapshot | None, held: Snapshot) -> bool:
    """The user went on typing in the old buffer, and the file that is to come back has nothing that this lacks."""
    return bool(file and (not file.unsaved or workspace.writer.is_left_behind(held.path, file.text or "")))


async def _rename(
    workspace: Workspace, source: Path, destination: Path, files: Sequence[Path], undoes: int | None
) -> None:
    journal, landed = workspace.writer.journal, False
    async with AsyncExitStack() as locks:
        for real in sorted({real_path(path) for path in (source, destination, *files)}):
            await locks.enter_async_context(lock_for(real))
        made = renaming.missing_parents(destination)
        outcome = journal.moving(source, destination, made, undoes) if journal else unheard
        try:
            await anyio.to_thread.run_sync(renaming.rename, source, destination)
            landed = True
        except OSError as error:
            is_copied = not isinstance(error, FileExistsError) and renaming.is_taken(destination, source)
            what = f"was copied to {workspace.display(destination)}, but not removed" if is_copied else "was not moved"
            raise FileError(f"{workspace.display(source)} {what}: {error.strerror or error}.") from error
        finally:
            outcome(landed)


async def _with_last_typing(workspace: Workspace, file: Snapshot) -> Snapshot:
    if file.unsaved and not os.path.lexists(file.path):
        with suppress(FileError):
            now = await workspace.reader.snapshot(file.path)
            if now.text and now.buffer != file.buffer and file.state is not BufferState.MERGED:
                return replace(file, text=now.text, buffer=now.buffer, typed=True)
    return file


async def _carry(workspace: Workspace, file: Snapshot, path: Path, held: Snapshot | None) -> bool:
    """Have the editor show the file's text under its new name. True if that text is unsaved."""
    if file.text is None or os.path.islink(path):
        return False
    if held and held.text:  # typing in the old tab, which the file has come back under
        if workspace.writer.is_left_behind(path, file.text):
            await workspace.writer.came_back(path)
        return False
    if file.unsaved or (held and held.buffer):
        await workspace.writer.show(path, file.text, held, typed=file.typed)
    return file.unsaved
