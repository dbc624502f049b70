"""Writes a checkpoint to the session's log around each change, whichever of its agents makes it."""

import contextlib
import dataclasses
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio.to_thread

from acp_server.agent.agent import Agent
from acp_server.base.threads import in_thread, run_by_size
from acp_server.base.values import value_type
from acp_server.conversations.checkpoints import BuffersLeft, ChangeEnded, FileLost, FileMoved, FileSwapped, LeftBuffer
from acp_server.conversations.entries import Entry, Rewound
from acp_server.features.rewind.pace import Pace
from acp_server.features.rewind.records import pack, record
from acp_server.workspace.errors import FileError
from acp_server.workspace.ignoring import without_links
from acp_server.workspace.ports import Outcome
from acp_server.workspace.renaming import missing_parents
from acp_server.workspace.versions import Saved

if TYPE_CHECKING:
    from acp_server.features.rewind.command_journal import CommandJournal

MAX_REMEMBERED_FILES = 64  # a file's next record is only a difference while its last text is remembered

StartSoon = Callable[[Callable[[], Coroutine[Any, Any, None]]], object]

log = logging.getLogger(__name__)


@value_type
class _Last:
    place: int
    entry: Entry
    text: str


class Checkpoints:
    """The workspace's `ChangeRecorder`."""

    def __init__(self, agent: Agent, shadows: Path, covers_commands: Callable[[], bool], start_soon: StartSoon) -> None:
        self._agent, self._shadows, self._start_soon = agent, shadows, start_soon
        self._covers_commands = covers_commands
        self._last: dict[Path, _Last] = {}
        self.pace = Pace()
        self._is_closed = False

    @cached_property
    def commands(self) -> "CommandJournal":
        from acp_server.features.rewind.command_journal import CommandJournal

        return CommandJournal(self._agent, self._shadows, self._spawn, self.pace)

    def prepare(self, folders: Sequence[Path]) -> None:
        """Begin the first snapshot of these folders, if they have had none."""

        async def begin() -> None:
            await in_thread(self.pace.give_way)  # before its code is loaded, which takes longer than many reads
            if not self._is_closed:
                await self.commands.prepare(folders)

        if self._covers_commands():
            self._spawn(begin)

    async def covers(self, line: str) -> bool:
        from acp_server.policy.shell import only_looks

        return self._covers_commands() and not await anyio.to_thread.run_sync(only_looks, line)

    def close(self) -> None:
        self._is_closed = True
        if "commands" in vars(self):
            self.commands.shadow.close()

    async def writing(self, path: Path, before: str | None, after: str, *, discards: bool = False) -> Outcome:
        path, conversation = self._name(path), self._agent.conversation
        entry = await run_by_size(
            len(before or "") + len(after), partial(record, path, self._previous(path), before, after)
        )
        new_folders = len(missing_parents(path)) if before is None else 0
        entry = dataclasses.replace(entry, discards=discards, new_folders=new_folders)
        outcome = self._intend(entry)
        self._last[path] = _Last(len(conversation.entries) - 1, entry, after)
        if len(self._last) > MAX_REMEMBERED_FILES:
            del self._last[next(iter(self._last))]
        return outcome

    async def swapping(self, path: Path, before: Saved | None, after: Saved | None) -> Outcome:
        name = self._name(path.parent) / path.name  # which may be a link itself
        entry = await anyio.to_thread.run_sync(lambda: FileSwapped(name, pack(before), pack(after), is_intent=True))
        return self._intend(entry)

    def moving(self, source: Path, destination: Path, made: Sequence[Path], undoes: int | None) -> Outcome:
        return self._intend(FileMoved(source, destination, made, undoes))

    def lost(self, path: Path) -> None:
        self._agent.conversation.append(FileLost(path))

    def left_behind(self, digests: Mapping[Path, str]) -> None:
        self._agent.conversation.append(BuffersLeft([LeftBuffer(path, text) for path, text in digests.items()]))

    async def keep(self, path: Path, data: bytes) -> Path:
        from acp_server.features.rewind.blobs import KeptBlobs

        kept = KeptBlobs(self._shadows / self._agent.conversation.id)
        try:
            return await anyio.to_thread.run_sync(kept.add_plain, path.name, data)
        except OSError as error:
            raise FileError(
                f"The saved version of {path} could not be kept: {error.filename or self._shadows}: {error.strerror}."
            ) from error

    @contextlib.asynccontextmanager
    async def command(self, line: str, cwd: Path, may_write: Sequence[Path]) -> AsyncIterator[set[Path]]:
        if await self.covers(line):
            async with self.commands.around(line, cwd, may_write) as typed_in:
                yield typed_in
        else:
            yield set()

    def _spawn(self, work: Callable[[], Awaitable[object]]) -> None:
        """Work beside the turn. A fault in it costs a checkpoint, not the session."""

        async def contained() -> None:
            try:
                await work()
            except Exception:
                log.exception("A checkpoint failed")

        self._start_soon(contained)

    def _intend(self, entry: Entry) -> Outcome:
        conversation = self._agent.conversation
        place = len(conversation.entries)
        conversation.append(entry)
        return lambda landed: conversation.append(ChangeEnded(place, landed))

    def _previous(self, path: Path) -> str | None:
        """No record leans on one across a rewind, so the entries that remain can be read without the rest."""
        last = self._last.pop(path, None)
        since = self._agent.conversation.entries[last.place :] if last else []
        if last and since and since[0] is last.entry and not any(isinstance(entry, Rewound) for entry in since):
            return last.text
        return None

    def _name(self, path: Path) -> Path:
        return without_links(self._agent.view.workspace.root, path)
