"""A server as a child process, with a message on each line. The library's own transport reads a line of any length."""

import contextlib
import json
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO

import anyio
import mcp_types as types
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp.client.stdio import get_default_environment
from mcp.os.posix.utilities import terminate_posix_process_tree
from mcp.os.win32 import utilities as windows
from mcp.shared.message import SessionMessage

from acp_server.base.processes import start_process
from acp_server.rpc.framing import is_id

_ENDING_SECONDS = 2  # for each step: leaving when its input ends, leaving when told to, and being killed
_GONE = (anyio.BrokenResourceError, anyio.ClosedResourceError, anyio.IncompleteRead, OSError)

Incoming = SessionMessage | Exception


async def start(argv: Sequence[str], env: Mapping[str, str], cwd: Path, errors: TextIO) -> windows.ServerProcess:
    """Hand it to `talking_to`, with no await between."""
    if sys.platform == "win32":  # in a job, which ends all that it starts
        env = {name.upper(): value for name, value in [*get_default_environment().items(), *env.items()]}
        with anyio.CancelScope(shield=True):
            return await windows.create_windows_process(argv[0], list(argv[1:]), env, errors, cwd)
    env = {**get_default_environment(), **env}
    return await start_process(argv, env=env, cwd=cwd, stderr=errors, start_new_session=True)


@contextlib.asynccontextmanager
async def talking_to(process: windows.ServerProcess, limit: int, overflowed: Callable[[], None]) -> AsyncIterator[Any]:
    """The library's pair of streams. The process ends with the block.

    A line of more than `limit` bytes ends the connection at once, since the line itself may never end.
    """
    to_session, incoming = anyio.create_memory_object_stream[Incoming]()
    outgoing, from_session = anyio.create_memory_object_stream[SessionMessage]()
    try:
        with to_session, incoming, outgoing, from_session:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_read, process, to_session, limit, overflowed)
                tasks.start_soon(_write, process, from_session, to_session.close)
                yield incoming, outgoing
                tasks.cancel_scope.cancel()
    finally:
        with anyio.CancelScope(shield=True):
            await _end(process)


async def _read(
    process: windows.ServerProcess, session: ObjectSendStream[Incoming], limit: int, overflowed: Callable[[], None]
) -> None:
    assert process.stdout
    lines = BufferedByteReceiveStream(process.stdout)
    async with session:
        with contextlib.suppress(*_GONE):
            with contextlib.suppress(anyio.DelimiterNotFound):
                while len(line := await lines.receive_until(b"\n", limit + 1)) <= limit:
                    await session.send(_parsed(line.decode(errors="replace")))
            overflowed()


async def _write(
    process: windows.ServerProcess, session: ObjectReceiveStream[SessionMessage], broke: Callable[[], None]
) -> None:
    assert process.stdin
    async with session:
        try:
            async for sent in session:
                await process.stdin.send(
                    f"{sent.message.model_dump_json(by_alias=True, exclude_unset=True)}\n".encode()
                )
        except _GONE:
            broke()


def _parsed(line: str) -> Incoming:
    try:
        return SessionMessage(types.jsonrpc_message_adapter.validate_json(line, by_name=False))
    except ValueError as error:
        return _failed_answer(line) or error


def _failed_answer(line: str) -> SessionMessage | None:
    """An error in place of an answer that cannot be read, so that its request does not time out."""
    with contextlib.suppress(ValueError, RecursionError):
        match json.loads(line):
            case {"jsonrpc": _, "id": request_id, **rest} if is_id(request_id) and "method" not in rest:
                error = types.ErrorData(code=types.PARSE_ERROR, message="something that is not valid JSON-RPC")
                return SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=request_id, error=error))
    return None


async def _end(process: windows.ServerProcess) -> None:
    assert process.stdin
    assert process.stdout
    with anyio.move_on_after(_ENDING_SECONDS), contextlib.suppress(*_GONE):
        await process.stdin.aclose()
        async for _ in process.stdout:  # or a full pipe could keep it from leaving
            pass
        await process.wait()
    if isinstance(process, windows.FallbackProcess) or sys.platform == "win32":
        await windows.terminate_windows_process_tree(process)
    elif process.returncode is None:
        await terminate_posix_process_tree(process, _ENDING_SECONDS)
    if not isinstance(process, windows.FallbackProcess):
        with anyio.move_on_after(_ENDING_SECONDS):
            await process.aclose()
