"""Connections to one editor's further companions for a folder.

Zed starts a bridge for each Python subproject that has its own environment, and tells each only of its own files.
"""

import contextlib
import logging
from collections.abc import AsyncIterator, Sequence
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup

from ide_companion.discovery import Announcement, Listing
from ide_companion.errors import LostError

if TYPE_CHECKING:
    from ide_companion.client import Connection

log = logging.getLogger(__name__)


class Siblings:
    def __init__(self, version: str) -> None:
        self._version = version
        self._tasks: TaskGroup | None = None
        self._connections: dict[int, Connection] = {}  # by port
        self._greeted: dict[int, anyio.Event] = {}  # each is tried once while the first companion lasts

    @property
    def connections(self) -> list["Connection"]:
        return [connection for connection in self._connections.values() if not connection.lost]

    @contextlib.asynccontextmanager
    async def kept(self) -> AsyncIterator[None]:
        """For as long as the first companion is connected."""
        try:
            async with anyio.create_task_group() as self._tasks:
                yield
                self._tasks.cancel_scope.cancel()
        finally:
            self._tasks = None
            self._connections.clear()
            self._greeted.clear()

    def join(self, first: Listing, listings: Sequence[Listing]) -> None:
        """Start to connect to those that are new."""
        for listing in listings:
            theirs = listing.announcement
            same_editor = (listing.pid, theirs.ide_info) == (first.pid, first.announcement.ide_info)
            if self._tasks and same_editor and theirs.port not in (first.announcement.port, *self._greeted):
                self._greeted[theirs.port] = greeted = anyio.Event()
                self._tasks.start_soon(self._hold, theirs, greeted)

    async def ready(self) -> None:
        for greeted in list(self._greeted.values()):
            await greeted.wait()

    async def _hold(self, announcement: Announcement, greeted: anyio.Event) -> None:
        from ide_companion.client import connect

        try:
            async with connect(announcement, self._version) as connection:
                self._connections[announcement.port] = connection
                greeted.set()
                await connection.when_lost.wait()
        except LostError as error:
            log.info("The companion on port %d: %s", announcement.port, error)
        finally:
            greeted.set()
