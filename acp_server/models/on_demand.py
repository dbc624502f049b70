"""A model's client, which is slow to import and to make."""

from abc import ABC, abstractmethod
from typing import Generic, Protocol, TypeVar

import anyio


class _Closable(Protocol):
    async def aclose(self) -> None: ...


Client = TypeVar("Client", bound=_Closable)


class OnDemand(ABC, Generic[Client]):
    """Makes a client once, off the loop's thread, when it is first needed."""

    def __init__(self) -> None:
        self._client: Client | None = None
        self._connecting = anyio.Lock(fast_acquire=True)

    async def connect(self) -> Client:
        async with self._connecting:
            if self._client is None:
                self._client = await anyio.to_thread.run_sync(self._make_client, abandon_on_cancel=True)
        return self._client

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()

    @abstractmethod
    def _make_client(self) -> Client: ...
