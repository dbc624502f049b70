"""Reads the log for each file's changes that are still open to review, through its moves. Pure."""

import stat
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from acp_server.conversations.checkpoints import (
    ChangesSettled,
    CommandEnded,
    FileLost,
    FileMoved,
    Settled,
    ShadowChange,
)
from acp_server.conversations.entries import Entry
from acp_server.features.rewind.layers import Change, Layers, renamed
from acp_server.features.rewind.report import label
from acp_server.features.rewind.timeline import prompts


@dataclass(eq=False)
class History:
    path: Path  # as it is named now
    origin: Path | None = None  # its first name, if it was moved itself and not with its folder
    changes: list[Change] = field(default_factory=list)  # of its content, oldest first
    moves: list[Change] = field(default_factory=list)
    lost: list[Change] = field(default_factory=list)  # the changes that no checkpoint holds
    is_displaced: bool = False  # it was deleted, and another file has been moved to its name
    settled: list[tuple[int, Settled]] = field(default_factory=list)  # its hunks, with the place of each answer

    @property
    def records(self) -> list[Change]:
        return [*self.changes, *self.moves, *self.lost]


def histories(entries: Sequence[Entry], layers: Layers, since: int = 0) -> list[History]:
    """`layers` are of the whole log. Only what was done from the place `since` on counts."""
    groups = [layers.top, *(layer.beneath for layer in layers.moves)]
    at: dict[int, dict[Path, Change]] = {layer.place: {} for layer in layers.moves}
    for path, change in ((path, change) for group in groups for path, changes in group.items() for change in changes):
        at.setdefault(change[1], {})[path] = change
    answers = list(_answers(entries, at))
    undoing = {place for _, entry in answers for place in entry.by}
    closed = {(path, place) for place in undoing for path in at.get(place, ())}
    closed |= {(layer.move.destination, layer.place) for layer in layers.moves if layer.place in undoing}
    closed |= {(part.path, part.place) for _, entry in answers for part in entry.parts if part.is_whole}
    files = _Files(closed)
    for place, entry in enumerate(entries[since:], since):
        if isinstance(entry, FileMoved) and place in at:
            files.move(entry.source, entry.destination, [(entry.destination, place)])
        elif isinstance(entry, FileLost):
            files.lose(entry.path, place)
        elif isinstance(entry, CommandEnded):
            files.command(entry, place, at.get(place, {}))
        else:
            for path, change in at.get(place, {}).items():
                files.change(path, change)
    found = [each for each in files.all() if each.records]
    owners = {change: each for each in found for change in each.changes}
    for place, entry in answers:
        for part in entry.parts:
            if owner := owners.get((part.path, part.place)):
                owner.settled.append((place, part))
    return sorted(found, key=lambda each: each.path)


def turn_starts(entries: Sequence[Entry]) -> list[tuple[int, str]]:
    """The place and words of each prompt that could change files, even if a rewind has set it aside."""
    return [(point.place, label(point)) for point in prompts(list(enumerate(entries)))]


def _answers(entries: Sequence[Entry], standing: Collection[int]) -> Iterator[tuple[int, ChangesSettled]]:
    """An answer is void once the writes that carried it out have been rewound."""
    for place, entry in enumerate(entries):
        if isinstance(entry, ChangesSettled) and (not entry.by or any(each in standing for each in entry.by)):
            yield place, entry


class _Files:
    def __init__(self, closed: Collection[Change]) -> None:
        self._closed = closed
        self._named: dict[Path, History] = {}
        self._displaced: list[History] = []

    def all(self) -> list[History]:
        return [*self._displaced, *self._named.values()]

    def change(self, path: Path, change: Change) -> None:
        if change not in self._closed:
            self._at(path).changes.append(change)

    def lose(self, path: Path, place: int) -> None:
        if (path, place) not in self._closed:
            self._at(path).lost.append((path, place))

    def move(self, source: Path, destination: Path, records: Sequence[Change], *, is_file: bool = False) -> None:
        if not any(record in self._closed for record in records):
            moved = self._at(source)
            moved.origin = moved.origin or source
            moved.moves += records
        names = self._named.keys() & {source} if is_file else [at for at in self._named if at.is_relative_to(source)]
        for each in [self._named.pop(name) for name in names]:
            each.path = renamed(each.path, source, destination)
            if other := self._named.get(each.path):
                other.is_displaced = True
                self._displaced.append(other)
            self._named[each.path] = each

    def command(self, entry: CommandEnded, place: int, changes: dict[Path, Change]) -> None:
        left = dict(changes)
        for old, new in _renamings([change for change in entry.changes if change.path in left]):
            self.move(old, new, [left.pop(old), left.pop(new)], is_file=True)
        for path, change in left.items():
            self.change(path, change)
        for move in entry.moves:
            self.move(move.source, move.destination, [(move.destination, place)], is_file=True)
        for path in entry.missed:
            self.lose(path, place)

    def _at(self, path: Path) -> History:
        return self._named.setdefault(path, History(path))


def _renamings(changes: Sequence[ShadowChange]) -> Iterator[tuple[Path, Path]]:
    """A file that went in one command, and the only one that came with its content."""
    sides: dict[object, tuple[list[Path], list[Path]]] = {}
    for change in changes:
        file = change.before or change.after
        if file and not (change.before and change.after) and not stat.S_ISDIR(file.mode):
            sides.setdefault(file, ([], []))[change.before is None].append(change.path)
    return ((went[0], came[0]) for went, came in sides.values() if len(went) == len(came) == 1)
