"""Text that is piped in."""

import errno
import os
import select
import threading
from concurrent.futures import Future

import webencodings

from acp_server.base.threads import in_thread
from acp_server.headless.failures import InputError

MAX_PIPED_BYTES = 8 * 1024 * 1024
FIRST_BYTE_SECONDS = 2.0
_WAY_OUT = "Save it in the workspace, and name it in the prompt as @FILE."


async def read_piped(descriptor: int, patience: float | None) -> str | None:
    """All that arrives before the end of input. None if nothing at all came within `patience` seconds."""
    begun, ended, data = threading.Event(), threading.Event(), Future[bytes]()
    # A thread of our own, since nothing can interrupt a read and the process must be free to exit during one.
    threading.Thread(target=_drain, args=(descriptor, begun, data), daemon=True).start()
    data.add_done_callback(lambda _: begun.set())
    data.add_done_callback(lambda _: ended.set())
    try:
        if not await in_thread(begun.wait, patience):
            return None
        await in_thread(ended.wait)
    finally:
        begun.set()
        ended.set()
    if len(data.result()) > MAX_PIPED_BYTES:
        raise InputError(f"The piped input is over the limit of {MAX_PIPED_BYTES >> 20} MB. {_WAY_OUT}")
    text: str = webencodings.decode(data.result(), "utf-8")[0]
    if "\0" in text:
        raise InputError(f"The piped input is not text: it is binary, or UTF-16 without a BOM. {_WAY_OUT}")
    return text.replace("\r\n", "\n")


def _drain(descriptor: int, begun: threading.Event, result: Future[bytes]) -> None:
    data = bytearray()
    try:
        while len(data) <= MAX_PIPED_BYTES and (chunk := _read(descriptor)):
            begun.set()
            data += chunk
    except OSError as error:
        if error.errno != errno.EBADF:  # `nohup` leaves a stdin that is not open for reading
            result.set_exception(InputError(f"The piped input could not be read: {error.strerror}. {_WAY_OUT}"))
            return
    result.set_result(bytes(data))


def _read(descriptor: int) -> bytes:
    while True:
        try:
            return os.read(descriptor, 1 << 16)
        except BlockingIOError:  # the parent made the pipe non-blocking
            select.select([descriptor], [], [])
