"""The files' side of one rewind: what it would do, and doing it."""

import contextlib
import zlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import anyio.to_thread

from acp_server.agent.agent import Agent
from acp_server.conversations.checkpoints import CommandEnded, FileChanged, FileReverted, FileSwapped, ShadowFile
from acp_server.conversations.entries import Entry
from acp_server.plugins.rewind.records import replay, unpack
from acp_server.plugins.rewind.shadow import Shadow
from acp_server.plugins.rewind.timeline import Span, changes_in
from acp_server.workspace.errors import FileError
from acp_server.workspace.reverting import Reversal, plan_reversal, revert
from acp_server.workspace.versions import Transition, Version

_Transitions = dict[tuple[Path, int], Transition]


@dataclass
class Outcome:
    reversals: list[Reversal] = field(default_factory=list)
    conflicts: dict[Path, str] = field(default_factory=dict)  # files that stay as they are, and why


class FileRewind:
    def __init__(self, agent: Agent, places: Mapping[Path, Sequence[int]], transitions: _Transitions) -> None:
        self._agent, self._places, self._transitions = agent, places, transitions

    @classmethod
    async def of(cls, agent: Agent, span: Span, shadow: Shadow) -> "FileRewind":
        entries = agent.conversation.entries[: span.stop]
        places = changes_in(entries, span)
        transitions = await anyio.to_thread.run_sync(_from_the_log, entries, places)
        return cls(agent, places, transitions | await _from_the_shadow(entries, span, shadow))

    async def preview(self) -> Outcome:
        return await self._each(lambda path: plan_reversal(self._agent.view.workspace, path, self._changes(path)))

    async def carry_out(self) -> Outcome:
        return await self._each(self._revert)

    async def _each(self, action: Callable[[Path], Awaitable[Reversal]]) -> Outcome:
        outcome = Outcome()
        for path in self._places:
            try:
                if (reversal := await action(path)).needed:
                    outcome.reversals.append(reversal)
            except FileError as error:
                outcome.conflicts[path] = str(error)
        return outcome

    async def _revert(self, path: Path) -> Reversal:
        conversation = self._agent.conversation
        start = len(conversation.entries)
        reversal = await revert(self._agent.view.workspace, path, self._changes(path))
        if by := changes_in(conversation.entries, Span(start, len(conversation.entries))).get(path):
            conversation.append(FileReverted(path, self._places[path], by))
        return reversal

    def _changes(self, path: Path) -> list[Transition]:
        try:
            return [self._transitions[path, place] for place in self._places[path]]
        except KeyError:
            raise FileError("Its checkpoint is missing or damaged.") from None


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
    return found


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
