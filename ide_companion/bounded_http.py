"""An HTTP client for mcp, which limits the size of an event but reads any other body whole."""

from collections.abc import AsyncIterator
from typing import Any

import httpx2


class BoundedClient(httpx2.AsyncClient):
    """Reading a streamed body raises `httpx2.StreamError` past `limit` bytes, counted after decompression."""

    def __init__(self, limit: int, **options: Any) -> None:
        super().__init__(**options)
        self._limit = limit

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        response = await super().send(request, **options)
        is_events = response.headers.get("content-type", "").lower().startswith("text/event-stream")
        if response.is_closed or (is_events and response.is_success):
            return response
        headers = response.headers.copy()
        headers.pop("content-encoding", None)  # `_Body` undoes it
        bounded = httpx2.Response(
            response.status_code,
            headers=headers,
            stream=_Body(response, self._limit),
            request=response.request,
            extensions=response.extensions,
            history=response.history,
        )
        bounded.next_request = response.next_request
        return bounded


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, limit: int) -> None:
        self._response, self._limit = response, limit

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._response.aiter_bytes():
            if (size := size + len(chunk)) > self._limit:
                raise httpx2.StreamError(f"the message is over the limit of {self._limit // 2**20} MiB")
            yield chunk

    async def aclose(self) -> None:
        await self._response.aclose()
