"""The files' side of one rewind: what it would do, and doing it."""

import contextlib
import os
import stat
import zlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import anyio.to_thread

from acp_server.agent.agent import Agent
from acp_server.conversations.checkpoints import (
    CommandEnded,
    FileChanged,
    FileReverted,
    FileSwapped,
    Move,
    Relocated,
    ShadowFile,
)
from acp_server.conversations.entries import Entry
from acp_server.conversations.relocation import same_folder
from acp_server.plugins.rewind.moves import make_move, moves_back
from acp_server.plugins.rewind.records import replay, unpack
from acp_server.plugins.rewind.shadow import Shadow
from acp_server.plugins.rewind.timeline import Span, changes_in, entries_for, in_doubt, moves_in
from acp_server.workspace.errors import FileError
from acp_server.workspace.reverting import Reversal, plan_reversal, revert
from acp_server.workspace.versions import Transition, Version, is_kind

_Transitions = dict[tuple[Path, int], Transition]

_NO_COPY = "A command made, moved or changed it, and no checkpoint holds it."
_ELSEWHERE = "It was changed from another copy of the project, and lies outside the folder that is open."
_GONE = "A command removed it, and no checkpoint holds it."


@dataclass
class Outcome:
    moves: list[Move] = field(default_factory=list)
    reversals: list[Reversal] = field(default_factory=list)
    conflicts: dict[Path, str] = field(default_factory=dict)  # files that stay as they are, and why

    @property
    def paths(self) -> list[Path]:
        """Those that go back."""
        return [*(move.destination for move in self.moves), *(reversal.path for reversal in self.reversals)]


class FileRewind:
    def __init__(self, agent: Agent, span: Span, places: Mapping[Path, Sequence[int]], found: _Transitions) -> None:
        self._agent, self._places, self._transitions = agent, places, found
        entries = agent.conversation.entries
        self._arrival = _arrival(entries)
        moves = moves_in(entries, span)
        self._moves = [
            move for at, move in moves if self._reaches(move.source, at) and self._reaches(move.destination, at)
        ]
        self._unmoved = [move.destination for _, move in moves if move not in self._moves]
        commands = (entry for entry in entries[span.start : span.stop] if isinstance(entry, CommandEnded))
        self._missed = [path for command in commands for path in command.missed]

    @classmethod
    async def of(cls, agent: Agent, span: Span, shadow: Shadow) -> "FileRewind":
        entries = entries_for(agent.conversation.entries, span)
        places = await anyio.to_thread.run_sync(changes_in, entries, span)
        transitions = await anyio.to_thread.run_sync(_from_the_log, entries, places)
        return cls(agent, span, places, transitions | await _from_the_shadow(entries, span, shadow))

    async def preview(self) -> Outcome:
        outcome = Outcome(moves_back(self._moves))
        replaced: set[Path] = set()  # files and links that stand where a folder is to come back

        async def plan(path: Path) -> Reversal:
            changes = self._changes(path)
            if replaced and not replaced.isdisjoint(path.parents):
                return Reversal(path, None, changes[0].before, None)
            reversal = await plan_reversal(self._agent.view.workspace, path, changes)
            if reversal.now and reversal.changes_content and is_kind(stat.S_IFDIR, reversal.target):
                replaced.add(path)
            return reversal

        await self._each(outcome, plan)
        return outcome

    async def carry_out(self) -> Outcome:
        outcome = Outcome()
        for move in moves_back(self._moves):
            try:
                for folder in filter(self._places.__contains__, reversed(move.destination.parents)):
                    await self._revert(folder)
                await anyio.to_thread.run_sync(make_move, move)
            except FileError as error:
                outcome.conflicts[move.source] = str(error)
            else:
                outcome.moves.append(move)
                self._agent.conversation.append(CommandEnded([], [move]))
        await self._each(outcome, self._revert)
        return outcome

    async def _each(self, outcome: Outcome, action: Callable[[Path], Awaitable[Reversal]]) -> None:
        for path in self._in_order():
            try:
                if (reversal := await action(path)).needed:
                    outcome.reversals.append(reversal)
            except FileError as error:
                outcome.conflicts[path] = str(error)
        outcome.reversals.sort(key=lambda reversal: reversal.path)
        outcome.conflicts |= dict.fromkeys(self._unmoved, _ELSEWHERE)
        for path in self._missed:
            outcome.conflicts.setdefault(path, _NO_COPY if os.path.lexists(path) else _GONE)

    def _in_order(self) -> list[Path]:
        """What was created goes first, from the inside out. The rest comes back from the outside in."""
        firsts = {path: self._transitions.get((path, places[0])) for path, places in self._places.items()}
        created = {path: None for path, first in firsts.items() if first and first.before is None}
        return [*reversed(created), *(path for path in self._places if path not in created)]

    async def _revert(self, path: Path) -> Reversal:
        conversation = self._agent.conversation
        start = len(conversation.entries)
        reversal = await revert(self._agent.view.workspace, path, self._changes(path))
        if by := changes_in(conversation.entries, Span(start, len(conversation.entries))).get(path):
            conversation.append(FileReverted(path, self._places[path], by))
        return reversal

    def _reaches(self, path: Path, place: int) -> bool:
        """What lay around the project's old folder, such as the rest of its repository, belongs to the original."""
        return place > self._arrival or self._agent.view.workspace.root_of(path) is not None

    def _changes(self, path: Path) -> list[Transition]:
        if not self._reaches(path, self._places[path][0]):
            raise FileError(_ELSEWHERE)
        try:
            return [self._transitions[path, place] for place in self._places[path]]
        except KeyError:
            raise FileError("Its checkpoint is missing or damaged.") from None


def _arrival(entries: Sequence[Entry]) -> int:
    """The place where the conversation came to this folder from another, or -1."""
    moves = ((place, entry) for place, entry in enumerate(entries) if isinstance(entry, Relocated))
    return max((place for place, entry in moves if not same_folder(entry.source, entry.root)), default=-1)


def _from_the_log(entries: Sequence[Entry], places: Mapping[Path, Sequence[int]]) -> _Transitions:
    found: _Transitions = {}
    records: dict[Path, list[tuple[int, FileChanged]]] = {path: [] for path in places}
    for place, entry in enumerate(entries):
        if isinstance(entry, FileChanged) and entry.path in places:
            records[entry.path].append((place, entry))
        elif isinstance(entry, FileSwapped) and place in places.get(entry.path, ()):
            with contextlib.suppress(ValueError, zlib.error):
                found[entry.path, place] = Transition(unpack(entry.before), unpack(entry.after))
    for path, its_records in records.items():
        found |= {(path, place): change for place, change in replay(its_records, set(places[path]))}
    doubts = in_doubt(entries)
    return {key: replace(change, in_doubt=True) if key[1] in doubts else change for key, change in found.items()}


async def _from_the_shadow(entries: Sequence[Entry], span: Span, shadow: Shadow) -> _Transitions:
    commands = [(at, entry) for at in range(span.start, span.stop) if isinstance(entry := entries[at], CommandEnded)]
    changes = [(place, change) for place, command in commands for change in command.changes]
    versions: dict[ShadowFile | None, Version | None] = {None: None}
    files = (file for _, change in changes for file in (change.before, change.after) if file)
    versions.update((await shadow.versions(files)).items())
    return {
        (change.path, place): Transition(versions[change.before], versions[change.after])
        for place, change in changes
        if change.before in versions and change.after in versions
    }
