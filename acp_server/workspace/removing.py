"""Removes a file, link or empty folder so that a rewind can bring it back, unsaved text included."""

import os
import stat
from pathlib import Path

import anyio.to_thread

from acp_server.workspace import disk
from acp_server.workspace.errors import FileError
from acp_server.workspace.ports import Outcome, unheard
from acp_server.workspace.sources import Snapshot
from acp_server.workspace.versions import Saved
from acp_server.workspace.workspace import Workspace


def obstacle_to_keeping(path: Path) -> str:
    """Why no checkpoint can hold what is there, if none can."""
    try:
        status = path.lstat()
    except (OSError, ValueError):
        return ""
    if stat.S_ISLNK(status.st_mode) or stat.S_ISDIR(status.st_mode):
        return ""
    if not stat.S_ISREG(status.st_mode):
        return "a pipe, socket or device"
    if status.st_size > disk.MAX_TEXT_BYTES:
        return f"larger than {disk.MAX_TEXT_BYTES // 2**20} MB"
    return "" if os.access(path, os.R_OK) else "unreadable"


async def read_entry(workspace: Workspace, path: Path) -> Saved | None:
    """What is at the path, in the draft if that has it, without following a link."""
    if (draft := workspace.draft) and (record := draft.log.records.get(path)):
        return now.saved if (now := await draft.log.load(record.now)) else None
    return await disk.read_saved(path, workspace.display(path))


async def remove(workspace: Workspace, path: Path, saved: Saved, file: Snapshot | None) -> None:
    """Remove it, with a checkpoint. The caller holds the lock, and has just read `saved` and, if it is text, `file`."""
    if draft := workspace.draft_for_entry(path):
        return await draft.remove(path, file)
    outcome: Outcome = unheard
    landed = None
    if workspace.writer.journal and file and file.unsaved and file.saved and file.text is not None:
        outcome = await workspace.writer.journal.writing(path, file.text, file.saved.text, discards=True)
    try:
        await workspace.writer.swap(path, saved, None)
        landed = True
    finally:
        outcome(landed or (False if os.path.lexists(path) else None))
    workspace.writer.leave_behind([file] if file else [])
    return None


def check_not_drafted(workspace: Workspace, path: Path) -> None:
    """Raise `FileError` if this file, which no checkpoint can hold, would have to go into a draft."""
    if workspace.draft_for_entry(path):
        raise FileError(f"{workspace.display(path)} was not deleted: a draft cannot hold it. Leave that to the user.")


async def remove_for_good(workspace: Workspace, path: Path) -> None:
    """Remove what no checkpoint can hold."""
    check_not_drafted(workspace, path)
    try:
        await anyio.to_thread.run_sync(path.unlink)
    except OSError as error:
        raise FileError(f"{workspace.display(path)} could not be deleted: {error.strerror}.") from error
    if workspace.writer.journal:
        workspace.writer.journal.lost(path)
    workspace.writer.changed_on_disk([path])
