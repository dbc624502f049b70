"""The socket to a runner, as a stream.

Not anyio's `UNIXSocketStream`, which logs a traceback when a cancel and data arrive together, nor its `SocketStream`,
which can read ahead without bound, and so would not hold back a command that floods.
"""

import socket
from contextlib import suppress

import anyio
import anyio.lowlevel
from anyio.abc import ByteStream


class SocketStream(ByteStream):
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
