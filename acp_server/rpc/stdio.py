"""The only code that touches the protocol's stdin and stdout.

Each direction has a thread, so a peer that stops reading never stalls the event loop, and pipes, sockets and files
work alike on every platform. Waking a thread slows every round trip a little, so on Linux the loop itself does what
cannot make it wait.
"""

import asyncio
import contextlib
import os
import queue
import stat
import sys
import threading
from collections.abc import AsyncIterator

_CHUNK_BYTES = 256 * 1024


class Stdio:
    def __init__(self) -> None:
        """Take the two streams for the protocol. From here on a stray `print` or a child can only reach stderr."""
        self._input, self._output = os.dup(0), os.dup(1)
        if sys.platform != "win32":  # a parent may leave them non-blocking, and "try again" would read as the end
            os.set_blocking(self._input, True)
            os.set_blocking(self._output, True)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self._outbox: queue.Queue[bytes | None] = queue.Queue()
        self._batch: list[bytes] = []
        self._writer = threading.Thread(target=self._write_all, name="stdout", daemon=True)
        self._writer.start()

    async def receive(self) -> AsyncIterator[bytes]:
        inbox: asyncio.Queue[bytes] = asyncio.Queue()
        room = threading.Semaphore(8)
        loop = asyncio.get_running_loop()

        def read_all() -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                while room.acquire():
                    data = self._read()
                    loop.call_soon_threadsafe(inbox.put_nowait, data)
                    if not data:
                        return

        def read_ready() -> None:
            inbox.put_nowait(self._read())

        if sys.platform == "linux" and _is_pipe_or_socket(self._input):
            loop.add_reader(self._input, read_ready)
        else:
            threading.Thread(target=read_all, name="stdin", daemon=True).start()
        try:
            while data := await inbox.get():
                room.release()
                yield data
        finally:
            if sys.platform == "linux":
                loop.remove_reader(self._input)

    def send(self, data: bytes) -> None:
        """Queue data, from the event loop. What one pass of the loop sends goes out together."""
        if not self._batch:
            asyncio.get_running_loop().call_soon(self._hand_over)
        self._batch.append(data)

    def flush(self, seconds: float) -> None:
        self._hand_over()
        self._outbox.put(None)
        self._writer.join(seconds)

    def _hand_over(self) -> None:
        batch, self._batch = self._batch, []
        if sum(map(len, batch)) <= _CHUNK_BYTES:  # more is slow to copy, and no pipe would take it at once
            batch = [self._write_what_fits(b"".join(batch))]
        for data in filter(None, batch):
            self._outbox.put(data)

    def _write_what_fits(self, data: bytes) -> bytes:
        """Write what the pipe takes without blocking, and return the rest."""
        if sys.platform == "linux" and hasattr(os, "RWF_NOWAIT") and not self._outbox.unfinished_tasks:
            with contextlib.suppress(OSError, NotImplementedError):  # it is full, or the system cannot say so
                return data[os.pwritev(self._output, [data], -1, os.RWF_NOWAIT) :]
        return data

    def _read(self) -> bytes:
        try:
            return os.read(self._input, _CHUNK_BYTES)
        except OSError:
            return b""

    def _write_all(self) -> None:
        with contextlib.suppress(OSError), open(self._output, "wb") as output:
            while (data := self._outbox.get()) is not None:
                output.write(data)
                output.flush()
                self._outbox.task_done()


def _is_pipe_or_socket(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)
