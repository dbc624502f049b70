"""Writes a checkpoint to the session's log before each change, whichever of its agents makes it."""

import contextlib
from collections.abc import AsyncIterator, Callable
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from acp_server.agent.agent import Agent
from acp_server.conversations.checkpoints import CommandEnded, CommandStarted, FileSwapped
from acp_server.conversations.entries import Entry, Rewound
from acp_server.plugins.rewind.records import pack, record
from acp_server.values import value_type
from acp_server.workspace.effort import sized
from acp_server.workspace.errors import FileError
from acp_server.workspace.ignoring import without_links
from acp_server.workspace.versions import Saved

if TYPE_CHECKING:
    from acp_server.plugins.rewind.shadow import Shadow, Survey

MAX_REMEMBERED_FILES = 64  # a file's next record is only a difference while its last text is remembered
CANCELLED_SNAPSHOT_SECONDS = 0.5


@value_type
class _Last:
    place: int
    entry: Entry
    text: str


class Checkpoints:
    """The workspace's `Journal`."""

    def __init__(self, agent: Agent, shadows: Path, covers_commands: Callable[[], bool]) -> None:
        self._agent = agent
        self._shadows = shadows
        self._covers_commands = covers_commands
        self._last: dict[Path, _Last] = {}
        self._complaint = ""

    @cached_property
    def shadow(self) -> "Shadow":
        from acp_server.plugins.rewind.shadow import Shadow

        return Shadow(self._shadows, self._agent.view.workspace.root, self._agent.conversation.id)

    async def close(self) -> None:
        if "shadow" in vars(self):
            await self.shadow.close()

    async def writing(self, path: Path, before: str | None, after: str) -> None:
        path, conversation = self._name(path), self._agent.conversation
        entry = await sized(len(before or "") + len(after), partial(record, path, self._previous(path), before, after))
        conversation.append(entry)
        self._last[path] = _Last(len(conversation.entries) - 1, entry, after)
        if len(self._last) > MAX_REMEMBERED_FILES:
            del self._last[next(iter(self._last))]

    async def swapping(self, path: Path, before: Saved | None, after: Saved | None) -> None:
        name = self._name(path)
        self._agent.conversation.append(
            await anyio.to_thread.run_sync(lambda: FileSwapped(name, pack(before), pack(after)))
        )

    @contextlib.asynccontextmanager
    async def command(self) -> AsyncIterator[None]:
        before = await self._start_command() if self._covers_commands() else None
        try:
            yield
        finally:
            if before:
                await self._end_command(before)

    async def _start_command(self) -> "Survey | None":
        try:
            survey = await self.shadow.survey()
        except FileError as error:
            self._complain(error)
            return None
        self._agent.conversation.append(CommandStarted(survey.tree))
        return survey

    async def _end_command(self, before: "Survey") -> None:
        cancelled = anyio.current_effective_deadline() <= anyio.current_time()
        with anyio.move_on_after(CANCELLED_SNAPSHOT_SECONDS if cancelled else None, shield=cancelled):
            try:
                self._agent.conversation.append(CommandEnded(await self.shadow.changes_since(before)))
            except FileError as error:
                self._complain(error)

    def _complain(self, error: FileError) -> None:
        if str(error) != self._complaint:
            self._complaint = str(error)
            self._agent.notice(f"A command has no checkpoint, so `/rewind` cannot undo it. {error}")

    def _previous(self, path: Path) -> str | None:
        """No record leans on one across a rewind, so the entries that remain can be read without the rest."""
        last = self._last.pop(path, None)
        since = self._agent.conversation.entries[last.place :] if last else []
        if last and since and since[0] is last.entry and not any(isinstance(entry, Rewound) for entry in since):
            return last.text
        return None

    def _name(self, path: Path) -> Path:
        return without_links(self._agent.view.workspace.root, path)
