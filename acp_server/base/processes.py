"""Starting a child process, giving it its input, and taking a bounded amount of its output."""

import contextlib
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream, Process, TaskGroup

from acp_server.base.command_lines import APART, tethered
from acp_server.base.values import value_type
from sandbox.programs import require_program

#: How long the pipes are read after a command has exited, while something that it started holds them open.
_STRAGGLER_SECONDS = 0.25
_ENDING_SECONDS = 3


class TooMuchOutputError(Exception):
    """The child was stopped, since its stdout or stderr passed the limit."""


@value_type
class Finished:
    code: int
    stdout: bytes
    stderr: bytes


async def run_bounded(
    argv: Sequence[str], stdin: bytes, cwd: Path, env: Mapping[str, str], limit: int, leftovers: TaskGroup | None = None
) -> Finished:
    """Run a program to its end. Raises `TooMuchOutputError`, or `OSError` or `ValueError` if nothing can be started.

    An error or a cancel ends it, with all that it started. What it leaves running when it exits is ended too, at once
    or else when `leftovers` is cancelled.
    """
    argv = [require_program(str(cwd.absolute() / argv[0]) if os.path.dirname(argv[0]) else argv[0], env), *argv[1:]]
    report, theirs = os.pipe()
    with contextlib.ExitStack() as closing:
        closing.callback(os.close, report)
        try:
            inherited = () if sys.platform == "win32" else (theirs,)
            argv = tethered(argv, reports_to=theirs if inherited or leftovers else None)
            process = await start_process(argv, cwd=cwd, env=env, pass_fds=inherited, **APART)
        finally:
            os.close(theirs)
        try:
            return await _exchange(process, stdin, report, limit)
        except BaseException:
            _end(process)
            raise
        finally:
            if leftovers:
                leftovers.start_soon(_outwait, process)
            else:
                await _close(process)


async def start_process(argv: Sequence[str], **options: Any) -> Process:
    """`anyio.open_process`, but once there is a process the caller gets it, and so can end it properly.

    Cancelled halfway, asyncio kills the child outright, and whatever that has started by then runs on.
    """
    await anyio.lowlevel.checkpoint_if_cancelled()
    with anyio.CancelScope(shield=True):
        process = await anyio.open_process(argv, **options)
    return process  # noqa: RET504 - a type checker cannot tell that the scope swallows nothing


async def _exchange(process: Process, stdin: bytes, report: int, limit: int) -> Finished:
    code, stdout, stderr = None, bytearray(), bytearray()
    async with anyio.create_task_group() as talking:
        talking.start_soon(_feed, process.stdin, stdin)
        async with anyio.create_task_group() as reading:
            reading.start_soon(_collect, process.stdout, stdout, limit, talking.cancel_scope)
            reading.start_soon(_collect, process.stderr, stderr, limit, talking.cancel_scope)
            code = await _exit_of(process, report)
            reading.cancel_scope.deadline = anyio.current_time() + _STRAGGLER_SECONDS
        talking.cancel_scope.cancel()
    if code is None or max(len(stdout), len(stderr)) > limit:
        raise TooMuchOutputError
    return Finished(code, bytes(stdout), bytes(stderr))


async def _feed(stream: ByteSendStream | None, data: bytes) -> None:
    """Send it all, and close. The child need not read it."""
    assert stream
    with contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, OSError):
        await stream.send(data)
        await stream.aclose()


async def _collect(stream: ByteReceiveStream | None, into: bytearray, limit: int, overflow: anyio.CancelScope) -> None:
    """Past `limit` bytes it stops, and cancels `overflow`."""
    assert stream
    async for chunk in stream:
        into += chunk
        if len(into) > limit:
            overflow.cancel()
            return


async def _exit_of(process: Process, report: int) -> int:
    if sys.platform != "win32":
        await anyio.wait_readable(report)
        if status := os.read(report, 16):
            return int(status)
    while process.returncode is None:  # `wait` can also wait for the pipes, which a background process keeps open
        with anyio.move_on_after(_STRAGGLER_SECONDS):
            await process.wait()
    return process.returncode


def _end(process: Process) -> None:
    if process.returncode is None:
        with contextlib.suppress(OSError):
            process.terminate()


async def _outwait(process: Process) -> None:
    """The tether lasts as long as anything that the program started."""
    try:
        await process.wait()
    finally:
        await _close(process)


async def _close(process: Process) -> None:
    _end(process)
    with anyio.move_on_after(_ENDING_SECONDS, shield=True):
        await process.aclose()
