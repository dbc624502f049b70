"""Server-sent events, cut down to the form that google-genai reads.

It takes any line but `data: …` for JSON, so a gateway's keep-alive comment or `event:` field would break the reply.
"""

import re
from collections.abc import AsyncIterator

import httpx2

_NOT_DATA = re.compile(rb"^(?:event|id|retry)?:.*\n?", re.MULTILINE)
_UNSPACED = re.compile(rb"^data:(?! )", re.MULTILINE)


async def keep_only_data(response: httpx2.Response) -> None:
    """A response hook. A compressed stream is left as it is."""
    is_events = response.is_success and "text/event-stream" in response.headers.get("content-type", "")
    if is_events and "content-encoding" not in response.headers and isinstance(response.stream, httpx2.AsyncByteStream):
        response.stream = _OnlyData(response.stream)


class _OnlyData(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        unfinished: list[bytes] = []
        async for piece in self._stream:
            lines, newline, rest = piece.rpartition(b"\n")
            if newline:
                yield _plain(b"".join([*unfinished, lines, newline]))
                unfinished = []
            unfinished.append(rest)
        yield _plain(b"".join(unfinished))

    async def aclose(self) -> None:
        await self._stream.aclose()


def _plain(lines: bytes) -> bytes:
    return _UNSPACED.sub(b"data: ", _NOT_DATA.sub(b"", lines))
