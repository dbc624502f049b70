"""Starting a runner, as a child or in the editor's terminal, and getting a stream to it.

A runner does nothing until it is sent a command over that stream, so giving up on one is always safe.
"""

import os
import shlex
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
import anyio.lowlevel
from anyio.abc import ByteStream, Process
from anyio.streams.stapled import StapledByteStream

from acp_server.agent.terminal import EditorTerminal, TerminalError, TerminalExit
from acp_server.base.command_lines import APART, runner_argv
from acp_server.features.shell.private_folder import runtime_dir

CONNECT_SECONDS = 5.0
_USUAL_CONNECT_SECONDS = 0.3


class SocketStream(ByteStream):
    """The socket to a runner, as a stream.

    Not anyio's `UNIXSocketStream`, which logs a traceback when a cancel and data arrive together, nor its
    `SocketStream`, which can read ahead without bound, and so would not hold back a command that floods.
    """

    def __init__(self, connected: socket.socket) -> None:
        connected.setblocking(False)
        self.socket = connected

    async def receive(self, max_bytes: int = 65536) -> bytes:
        while True:
            await anyio.wait_readable(self._open())
            with suppress(BlockingIOError):
                if data := self.socket.recv(max_bytes):
                    return data
                raise anyio.EndOfStream

    async def send(self, item: bytes) -> None:
        await anyio.lowlevel.checkpoint_if_cancelled()
        while item:
            try:
                item = item[self._open().send(item) :]
            except BlockingIOError:
                await anyio.wait_writable(self.socket)

    async def send_eof(self) -> None:
        self.socket.shutdown(socket.SHUT_WR)

    async def aclose(self) -> None:
        if self.socket.fileno() >= 0:
            anyio.notify_closing(self.socket)
            self.socket.close()

    def _open(self) -> socket.socket:
        if self.socket.fileno() < 0:
            raise anyio.ClosedResourceError
        return self.socket


def _runner_argv() -> list[str]:
    return runner_argv("windows" if sys.platform == "win32" else "unix")


@asynccontextmanager
async def child_runner(env: Mapping[str, str]) -> AsyncIterator[tuple[Process, ByteStream]]:
    if sys.platform == "win32":
        process = await anyio.open_process(_runner_argv(), env=env, stderr=None, **APART)
        assert process.stdin
        assert process.stdout
        stream: ByteStream = StapledByteStream(process.stdin, process.stdout)
    else:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            process = await anyio.open_process(
                _runner_argv(), env=env, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, stderr=None
            )
            stream = SocketStream(socket.socket(fileno=ours.detach()))
    async with process, stream:
        yield process, stream


async def terminal_runner(
    editor: EditorTerminal, label: str, cwd: Path
) -> tuple[str, ByteStream] | TerminalExit | None:
    """The terminal's id and the stream; else how the terminal ended without connecting, if it did.

    Raises `TerminalError` or `OSError` if no terminal could be started.
    """
    with tempfile.TemporaryDirectory(prefix="", dir=runtime_dir()) as folder:
        address = Path(folder, "socket")
        script = _write_script(address)
        with _listen(address) as listener:
            terminal = outcome = None
            try:
                with anyio.move_on_after(CONNECT_SECONDS):
                    # Some editors read `command` as shell text and some as a path; this one is the same to both.
                    # The script ignores the label, which is there for the terminal's heading.
                    terminal = await editor.create("/bin/sh", [str(script), label], cwd, {})
                    outcome = await _connection_or_exit(listener, editor, terminal)
            finally:
                if terminal is not None and not isinstance(outcome, ByteStream):
                    editor.release(terminal)
    if isinstance(outcome, ByteStream):
        assert terminal is not None
        return terminal, outcome
    return outcome


def _listen(address: Path) -> socket.socket:
    if sys.platform == "win32":
        raise OSError("Windows has no Unix sockets.")
    return socket.create_server(str(address), family=socket.AF_UNIX)


def _write_script(address: Path) -> Path:
    script = address.with_name("run")
    script.write_bytes(os.fsencode(f"exec {shlex.join([*_runner_argv(), str(address)])}\n"))
    return script


async def _connection_or_exit(
    listener: socket.socket, editor: EditorTerminal, terminal: str
) -> ByteStream | TerminalExit | None:
    ended = stream = None

    async def watch() -> None:
        nonlocal ended
        # Most runners have connected by then, which saves the editor a request that would be cancelled.
        await anyio.sleep(_USUAL_CONNECT_SECONDS)
        with suppress(TerminalError):
            ended = await editor.wait(terminal)
        race.cancel_scope.cancel()

    try:
        async with anyio.create_task_group() as race:
            race.start_soon(watch)
            await anyio.wait_readable(listener)
            stream = SocketStream(listener.accept()[0])
            race.cancel_scope.cancel()
    except BaseException:
        if stream:
            await anyio.aclose_forcefully(stream)
        raise
    return stream or ended
