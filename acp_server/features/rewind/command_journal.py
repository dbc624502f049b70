"""Puts a checkpoint around each command that can change files."""

import contextlib
import dataclasses
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path

import anyio
import anyio.to_thread

from acp_server.agent.agent import Agent
from acp_server.conversations.checkpoints import CommandEnded, CommandStarted, FileChanged, FileMoved
from acp_server.features.rewind.pace import Pace
from acp_server.features.rewind.repository import head_of
from acp_server.features.rewind.saves import Saves
from acp_server.features.rewind.shadow import Shadow, Survey
from acp_server.features.rewind.timeline import paths_in
from acp_server.features.shell.process import Process
from acp_server.workspace.errors import FileError

MAX_WAIT_SECONDS = 15  # for the snapshot before a command
MAX_JOB_SECONDS = 120
CANCELLED_WAIT_SECONDS = 0.05  # the snapshot after a cancelled command then goes on by itself

_MOVES = re.compile(r"\b(mv|move|Move-Item)\b")
_GIT = re.compile(r"\b(git|gh)\b")


class CommandJournal:
    def __init__(
        self, agent: Agent, shadows: Path, spawn: Callable[[Callable[[], Awaitable[object]]], None], pace: Pace
    ) -> None:
        self._agent, self._spawn = agent, spawn
        self.shadow = Shadow(shadows, agent.view.workspace.root, agent.conversation.id, pace)
        self._open = 0  # checkpoints that have begun and not ended
        self._endings: set[anyio.Event] = set()
        self._last: Survey | None = None
        self._complaint = ""

    async def prepare(self, folders: Sequence[Path]) -> None:
        """Take the first snapshot. A failure is told when a command meets it."""
        if not self.shadow.has(folders):
            with contextlib.suppress(FileError):
                await self.shadow.prepare(folders)

    async def obstacle(self, folders: Sequence[Path]) -> str:
        """Why a command in these folders would have no checkpoint, if it would not."""
        try:
            await self._survey(folders)
        except FileError as error:
            return str(error)
        return ""

    @contextlib.asynccontextmanager
    async def around(self, line: str, cwd: Path, folders: Sequence[Path]) -> AsyncIterator[set[Path]]:
        head = await anyio.to_thread.run_sync(head_of, cwd) if _GIT.search(line) else None
        before = None
        try:
            before = await self._survey(folders)
            self._open += 1
        except FileError as error:
            self._complain(error)
        self._agent.conversation.append(CommandStarted(head=head))
        self._last = None
        if before is None:
            yield set()
            return
        saves = self._watch_saves(line, cwd)
        try:
            yield saves.typed_in
        finally:
            await self._end(before, line, saves)

    def follow(self, job: Process, line: str, cwd: Path) -> None:
        """Go on with the checkpoint of the command that has just started this job."""
        if before := self._last:
            self._open += 1
            self._agent.conversation.append(CommandStarted(is_job=True))
            start, saves = len(self._agent.conversation.entries), self._watch_saves(line, cwd)
            self._spawn(lambda: self._follow(job, line, before, saves, start))

    async def settle(self) -> None:
        """Wait until the commands that are over are on record."""
        for ending in list(self._endings):
            await ending.wait()

    async def _survey(self, folders: Sequence[Path]) -> Survey:
        with anyio.move_on_after(MAX_WAIT_SECONDS):
            return await self.shadow.survey(folders, may_start_over=not self._open)
        raise FileError(f"The project was still being stored after {MAX_WAIT_SECONDS} seconds.")

    def _watch_saves(self, line: str, cwd: Path) -> Saves:
        saves = Saves(self._agent.view.workspace, line, cwd)
        self._spawn(saves.watch)
        return saves

    async def _follow(self, job: Process, line: str, before: Survey, saves: Saves, start: int) -> None:
        """What changes while a server or a watcher runs is mostly the user's work, so only a short job is recorded."""
        await job.wait(MAX_JOB_SECONDS)
        if job.ending and not job.ending.cut_short:
            await self._end(before, line, saves, recorded_since=start)
        else:
            saves.stop()
            self._open -= 1

    async def _end(self, before: Survey, line: str, saves: Saves, recorded_since: int | None = None) -> None:
        """The work is a task of the session, so that a cancel neither waits for it nor loses it."""
        saves.stop()
        done = anyio.Event()

        async def record() -> None:
            try:
                ended, self._last = await self.shadow.compare(before, may_bring_in=bool(_MOVES.search(line)))
                self._agent.conversation.append(await self._own_part(ended, saves, recorded_since))
            except FileError as error:
                self._complain(error)
            finally:
                self._open -= 1
                self._endings.remove(done)
                done.set()

        self._endings.add(done)
        self._spawn(record)
        cancelled = anyio.current_effective_deadline() <= anyio.current_time()
        with anyio.move_on_after(CANCELLED_WAIT_SECONDS if cancelled else None, shield=cancelled):
            await done.wait()

    async def _own_part(self, ended: CommandEnded, saves: Saves, recorded_since: int | None) -> CommandEnded:
        """Sets apart what the user saved, and leaves out what the agent did beside a job."""
        entries = self._agent.conversation.entries
        since = entries[recorded_since:] if recorded_since is not None else []
        beside = set[Path]().union(*map(paths_in, since))
        moves = [entry for entry in since if isinstance(entry, FileMoved)]
        moved = {path for move in moves for path in (move.source, move.destination, *move.made)}
        changes = [
            change
            for change in ended.changes
            if change.path not in beside and (not moved or moved.isdisjoint([change.path, *change.path.parents]))
        ]
        saved = await saves.among(changes, {entry.path for entry in entries if isinstance(entry, FileChanged)})
        return dataclasses.replace(
            ended,
            changes=[change for change in changes if change.path not in saved],
            saves=[change for change in changes if change.path in saved],
            is_job=recorded_since is not None,
        )

    def _complain(self, error: FileError) -> None:
        if str(error) != self._complaint:
            self._complaint = str(error)
            self._agent.notice(f"A command has no checkpoint, so `/rewind` cannot undo it. {error}")
