"""Giving a child process its input, and taking a bounded amount of its output."""

import contextlib

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream


async def feed(stream: ByteSendStream | None, data: bytes) -> None:
    """Send it all, and close. The child need not read it."""
    assert stream
    with contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, OSError):
        await stream.send(data)
        await stream.aclose()


async def collect(stream: ByteReceiveStream | None, into: bytearray, limit: int, overflow: anyio.CancelScope) -> None:
    """Past `limit` bytes it stops, and cancels `overflow`."""
    assert stream
    async for chunk in stream:
        into += chunk
        if len(into) > limit:
            overflow.cancel()
            return
