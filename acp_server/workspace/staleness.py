"""Decides what a file holds when its buffer and the disk disagree. Pure.

The buffer is the truth. The disk's text counts only when it is known not to be the user's own save.
"""

from dataclasses import replace
from enum import Enum

from acp_server.base.values import value_type
from acp_server.workspace.merge import merge
from acp_server.workspace.seen import digest


class BufferState(Enum):
    CLEAN = "the buffer and the disk agree"
    UNSAVED = "only the buffer changed"
    STALE = "we changed the disk, and the buffer has not followed"
    MERGED = "we changed the disk, and the buffer has changed in other places"
    CONFLICT = "we changed the disk where the buffer changed too"
    OVERRULED = "the disk holds a version that we cannot account for"
    DRAFTED = "the text is the draft's, which neither the buffer nor the disk holds"
    MISSING = "there is no such file"
    ORPHANED = "the file was deleted under unsaved text"


@value_type
class LastLook:
    """What was learnt when the file was last read. The hashes are of texts."""

    saved: str | None  # the disk's text that the buffer grew from; None if there was no file
    buffer: int | None = None
    ours: int | None = None  # the version that we last left on disk, which the buffer may yet load
    untyped: int | None = None  # the buffer, when all that it had over the disk was the agent's edits
    overruled: bool = False
    deleted: str | None = None  # the digest of a file that went before we could look, or "" if that is not known


@value_type
class Reconciled:
    state: BufferState
    text: str | None
    past: LastLook


def reconcile(past: LastLook, buffer: str, disk: str | None, *, disk_is_ours: bool) -> Reconciled:
    if buffer == disk:
        return Reconciled(BufferState.CLEAN, buffer, LastLook(disk))
    if hash(buffer) == past.ours:  # it has loaded one version of ours, and the disk holds the next
        past = LastLook(buffer)
    if disk is None:
        return _without_a_file(past, buffer)
    later = replace(past, buffer=hash(buffer))
    if disk == past.saved:
        return Reconciled(BufferState.OVERRULED if past.overruled else BufferState.UNSAVED, buffer, later)
    was_saved = hash(disk) == past.buffer
    merged = buffer if was_saved else merge(past.saved or "", buffer, disk)
    if merged == buffer or not disk_is_ours:
        later = replace(later, saved=disk, overruled=merged != buffer, ours=None, deleted=None)
        return Reconciled(BufferState.OVERRULED if later.overruled else BufferState.UNSAVED, buffer, later)
    later = replace(later, ours=hash(disk))
    if not isinstance(merged, str):
        return Reconciled(BufferState.CONFLICT, buffer, later)
    return Reconciled(BufferState.STALE if buffer == (past.saved or "") else BufferState.MERGED, merged, later)


def _without_a_file(past: LastLook, buffer: str) -> Reconciled:
    """An editor keeps the buffer of a deleted file, and Zed reads one that never was as empty."""
    if not buffer or buffer == past.saved or (past.deleted and digest(buffer) == past.deleted):
        return Reconciled(BufferState.MISSING, None, past if buffer else LastLook(None))
    existed = past.saved is not None or past.deleted is not None
    return Reconciled(
        BufferState.ORPHANED if existed else BufferState.UNSAVED, buffer, replace(past, buffer=hash(buffer))
    )
