"""The files' side of one rewind: what it would do, and doing it."""

import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import anyio.to_thread

from acp_server.agent.agent import Agent
from acp_server.conversations.checkpoints import (
    CommandEnded,
    FileChanged,
    FileLost,
    FileMoved,
    FileReverted,
    Move,
    Relocated,
)
from acp_server.conversations.entries import Entry
from acp_server.conversations.relocation import same_folder
from acp_server.features.rewind.layers import Change, Changes, Layer, Layers, layers, renamed
from acp_server.features.rewind.rehearsal import Rehearsal
from acp_server.features.rewind.shadow import Shadow
from acp_server.features.rewind.timeline import Span, entries_for, in_doubt, moves_in
from acp_server.features.rewind.transitions import Transitions, transitions_of
from acp_server.workspace import renaming
from acp_server.workspace.errors import FileError, PartlyRevertedError
from acp_server.workspace.many_files import for_each_path, reads_at_once
from acp_server.workspace.moving import move
from acp_server.workspace.reverting import Reversal, revert
from acp_server.workspace.versions import Transition

_NO_COPY = "A command made, moved or changed it, and no checkpoint holds it."
_ELSEWHERE = "It was changed from another copy of the project, and lies outside the folder that is open."
_GONE = "A command removed it, and no checkpoint holds it."
_LOST = "The agent deleted it, and no checkpoint holds it."
_TAKEN = "Its old name has been taken since."
_VANISHED = "The agent moved it here, and it has been deleted or moved since."
_BENEATH = "A later move has to go back first, and cannot."


@dataclass
class Outcome:
    moves: list[Move] = field(default_factory=list)
    reversals: list[Reversal] = field(default_factory=list)
    conflicts: dict[Path, str] = field(default_factory=dict)  # files that stay as they are, and why
    unfinished: dict[Path, str] = field(default_factory=dict)  # files that went back in part, and what is missing
    stuck: list[Path] = field(default_factory=list)  # the names of moves that stay, which may be other files' by now

    @property
    def paths(self) -> list[Path]:
        """What goes back."""
        return [*(move.destination for move in self.moves), *(each.path for each in self.reversals), *self.unfinished]


