"""Sorts the changes in a stretch of the log by what has to go back first. Pure.

Without `move_file`, each file is on its own. A move divides the changes at its two names into those on top of it and
those beneath it.
"""

from collections.abc import Collection, Sequence
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.conversations.checkpoints import CommandEnded, FileMoved, FileReverted
from acp_server.conversations.entries import Entry
from acp_server.features.rewind.timeline import Span, failed_in, paths_in

#: The name that a file had at a change, and the change's place in the log.
Change = tuple[Path, int]
#: For each file, oldest first.
Changes = dict[Path, list[Change]]


@value_type
class Layer:
    place: int
    move: FileMoved
    beneath: Changes


@value_type
class Layers:
    top: Changes
    moves: Sequence[Layer]  # newest first


def layers(entries: Sequence[Entry], span: Span, not_made: Collection[int] = ()) -> Layers:
    """Entries that a rewind set aside count too, since one of the conversation alone leaves their changes in files."""
    skipped = failed_in(entries[span.start :]).union(not_made)
    cancelled = _cancelled(entries, span, skipped)
    top: Changes = {}
    moves: list[Layer] = []
    for place in (place for place in range(span.start, span.stop) if place not in skipped):
        entry = entries[place]
        if not isinstance(entry, FileMoved):
            for path in paths_in(entry):
                if _key(entries, path, place) not in cancelled and span.has(path, place):
                    top.setdefault(path, []).append((path, place))
        elif place not in cancelled and not span.has(entry.destination, place):
            top = _taken_along(top, entry, since=-1)
        elif place not in cancelled:
            beneath = [
                path for path in sorted(top) if _overlap(path, entry.source) or _overlap(path, entry.destination)
            ]
            moves.append(Layer(place, entry, {path: top.pop(path) for path in beneath}))
        elif entry.undoes is not None and entry.undoes in cancelled:
            top = _taken_along(top, entry, since=entry.undoes)
    return Layers(dict(sorted(top.items())), moves[::-1])


def renamed(path: Path, source: Path, destination: Path) -> Path:
    return destination / path.relative_to(source) if path.is_relative_to(source) else path


def _cancelled(entries: Sequence[Entry], span: Span, skipped: Collection[int]) -> set[Change | int]:
    """A change and the rewind that took it back cancel out."""
    cancelled: set[Change | int] = set()
    for place in reversed(range(span.start, span.stop)):
        match entries[place]:
            case FileReverted(path, undone, by) if all(span.start <= at < place for at in (*undone, *by)):
                pair = {_key(entries, path, at) for at in (*undone, *by)}
            case FileMoved(undoes=int(undoes)) if undoes >= span.start and place not in skipped:
                pair = {undoes, place}
            case _:
                continue
        if cancelled.isdisjoint(pair):
            cancelled |= pair
    return cancelled


def _key(entries: Sequence[Entry], path: Path, place: int) -> Change | int:
    """Only a command's entry holds changes of several files."""
    return (path, place) if isinstance(entries[place], CommandEnded) else place


def _taken_along(files: Changes, move: FileMoved, since: int) -> Changes:
    """A move that stays takes along the changes after `since`, such as those on top of the one that it undid."""
    result: Changes = {}
    for path, changes in files.items():
        for change in changes:
            name = renamed(path, move.source, move.destination) if change[1] > since else path
            result.setdefault(name, []).append(change)
    return {path: sorted(changes, key=lambda change: change[1]) for path, changes in result.items()}


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)
