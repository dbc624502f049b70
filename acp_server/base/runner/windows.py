"""The runner on Windows. It joins a job object that dies with it, so leaving is all it takes to end the command."""

import ctypes
import os
import subprocess
import sys
import threading

from . import frames

assert sys.platform == "win32"

_EXTENDED_LIMIT_INFORMATION = 9
_KILL_ON_JOB_CLOSE = 0x2000
_STRAGGLER_SECONDS = 0.25


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags are set."""

    _fields_ = (
        ("time_limits", ctypes.c_int64 * 2),
        ("flags", ctypes.c_uint32),
        ("working_set", ctypes.c_size_t * 2),
        ("process_limit", ctypes.c_uint32),
        ("affinity", ctypes.c_size_t),
        ("classes", ctypes.c_uint32 * 2),
        ("io_counters", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


def main() -> None:
    """The server writes to stdin and reads stdout."""
    try:
        argv, cwd, env, _, is_background, _ = frames.read_spec(0)
    except EOFError:
        return
    try:
        _join_job()
        process = subprocess.Popen(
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
    _send(frames.ENDED, b"%d %d 0" % (code, relay.is_alive()))
    os._exit(0)


def _join_job() -> None:
    kernel = ctypes.WinDLL("kernel32", use_last_error=True)
    kernel.CreateJobObjectW.restype = kernel.GetCurrentProcess.restype = ctypes.c_void_p
    job = ctypes.c_void_p(kernel.CreateJobObjectW(None, None))
    limits = _Limits(flags=_KILL_ON_JOB_CLOSE)
    if not (
        kernel.SetInformationJobObject(job, _EXTENDED_LIMIT_INFORMATION, ctypes.byref(limits), ctypes.sizeof(limits))
        and kernel.AssignProcessToJobObject(job, ctypes.c_void_p(kernel.GetCurrentProcess()))
    ):
        raise ctypes.WinError(ctypes.get_last_error())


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