class FileRewind:
    def __init__(self, agent: Agent, span: Span, found: Layers, transitions: Transitions) -> None:
        workspace = agent.view.workspace
        self._agent, self._workspace = agent, workspace.live if workspace.draft else workspace
        self._layers, self._transitions = found, transitions
        entries = agent.conversation.entries
        self._arrival = _arrival(entries)
        moves = moves_in(entries, span)
        self._moves = [move for place, move in moves if self._reaches(place, move.source, move.destination)]
        self._unmoved = [move.destination for _, move in moves if move not in self._moves]
        self._span, self._entries = span, entries[span.start : span.stop]

    @classmethod
    async def of(cls, agent: Agent, span: Span, shadow: Shadow) -> "FileRewind":
        entries = entries_for(agent.conversation.entries, span)
        found = await layers_of(entries, span)
        return cls(agent, span, found, await transitions_of(entries, span, found, shadow))

    async def preview(self) -> Outcome:
        rehearsal = Rehearsal(self._workspace)
        outcome = Outcome(moves_back(self._moves), rehearsal.reversals)

        async def plan(path: Path, history: Sequence[Change]) -> None:
            await rehearsal.revert(path, self._changes(history))

        async def plan_move(layer: Layer, back: Move) -> None:
            if not rehearsal.is_free(back.destination, back.source):
                raise FileError(_TAKEN)
            rehearsal.move(back)

        await self._all_layers(outcome, plan, plan_move, rehearsal.exists, reads_at_once)
        return self._completed(outcome)

    async def carry_out(self) -> Outcome:
        outcome, top = Outcome(), self._layers.top

        async def take_back(path: Path, history: Sequence[Change]) -> None:
            reversal = await self._revert(path, history)
            if reversal.target is None:  # named as the user last saw it, since its old name may have been used again
                for back in reversed(outcome.moves):
                    path = renamed(path, back.destination, back.source)
            outcome.reversals.append(replace(reversal, path=path))

        for each in moves_back(self._moves):
            try:
                for folder in filter(top.__contains__, reversed(each.destination.parents)):
                    await self._revert(folder, top[folder])
                await anyio.to_thread.run_sync(make_move, each)
            except FileError as error:
                outcome.conflicts[each.source] = str(error)
            else:
                outcome.moves.append(each)
                self._agent.conversation.append(CommandEnded([], [each]))
        move_back = partial(self._move_back, outcome)
        await self._all_layers(outcome, take_back, move_back, os.path.lexists, self._workspace.changes_at_once)
        self._remove_new_folders(outcome)
        await self._workspace.reader.let_buffers_follow(outcome.paths)
        return self._completed(outcome)

    def _remove_new_folders(self, outcome: Outcome) -> None:
        """Those that were made for a file that has now gone, and hold nothing else."""
        gone = {each.path for each in outcome.reversals if each.target is None}
        for entry in reversed(self._entries):
            if isinstance(entry, FileChanged) and entry.path in gone:
                renaming.remove_if_empty(entry.path.parents[: entry.new_folders])

    async def _all_layers(
        self,
        outcome: Outcome,
        take_back: Callable[[Path, Sequence[Change]], Awaitable[None]],
        move_back: Callable[[Layer, Move], Awaitable[None]],
        exists: Callable[[Path], bool],
        at_once: Callable[[], int],
    ) -> None:
        await self._each(outcome, self._layers.top, take_back, at_once)
        for layer in self._layers.moves:
            old, new = layer.move.source, layer.move.destination
            try:
                if not self._reaches(layer.place, old, new):
                    raise FileError(_ELSEWHERE)
                if any(map(new.is_relative_to, outcome.stuck)):
                    raise FileError(_BENEATH)
                if exists(new):
                    await move_back(layer, Move(new, old))
                    outcome.moves.append(Move(new, old))
                elif not exists(old):  # or else the user has moved it back
                    raise FileError(_VANISHED)
            except FileError as error:
                outcome.conflicts.setdefault(new, str(error))
                outcome.stuck += [old, new] if exists(new) else [old]
            await self._each(outcome, layer.beneath, take_back, at_once)

    async def _each(
        self,
        outcome: Outcome,
        files: Changes,
        take_back: Callable[[Path, Sequence[Change]], Awaitable[None]],
        at_once: Callable[[], int],
    ) -> None:
        """What was created goes first, from the inside out. The rest comes back from the outside in."""
        firsts = {path: self._transitions.get(history[0]) for path, history in files.items()}
        created = {path: None for path, first in firsts.items() if first and first.before is None}

        async def attempt(path: Path) -> FileError | None:
            try:
                if any(map(path.is_relative_to, outcome.stuck)):
                    raise FileError(_BENEATH)
                await take_back(path, files[path])
            except FileError as error:
                return error
            return None

        ordered = [*reversed(created), *(path for path in files if path not in created)]
        for path, error in (await for_each_path(attempt, ordered, at_once)).items():
            if isinstance(error, PartlyRevertedError):
                outcome.unfinished[path] = str(error)
            elif error:
                outcome.conflicts.setdefault(path, str(error))

    async def _move_back(self, outcome: Outcome, layer: Layer, back: Move) -> None:
        if any(self._workspace.entry(path) != path for path in (back.source, back.destination)):
            raise FileError("Its name now leads through a link to another folder.")
        if renaming.is_taken(back.destination, back.source):
            await anyio.to_thread.run_sync(renaming.remove_if_hollow, back.destination)
        if renaming.is_taken(back.destination, back.source):
            raise FileError(_TAKEN)
        moved = await move(self._workspace, back.source, back.destination, undoes=layer.place)
        renaming.remove_if_empty(layer.move.made)
        for path, cause in moved.stranded.items():
            outcome.unfinished[path] = f"The file went back, but its unsaved text is still under this name. {cause}"

    def _completed(self, outcome: Outcome) -> Outcome:
        """Add what no rewind can do."""
        outcome.reversals = sorted((each for each in outcome.reversals if each.needed), key=lambda each: each.path)
        outcome.moves = joined(outcome.moves)
        outcome.conflicts |= dict.fromkeys(self._unmoved, _ELSEWHERE)
        for place, entry in enumerate(self._entries, self._span.start):
            if isinstance(entry, FileLost) and self._span.has(entry.path, place):
                outcome.conflicts.setdefault(entry.path, _LOST)
            for path in entry.missed if isinstance(entry, CommandEnded) else ():
                if self._span.has(path, place):
                    outcome.conflicts.setdefault(path, _NO_COPY if os.path.lexists(path) else _GONE)
        return outcome

    async def _revert(self, path: Path, history: Sequence[Change]) -> Reversal:
        entries = self._agent.conversation.entries
        start = len(entries)
        reversal = await revert(self._workspace, path, self._changes(history))
        if by := layers(entries, Span(start, len(entries))).top.get(path):
            undone = [place for _, place in history]
            self._agent.conversation.append(FileReverted(path, undone, [place for _, place in by]))
        return reversal

    def _reaches(self, place: int, *paths: Path) -> bool:
        """What lay around the project's old folder, such as the rest of its repository, belongs to the original."""
        return place > self._arrival or all(map(self._workspace.root_of, paths))

    def _changes(self, history: Sequence[Change]) -> list[Transition]:
        if not all(self._reaches(place, name) for name, place in history):
            raise FileError(_ELSEWHERE)
        try:
            return [self._transitions[change] for change in history]
        except KeyError:
            raise FileError("Its checkpoint is missing or damaged.") from None


