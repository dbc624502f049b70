"""The runner on Windows. It joins a job object that dies with it, so leaving is all it takes to end the command."""

import os
import subprocess
import sys
import threading

from . import frames, windows_job

assert sys.platform == "win32"

_STRAGGLER_SECONDS = 0.25
_LAST_OUTPUT_SECONDS = 5


def main() -> None:
    """The server writes to stdin and reads stdout."""
    try:
        argv, cwd, env, _, is_background, _ = frames.read_spec(0)
    except EOFError:
        return
    try:
        job = windows_job.Job()
        process = job.start(
            argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    except (OSError, ValueError) as error:
        _send(frames.FAILED, str(error).encode(errors="replace"))
        return
    assert process.stdout
    _send(frames.STARTED, b"%d" % process.pid)
    threading.Thread(target=_leave_with_the_server, daemon=True).start()
    relay = threading.Thread(target=_relay, args=(process.stdout.fileno(),), daemon=True)
    relay.start()
    code = process.wait()
    relay.join(None if is_background else _STRAGGLER_SECONDS)
    if not (leftovers := job.others()):
        relay.join(_LAST_OUTPUT_SECONDS)  # the server may be slow to take it
    _send(frames.ENDED, b"%d %d 0" % (code, leftovers))
    os._exit(0)


def _send(kind: bytes, body: bytes) -> None:
    # The buffered writer has a lock, which keeps two threads' frames apart.
    sys.stdout.buffer.write(frames.pack(kind, body))
    sys.stdout.buffer.flush()


def _relay(output: int) -> None:
    while data := os.read(output, frames.CHUNK_SIZE):
        _send(frames.OUTPUT, data)


def _leave_with_the_server() -> None:
    os.read(0, 1)
    os._exit(1)
