"""Takes the agent's changes back out of one file, link or folder, under the same lock as an edit.

Where the bytes to go back to are known and no typing is in the way, they go to the disk. Any other text is written as
an edit is.
"""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from acp_server.base.threads import in_thread
from acp_server.base.values import value_type
from acp_server.config.paths import real_path
from acp_server.workspace import disk, encoding
from acp_server.workspace.errors import BinaryFileError, FileError, OvertakenError, PartlyRevertedError
from acp_server.workspace.ignoring import without_links
from acp_server.workspace.reading import lock_for
from acp_server.workspace.removing import remove
from acp_server.workspace.sources import Snapshot
from acp_server.workspace.staleness import BufferState
from acp_server.workspace.versions import (
    Saved,
    Transition,
    Version,
    identical,
    in_the_form_of,
    is_kind,
    mode_without,
    same,
    without,
)
from acp_server.workspace.workspace import Workspace

MAX_ATTEMPTS = 5  # at a file that will not hold still


@value_type
class Reversal:
    """None is no file."""

    path: Path
    now: Version | None
    target: Version | None
    text_read: str | None  # what the view gave, to tell whether the file has moved on
    mode: int | None = None  # to be set on what is there
    lies_under_typing: bool = False  # the file was deleted, and its buffer lives on

    @property
    def changes_content(self) -> bool:
        if self.now and self.target and self.now.saved and self.target.saved:
            return not identical(self.now, self.target)
        return not same(self.now, self.target)

    @property
    def needed(self) -> bool:
        return self.changes_content or self.mode is not None


async def plan_reversal(workspace: Workspace, path: Path, changes: Sequence[Transition]) -> Reversal:
    """Work out the reversal, changing nothing. Raises `FileError` if the file must stay as it is."""
    if not os.path.isdir(workspace.root):
        raise FileError("The project's folder has been moved or deleted.")
    was_link = any(is_kind(stat.S_IFLNK, side) for change in changes for side in (change.before, change.after))
    if without_links(workspace.root, path.parent) != path.parent or (os.path.islink(path) and not was_link):
        raise FileError("Its name now leads through a link to another file.")
    saved = await disk.read_saved(path, workspace.display(path))
    snapshot = await _as_text(workspace, path, saved, changes)
    if snapshot is None:
        now = Version(None, saved) if saved else None
    elif snapshot.text is None or _outlived_deletion(snapshot, changes):
        now = None
    elif snapshot.state is BufferState.ORPHANED and changes[-1].after is None:
        return Reversal(path, None, changes[-1].before, snapshot.text, lies_under_typing=True)
    else:
        now = Version(snapshot.text, None if snapshot.unsaved else saved)
    target = await in_thread(partial(without, now, changes))
    mode = mode_without(saved.mode if saved else None, changes)
    if target and target.saved and mode is not None and stat.S_IFMT(mode) == target.saved.kind:
        target = Version(target.text, replace(target.saved, mode=mode))
    is_new_mode = saved and target and mode is not None and mode != saved.mode and stat.S_IFMT(mode) == saved.kind
    reversal = Reversal(path, now, target, snapshot.text if snapshot else None, mode if is_new_mode else None)
    if snapshot and reversal.changes_content:
        _check(workspace, snapshot, reversal.target)
    return reversal


async def present_version(workspace: Workspace, path: Path, changes: Sequence[Transition]) -> Version | None:
    """What the user has at the path that these changes were made to. Raises `FileError`."""
    saved = await disk.read_saved(path, workspace.display(path))
    if (snapshot := await _as_text(workspace, path, saved, changes)) is None:
        return Version(None, saved) if saved else None
    is_gone = snapshot.text is None or (saved is None and changes[-1].after is None)
    return None if is_gone else Version(snapshot.text, saved)


async def revert(workspace: Workspace, path: Path, changes: Sequence[Transition]) -> Reversal:
    """Take the changes back. Plans afresh, so that typing since a preview is kept. Raises `FileError`."""
    for _ in range(MAX_ATTEMPTS):
        reversal = await plan_reversal(workspace, path, changes)
        with suppress(OvertakenError):
            if _is_deleted_text(reversal, changes):
                await _bring_back(workspace, reversal, changes)
                return reversal
            if not reversal.changes_content or await _carry_out(workspace, reversal):
                if reversal.mode is not None:
                    await set_mode(workspace, path, reversal.mode)
                return reversal
    raise FileError("It kept changing meanwhile. Try again.")


def _is_deleted_text(reversal: Reversal, changes: Sequence[Transition]) -> bool:
    """And what is to come back is not just the bytes that were deleted."""
    last, target = changes[-1], reversal.target
    was_deleted = last.after is None and last.before and last.before.saved and last.before.text is not None
    return bool(was_deleted and not reversal.now and target and (reversal.lies_under_typing or not target.saved))


