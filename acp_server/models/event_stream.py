"""The JSON values in a stream of server-sent events.

Google sends an error in the middle of a reply as bare JSON, which a standard reader of events would skip.
"""

import json
from collections.abc import AsyncGenerator, AsyncIterable

_OTHER_FIELDS = (b":", b"event:", b"id:", b"retry:")


async def json_events(stream: AsyncIterable[bytes]) -> AsyncGenerator[object, None]:
    """Yield each event's value. Raises `json.JSONDecodeError` for one that is not JSON, or was cut off."""
    event: list[bytes] = []
    async for line in _lines(stream):
        if line and not line.startswith(_OTHER_FIELDS):
            event.append(line.removeprefix(b"data:"))
        ends_bare_json = line.startswith((b"{", b"}")) and line.endswith(b"}")
        if event and (ends_bare_json or not line):
            yield json.loads(b"\n".join(event).decode(errors="replace"))
            event = []


async def _lines(stream: AsyncIterable[bytes]) -> AsyncGenerator[bytes, None]:
    """Each line without its end, and then an empty one. Split as bytes, since JSON may hold a raw U+2028."""
    unfinished: list[bytes] = []
    async for piece in stream:
        finished, newline, rest = piece.rpartition(b"\n")
        if newline:
            for line in b"".join([*unfinished, finished, newline]).splitlines():
                yield line
            unfinished = []
        unfinished.append(rest)
    for line in [*b"".join(unfinished).splitlines(), b""]:
        yield line
