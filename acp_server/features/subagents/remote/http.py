"""The HTTP client for remote agents: it follows no redirect, and reads no answer past a limit."""

from collections.abc import AsyncIterator, Mapping

import anyio
import httpx2

from acp_server.base.http import async_client
from acp_server.base.network import Network
from acp_server.features.mcp.servers import ServerError

MAX_RESPONSE_BYTES = 50_000_000
CONNECT_SECONDS = 15


async def http_client(env: Mapping[str, str]) -> httpx2.AsyncClient:
    def make() -> httpx2.AsyncClient:  # loading the certificates blocks
        return async_client(
            Network.of(env),
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),  # an agent may think for long
            headers={"Accept-Encoding": "identity"},
            event_hooks={"response": [_limit]},
        )

    return await anyio.to_thread.run_sync(make)


async def _limit(response: httpx2.Response) -> None:
    if response.headers.get("content-encoding", "identity").lower() != "identity":  # its size would be unknown
        raise ServerError("it compressed its answer, though asked not to")
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Limited(response.stream)


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_RESPONSE_BYTES:
                raise ServerError(f"its answer is larger than the limit of {MAX_RESPONSE_BYTES // 1_000_000} MB")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
