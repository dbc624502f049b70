"""The real server as a child process, started as an editor starts it."""

import contextlib
import math
import os
import subprocess
import sys
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

import anyio
from anyio.abc import ByteSendStream, ObjectReceiveStream

from acp_server.rpc.connection import Connection
from acp_server.rpc.dispatch import Handler

_EXIT_SECONDS = 5


@contextlib.asynccontextmanager
async def start_server(
    flags: Sequence[str], handlers: Mapping[str, Handler], folder: Path
) -> AsyncIterator[Connection]:
    # So that the agent's commands find this Python, even where none is on PATH.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)])
    command = [sys.executable, "-P", "-m", "acp_server", "--acp", *flags]
    # In a session of its own, Ctrl-C reaches only us, and we end it in good order. Its log also goes to a file.
    process = await anyio.open_process(
        command, cwd=folder, env={**os.environ, "PATH": path}, stderr=subprocess.DEVNULL, start_new_session=True
    )
    assert process.stdin
    assert process.stdout
    outbox, unsent = anyio.create_memory_object_stream[bytes](math.inf)
    connection = Connection(outbox.send_nowait)
    try:
        async with anyio.create_task_group() as writer:
            writer.start_soon(_forward, unsent, process.stdin)
            async with anyio.create_task_group() as reader:
                reader.start_soon(connection.serve, process.stdout, handlers)
                yield connection
                connection.close()  # unlike cancelling, this lets the updates that came with the last reply through
            writer.cancel_scope.cancel()
    finally:
        with anyio.move_on_after(_EXIT_SECONDS, shield=True):
            await process.aclose()  # ends its input, and kills it if the time runs out
        outbox.close()
        unsent.close()


async def _forward(frames: ObjectReceiveStream[bytes], stdin: ByteSendStream) -> None:
    # If the server has gone, the end of its output fails the request that waits on it.
    with contextlib.suppress(anyio.BrokenResourceError, ConnectionError):
        async for frame in frames:
            await stdin.send(frame)
