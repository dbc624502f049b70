"""Decides what a file holds when its buffer and the disk disagree. Pure.

The buffer is the truth. The disk's text counts only when it is known not to be the user's own save.
"""

from dataclasses import replace
from enum import Enum

from acp_server.base.values import value_type
from acp_server.workspace.merge import merge
from acp_server.workspace.seen import digest


class State(Enum):
    CLEAN = "the buffer and the disk agree"
    UNSAVED = "only the buffer changed"
    STALE = "we changed the disk, and the buffer has not followed"
    MERGED = "we changed the disk, and the buffer has changed in other places"
    CONFLICT = "we changed the disk where the buffer changed too"
    OVERRULED = "the disk holds a version that we cannot account for"
    MISSING = "there is no such file"
    ORPHANED = "the file was deleted under unsaved text"


@value_type
class Past:
    """What was learnt at the last look. The hashes are of texts."""

    saved: str | None  # the disk's text that the buffer grew from; None if there was no file
    buffer: int | None = None
    ours: int | None = None  # the version that we last left on disk, which the buffer may yet load
    untyped: int | None = None  # the buffer, when all that it had over the disk was the agent's edits
    overruled: bool = False
    deleted: str | None = None  # the digest of a file that went before we could look, or "" if that is not known


@value_type
class Verdict:
    state: State
    text: str | None
    past: Past


def reconcile(past: Past, buffer: str, disk: str | None, *, disk_is_ours: bool) -> Verdict:
    if buffer == disk:
        return Verdict(State.CLEAN, buffer, Past(disk))
    if hash(buffer) == past.ours:  # it has loaded one version of ours, and the disk holds the next
        past = Past(buffer)
    if disk is None:
        return _without_a_file(past, buffer)
    later = replace(past, buffer=hash(buffer))
    if disk == past.saved:
        return Verdict(State.OVERRULED if past.overruled else State.UNSAVED, buffer, later)
    was_saved = hash(disk) == past.buffer
    merged = buffer if was_saved else merge(past.saved or "", buffer, disk)
    if merged == buffer or not disk_is_ours:
        later = replace(later, saved=disk, overruled=merged != buffer, ours=None, deleted=None)
        return Verdict(State.OVERRULED if later.overruled else State.UNSAVED, buffer, later)
    later = replace(later, ours=hash(disk))
    if not isinstance(merged, str):
        return Verdict(State.CONFLICT, buffer, later)
    return Verdict(State.STALE if buffer == (past.saved or "") else State.MERGED, merged, later)


def _without_a_file(past: Past, buffer: str) -> Verdict:
    """An editor keeps the buffer of a deleted file, and Zed reads one that never was as empty."""
    if not buffer or buffer == past.saved or (past.deleted and digest(buffer) == past.deleted):
        return Verdict(State.MISSING, None, past if buffer else Past(None))
    existed = past.saved is not None or past.deleted is not None
    return Verdict(State.ORPHANED if existed else State.UNSAVED, buffer, replace(past, buffer=hash(buffer)))