async def layers_of(entries: Sequence[Entry], span: Span) -> Layers:
    return await anyio.to_thread.run_sync(lambda: layers(entries, span, _moves_not_made(entries)))


def _arrival(entries: Sequence[Entry]) -> int:
    """The place where the conversation came to this folder from another, or -1."""
    moves = ((place, entry) for place, entry in enumerate(entries) if isinstance(entry, Relocated))
    return max((place for place, entry in moves if not same_folder(entry.source, entry.root)), default=-1)


def _moves_not_made(entries: Sequence[Entry]) -> set[int]:
    """The moves in doubt that the disk shows unmade."""
    doubtful = ((place, entry) for place in in_doubt(entries) if isinstance(entry := entries[place], FileMoved))
    return {place for place, each in doubtful if os.path.lexists(each.source) or not os.path.lexists(each.destination)}


# These three are for what a command moved and no checkpoint holds: a repository, an ignored folder, a large file.
def moves_back(moves: Sequence[Move]) -> list[Move]:
    """One move for each thing that is not where it was before these, which are given oldest first."""
    return [Move(move.destination, move.source) for move in joined(moves)[::-1] if os.path.lexists(move.destination)]


def joined(moves: Sequence[Move]) -> list[Move]:
    """One move for each, from first name to last."""
    origins: dict[Path, Path] = {}  # by where it went last
    for each in moves:
        origins[each.destination] = origins.pop(each.source, each.source)
    return [Move(origin, now) for now, origin in origins.items() if now != origin]


def make_move(move: Move) -> None:
    """Never over something else. Blocks, and raises `FileError`."""
    if os.path.lexists(move.destination):
        raise FileError(_TAKEN)
    try:
        move.destination.parent.mkdir(parents=True, exist_ok=True)
        move.source.rename(move.destination)
    except OSError as error:
        raise FileError(f"It could not be moved back: {error.strerror}.") from error
