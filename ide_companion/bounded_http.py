"""A limit on an HTTP client for mcp, which limits the size of an event but reads any other body whole."""

from collections.abc import AsyncIterator

import httpx2

_EVENTS = "text/event-stream"


def bounded(client: httpx2.AsyncClient, limit: int) -> httpx2.AsyncClient:
    """The same client, whose reading of a body now raises `httpx2.StreamError` past `limit` decompressed bytes."""

    async def bound(response: httpx2.Response) -> None:
        if not _is_read_by_event(response):
            raw = httpx2.Response(
                response.status_code, headers=response.headers.copy(), stream=response.stream, request=response.request
            )
            response.stream = _Body(raw, limit)
            response.headers.pop("content-encoding", None)  # `_Body` undoes it

    # A hook also sees the answers that httpx2 reads by itself: a redirect, or a refusal before a new token.
    client.event_hooks["response"].append(bound)
    return client


def _is_read_by_event(response: httpx2.Response) -> bool:
    """Events that nobody asked for are read whole, as is the answer to a goodbye."""
    asked = _EVENTS in response.request.headers.get("accept", "") and response.request.method != "DELETE"
    return asked and response.is_success and response.headers.get("content-type", "").lower().startswith(_EVENTS)


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, limit: int) -> None:
        self._response, self._limit = response, limit

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._response.aiter_bytes():
            if (size := size + len(chunk)) > self._limit:
                raise httpx2.StreamError(f"the message is over the limit of {self._limit // 2**20} MB")
            yield chunk

    async def aclose(self) -> None:
        await self._response.aclose()
