"""Decides what a file holds when its buffer and the disk disagree. Pure.

ACP gives a buffer's text but not whether it is dirty, so each side is compared with the last text that they shared.
"""

from dataclasses import replace
from enum import Enum
from functools import partial

from acp_server.values import value_type
from acp_server.workspace.merge import merge

REMEMBERED_VERSIONS = 16
MAX_DISTANCE = 5000  # characters; bounds the cost of asking which text a buffer grew from


class State(Enum):
    CLEAN = "the buffer and the disk agree"
    UNSAVED = "only the buffer changed"
    STALE = "only the disk changed, and the buffer has not followed"
    MERGED = "both changed, in different places"
    OVERRULED = "the disk changed, but the buffer wins"
    CONFLICT = "we changed the disk where the buffer changed too"
    MISSING = "there is no such file"
    ORPHANED = "the file was deleted under unsaved text"


@value_type
class History:
    ancestor: str | None  # the disk's text that the buffer grew from; None if there was no file
    buffers: tuple[int, ...] = ()  # hashes of the buffer's texts since
    disks: tuple[int, ...] = ()  # hashes of the disk's texts since
    ours: bool = False  # we have changed the disk since
    overruled: bool = False

    def with_buffer(self, text: str) -> "History":
        return self if text == self.ancestor else replace(self, buffers=_remember(self.buffers, text))

    def with_disk(self, text: str) -> "History":
        return replace(self, disks=_remember(self.disks, text))


@value_type
class Verdict:
    state: State
    text: str | None
    history: History
    may_reload: bool = False  # the editor may be about to replace this buffer with the disk's text


def first_sight(buffer: str, disk: str | None, *, suspicious: bool) -> Verdict:
    """With no past to go by, a difference is typing. It is `suspicious` if one of our commands changed the file."""
    verdict = reconcile(History(disk, overruled=suspicious), buffer, disk)
    return replace(verdict, may_reload=buffer != disk)


def reconcile(history: History, buffer: str, disk: str | None) -> Verdict:
    if buffer == disk:
        return Verdict(State.CLEAN, buffer, History(disk))
    if hash(buffer) in history.disks:  # it reloaded, and the disk has moved on again
        history = History(buffer, ours=history.ours)
    if disk is None:
        return _without_a_file(history, buffer)
    if disk == history.ancestor:
        state = State.OVERRULED if history.overruled else State.UNSAVED
        return Verdict(state, buffer, replace(history, ours=False, disks=()).with_buffer(buffer))
    if hash(disk) in history.buffers:  # the user saved, and typed on
        return _buffer_wins(buffer, disk)
    if buffer != (history.ancestor or ""):
        return _both_changed(history, buffer, disk)
    if history.ours or history.ancestor is None:
        return Verdict(State.STALE, disk, history.with_disk(disk), may_reload=True)
    # A save followed by an undo looks just the same, and the undo is a keystroke.
    return replace(_buffer_wins(buffer, disk, overruled=True), may_reload=True)


def _without_a_file(history: History, buffer: str) -> Verdict:
    # Zed reads a missing file as empty, so an empty buffer is a file only if we wrote it.
    created_empty = history.ancestor is None and history.buffers[-1:] == (hash(""),)
    if buffer == history.ancestor or not (buffer or created_empty):
        return Verdict(State.MISSING, None, history if buffer else History(None))
    state = State.UNSAVED if history.ancestor is None else State.ORPHANED
    return Verdict(state, buffer, history.with_buffer(buffer))


def _both_changed(history: History, buffer: str, disk: str) -> Verdict:
    ancestor = history.ancestor or ""
    merged = merge(ancestor, buffer, disk)
    if merged == buffer:
        return _buffer_wins(buffer, disk)
    undecided = history.with_buffer(buffer).with_disk(disk)
    if isinstance(merged, str):
        return Verdict(State.MERGED, merged, undecided)
    if _leads_through(ancestor, disk, buffer):
        return _buffer_wins(buffer, disk)
    if history.ours:
        return Verdict(State.CONFLICT, buffer, undecided)
    return _buffer_wins(buffer, disk, overruled=True)


def _buffer_wins(buffer: str, disk: str, *, overruled: bool = False) -> Verdict:
    history = History(disk, overruled=overruled).with_buffer(buffer)
    return Verdict(State.OVERRULED if overruled else State.UNSAVED, buffer, history)


def _leads_through(ancestor: str, disk: str, buffer: str) -> bool:
    """Whether a shortest way from the ancestor to the buffer passes through the disk's text.

    Then the buffer holds the disk's change: the editor reloaded or saved unseen, and the user typed in the same lines.
    """
    from rapidfuzz.distance import Indel

    distance = partial(Indel.distance, score_cutoff=MAX_DISTANCE)
    direct = distance(ancestor, buffer)
    return direct <= MAX_DISTANCE and direct == distance(ancestor, disk) + distance(disk, buffer)


def _remember(hashes: tuple[int, ...], text: str) -> tuple[int, ...]:
    others = [known for known in hashes if known != hash(text)]
    return (*others, hash(text))[-REMEMBERED_VERSIONS:]
