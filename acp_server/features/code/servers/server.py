"""One language server for one project: started when needed, lent to one asker at a time, and ended when idle."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

import anyio
import anyio.to_thread
from lsprotocol import types

from acp_server.base.threads import in_thread
from acp_server.base.values import value_type
from acp_server.features.code.servers.connection import Connection
from acp_server.features.code.servers.disk_changes import DiskChanges
from acp_server.features.code.servers.documents import Documents
from acp_server.features.code.servers.errors import ServerError
from acp_server.features.code.servers.table import Installed
from sandbox import Wrapped

IDLE_SECONDS = 600
MAX_FAILURES = 3


@value_type
class Running:
    connection: Connection
    documents: Documents
    disk: DiskChanges


class Server:
    def __init__(
        self, installed: Installed, command: Callable[[], Wrapped], idle_seconds: float = IDLE_SECONDS
    ) -> None:
        self.installed, self._command, self._idle_seconds = installed, command, idle_seconds
        self.users: set[object] = set()  # sessions; the last to leave closes it
        self.failure = ""  # the latest, as a sentence
        self._failures = 0
        self._running: Running | None = None
        self._lock = anyio.Lock()
        self._idling: asyncio.Task[None] | None = None

    @property
    def is_given_up(self) -> bool:
        return self._failures >= MAX_FAILURES

    @property
    def is_running(self) -> bool:
        return self._running is not None and not self._running.connection.failure

    @contextlib.asynccontextmanager
    async def borrowed(self) -> AsyncIterator[Running]:
        """The server, up to date with the disk. Raises `ServerError`."""
        async with self._lock:
            if self._idling:
                self._idling.cancel()
            try:
                yield await self._ready()
            finally:
                if self._running and self._running.connection.failure:
                    await self._note_failure(self._running.connection.failure)
                self._idling = asyncio.create_task(self._end_when_idle()) if self._running else None

    async def close(self) -> None:
        if self._idling:
            self._idling.cancel()
        await self._end()

    async def _ready(self) -> Running:
        if self._running and self._running.connection.failure:
            await self._note_failure(self._running.connection.failure)
        if self._running:
            is_stale = await anyio.to_thread.run_sync(self._running.disk.has_new_dependencies)
            if is_stale:
                await self._end()
        if self.is_given_up:
            raise ServerError(self.failure)
        if not (running := self._running):
            return await self._start()
        with anyio.CancelScope(shield=True):  # each change is found only once
            if events := await anyio.to_thread.run_sync(running.disk.events):
                changes = types.DidChangeWatchedFilesParams(events)
                running.connection.notify(types.WORKSPACE_DID_CHANGE_WATCHED_FILES, changes)
        return running

    async def _start(self) -> Running:
        installed, connection = self.installed, None
        try:
            command, disk, connection = await in_thread(
                lambda: (self._command(), DiskChanges(installed), Connection(installed))
            )
            running = Running(connection, Documents(connection, installed.spec.languages), disk)
            await connection.open(command)
        except (ServerError, OSError, ValueError) as error:
            self._failures = MAX_FAILURES  # what cannot start would only fail again
            is_ours = isinstance(error, ServerError) and not connection
            cause = str(error) if is_ours else (connection and connection.failure) or f"could not start ({error})"
            await self._note_failure(cause)
            raise ServerError(self.failure) from None
        else:
            self._running = running
            return running
        finally:
            if connection and not self._running:
                await connection.close()

    async def _note_failure(self, cause: str) -> None:
        self._failures += 1
        self.failure = f"The language server {self.installed.spec.name} {cause}."
        await self._end()

    async def _end(self) -> None:
        running, self._running = self._running, None
        if running:
            await running.connection.close()

    async def _end_when_idle(self) -> None:
        await anyio.sleep(self._idle_seconds)
        self._idling = None
        await self._end()
