"""Reads a conversation's log for the points that a rewind can go to, and the changes that lie after them. Pure."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.conversations.checkpoints import (
    ChangeEnded,
    CommandEnded,
    DraftChanged,
    DraftSettling,
    FileChanged,
    FileLost,
    FileMoved,
    FileSwapped,
    Move,
    RewindEnded,
    RewindStarted,
)
from acp_server.conversations.entries import Entry, Prompted, Replied, Rewound
from acp_server.conversations.history import calls_in

Line = Sequence[tuple[int, Entry]]


@dataclass
class Point:
    place: int
    label: str
    paths: dict[Path, None]  # changed between here and the next point; an ordered set


@value_type
class Span:
    """The places in the log whose changes are to be undone. The conversation would go back to `start`."""

    start: int
    stop: int
    has_conversation: bool = True
    with_saves: bool = False  # also what was taken for the user's saves during commands
    only: Collection[tuple[Path, int]] | None = None  # these changes, by path and place; a move's path is its new one

    def has(self, path: Path, place: int) -> bool:
        return self.only is None or (path, place) in self.only


def prompts(line: Line) -> list[Point]:
    points: list[Point] = []
    in_turn, failed = False, failed_in(entry for _, entry in line)
    for place, entry in line:
        if isinstance(entry, Prompted) and entry.parts:
            points.append(Point(place, " ".join(p if isinstance(p, str) else p.name for p in entry.shown), {}))
            in_turn = True
        elif isinstance(entry, DraftSettling):
            points.append(Point(place, entry.command, {}))
            in_turn = True
        elif isinstance(entry, RewindStarted):
            in_turn = False
        elif in_turn and place not in failed:
            points[-1].paths |= dict.fromkeys(_named(entry))
    return points


def steps(line: Line) -> list[Point]:
    """The model's replies whose calls changed files."""
    points: list[Point] = []
    in_step, failed = False, failed_in(entry for _, entry in line)
    for place, entry in line:
        if isinstance(entry, Replied):
            points.append(Point(place, ", ".join(dict.fromkeys(call["name"] for call in calls_in(entry.parts))), {}))
            in_step = True
        elif isinstance(entry, RewindStarted | Prompted | DraftSettling):
            in_step = False
        elif in_step and place not in failed:
            points[-1].paths |= dict.fromkeys(_named(entry))
    return [point for point in points if point.paths]


def last_rewind(entries: Sequence[Entry]) -> Span | None:
    start = next((at for at in reversed(range(len(entries))) if _begins_a_rewind(entries, at)), None)
    if start is None:
        return None
    later = (at for at in range(start + 1, len(entries)) if isinstance(entries[at], Prompted | DraftSettling))
    stop = next(later, len(entries))
    return Span(start, stop, any(isinstance(entry, Rewound) for entry in entries[start:stop]))


def _begins_a_rewind(entries: Sequence[Entry], place: int) -> bool:
    """Not one that turned out to change nothing, as when each of its files has a conflict."""
    match entries[place : place + 3]:
        case [RewindStarted(), RewindEnded(), *rest]:
            return any(isinstance(entry, Rewound) for entry in rest)
    return isinstance(entries[place], RewindStarted)


def in_doubt(entries: Sequence[Entry]) -> set[int]:
    """The places of the changes that were intended, and have no known outcome."""
    known = {entry.intent for entry in entries if isinstance(entry, ChangeEnded) and entry.landed is not None}
    return {place for place, entry in enumerate(entries) if _is_intent(entry)} - known


def _is_intent(entry: Entry) -> bool:
    return isinstance(entry, FileMoved) or (isinstance(entry, FileChanged | FileSwapped) and entry.is_intent)


def entries_for(entries: Sequence[Entry], span: Span) -> list[Entry]:
    """The log up to the span's end, as this rewind is to read it."""
    return [
        replace(entry, changes=[*entry.changes, *entry.saves], saves=())
        if span.with_saves and isinstance(entry, CommandEnded)
        else entry
        for entry in entries[: span.stop]
    ]


def moves_in(entries: Sequence[Entry], span: Span) -> list[tuple[int, Move]]:
    """Commands' moves and places, oldest first."""
    ended = ((at, entry) for at in range(span.start, span.stop) if isinstance(entry := entries[at], CommandEnded))
    return [(place, move) for place, entry in ended for move in entry.moves if span.has(move.destination, place)]


def paths_in(entry: Entry) -> list[Path]:
    """The files, links and folders that the entry has a change of."""
    match entry:
        case FileChanged(path) | FileSwapped(path):
            return [path]
        case CommandEnded(changes):
            return [change.path for change in changes]
    return []


def failed_in(entries: Iterable[Entry]) -> set[int]:
    """The places of the changes that are known not to have been made."""
    return {entry.intent for entry in entries if isinstance(entry, ChangeEnded) and entry.landed is False}


def _named(entry: Entry) -> list[Path]:
    """The paths to list, less their folders."""
    if isinstance(entry, FileMoved):
        return [entry.source]
    if isinstance(entry, FileLost):
        return [entry.path]
    if isinstance(entry, DraftChanged):
        return [] if entry.cause == "typing" else [record.path for record in entry.files]
    if not isinstance(entry, CommandEnded):
        return paths_in(entry)
    parents = {path.parent for path in paths_in(entry)}
    return [*(path for path in paths_in(entry) if path not in parents), *(move.source for move in entry.moves)]