async def _bring_back(workspace: Workspace, reversal: Reversal, changes: Sequence[Transition]) -> None:
    """With its line ends and mode. Where its buffer has kept unsaved text, that text stays unsaved."""
    *earlier, deletion = changes
    path, deleted = reversal.path, deletion.before
    assert deleted is not None
    assert deleted.text is not None
    unsaved = earlier[-1].before if earlier and earlier[-1].discards else None
    async with workspace.writer.locked(path) as snapshot:
        if snapshot.saved or snapshot.text != reversal.text_read:
            raise OvertakenError(f"{snapshot.name} has changed.")
        buffer = Version(encoding.normalise(snapshot.buffer)) if snapshot.buffer else None
        lives_on = reversal.lies_under_typing or bool(unsaved and same(unsaved, buffer))
        whole = None if lives_on else in_the_form_of(deleted, reversal.target)
        await workspace.writer.swap(path, None, (whole or deleted).saved)
        if lives_on:
            await workspace.writer.came_back(snapshot.path)
        if lives_on and unsaved and unsaved.text is not None and workspace.writer.journal:
            (await workspace.writer.journal.writing(path, deleted.text, unsaved.text))(True)
            earlier.pop()
    try:
        if not lives_on:
            await _replace_old_buffer(workspace, snapshot, whole or deleted)
        if earlier and not whole:
            await revert(workspace, path, earlier)
    except FileError as error:
        raise PartlyRevertedError(f"The file is back, but not all of its earlier text. {error}") from error


async def _replace_old_buffer(workspace: Workspace, before: Snapshot, restored: Version | None) -> None:
    if not workspace.writer.will_follow_the_disk(before) and before.buffer and restored and restored.text is not None:
        await workspace.writer.show(before.path, restored.text, before)


async def _as_text(
    workspace: Workspace, path: Path, saved: Saved | None, changes: Sequence[Transition]
) -> Snapshot | None:
    """None where an editor can have no buffer for it."""
    sides = [side for change in changes for side in (change.before, change.after) if side]
    if saved.kind if saved else all(side.saved and side.saved.kind for side in sides):
        return None
    with suppress(BinaryFileError):
        return await workspace.reader.snapshot(path)
    return None


async def _carry_out(workspace: Workspace, reversal: Reversal) -> bool:
    """False, with nothing written, if the file has changed since the plan."""
    path, now, target = reversal.path, reversal.now, reversal.target
    name = workspace.display(path)
    if now.text is None if now else target and target.saved and target.saved.kind:
        async with lock_for(real_path(path)):
            if (saved := await disk.read_saved(path, name)) != (now.saved if now else None):
                return False
            if is_kind(stat.S_IFDIR, now) and _holds_something(path):
                raise FileError("The agent made this folder, but it holds something that stays.")
            await workspace.writer.swap(path, saved, _as_saved(target))
        return True
    async with workspace.writer.locked(path) as snapshot:
        if snapshot.text != reversal.text_read:
            return False
        _check(workspace, snapshot, target)
        is_exact = target and target.saved and (not now or (now.saved and not snapshot.unsaved))
        if target and target.text is not None and not is_exact:
            if await workspace.writer.write(snapshot, target.text) in (None, snapshot.text):
                raise FileError("The editor took the write, but does not show it. Check the file.")
            return True
        saved = await disk.read_saved(path, name)
        if now and now.saved and saved != now.saved:
            return False
        if saved and target is None:
            await remove(workspace, path, saved, snapshot)
        else:
            await workspace.writer.swap(path, saved, _as_saved(target))
    try:
        await _replace_old_buffer(workspace, snapshot, target)
    except FileError as error:
        raise PartlyRevertedError(f"The file is back on disk, but not in the editor. {error}") from error
    return True


async def set_mode(workspace: Workspace, path: Path, mode: int) -> None:
    async with lock_for(real_path(path)):
        saved = await disk.read_saved(path, workspace.display(path))
        if saved and saved.mode != mode and saved.kind == stat.S_IFMT(mode):
            await workspace.writer.swap(path, saved, replace(saved, mode=mode))


def _holds_something(folder: Path) -> bool:
    with suppress(OSError):
        return bool(os.listdir(folder))
    return False


def _outlived_deletion(snapshot: Snapshot, changes: Sequence[Transition]) -> bool:
    """An editor keeps the buffer of a deleted file. After a restart, only the checkpoint tells that from typing."""
    last = changes[-1]
    return snapshot.saved is None and last.after is None and same(last.before, Version(snapshot.text))


def _check(workspace: Workspace, snapshot: Snapshot, target: Version | None) -> None:
    if target is None and snapshot.saved and not snapshot.refusal:
        return  # a file goes only if all of its text is the agent's, and the buffer is left behind
    if snapshot.state is BufferState.ORPHANED:  # the editor may save what we write, and so bring the file back
        raise FileError("It has been deleted since, though the editor still holds text for it.")
    if snapshot.unsaved and (target is None or target.text is None):
        raise FileError("The editor holds unsaved text for it, which only you can discard. Save it and try again.")
    workspace.writer.check_writable(snapshot)


def _as_saved(version: Version | None) -> Saved | None:
    if version is None:
        return None
    return version.saved or Saved((version.text or "").encode(errors="surrogateescape"), 0o644)
