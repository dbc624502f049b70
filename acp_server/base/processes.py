"""Starting a child process, giving it its input, and taking a bounded amount of its output."""

import contextlib
from collections.abc import Sequence
from typing import Any

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream, Process


async def start_process(argv: Sequence[str], **options: Any) -> Process:
    """`anyio.open_process`, but once there is a process the caller gets it, and so can end it properly.

    Cancelled halfway, asyncio kills the child outright, and whatever that has started by then runs on.
    """
    await anyio.lowlevel.checkpoint_if_cancelled()
    with anyio.CancelScope(shield=True):
        process = await anyio.open_process(argv, **options)
    return process  # noqa: RET504 - a type checker cannot tell that the scope swallows nothing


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
