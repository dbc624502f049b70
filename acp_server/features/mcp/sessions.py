"""Which session with a server a request goes to, while one that the server has forgotten is being replaced."""

import contextlib
from collections.abc import AsyncIterator

import anyio
from mcp import Client

from acp_server.features.mcp.servers import ServerError

_DRAIN_SECONDS = 5


class Sessions:
    def __init__(self) -> None:
        self._client: Client | None = None
        self._fault = ""
        self._settled = anyio.Event()  # there is a session, or there will be none
        self._requests: set[anyio.Event] = set()  # each is set when its request ends

    def begin(self, client: Client) -> None:
        self._client = client
        self._settled.set()

    def end(self, fault: str) -> None:
        self._client, self._fault = None, fault
        self._settled.set()

    def is_current(self, client: Client | None) -> bool:
        return client is not None and client is self._client

    def expire(self, client: Client | None) -> bool:
        """Make requests wait for the next session. False if another request has found this one gone already."""
        if was_current := self.is_current(client):
            self._client, self._settled = None, anyio.Event()
        return was_current

    @contextlib.asynccontextmanager
    async def use(self) -> AsyncIterator[Client]:
        """The client for one request. Raises `ServerError` if there will be none."""
        while not self._client:
            if self._fault:
                raise ServerError(self._fault)
            await self._settled.wait()
        self._requests.add(ended := anyio.Event())
        try:
            yield self._client
        finally:
            self._requests.remove(ended)
            ended.set()

    async def drain(self) -> None:
        """Let requests under way get their own 404. One that is cut off may have run, and cannot be sent again."""
        with anyio.move_on_after(_DRAIN_SECONDS):
            for ended in list(self._requests):
                await ended.wait()
