"""Stands between the server and a program that it talks to, on Windows. When either ends, so does the whole tree."""

import ctypes
import os
import sys
import threading

from . import windows_job

assert sys.platform == "win32"

_TO_WAIT_AND_GIVE_HANDLES = 0x0010_0000 | 0x0040  # SYNCHRONIZE and PROCESS_DUP_HANDLE
_FOREVER = -1
_NOT_STARTED = 127


def main(parent: str, lifetime: str, *argv: str) -> None:
    """With a number for `lifetime`, what the program leaves running lasts as long as the server."""
    server = ctypes.c_void_p(windows_job.kernel.OpenProcess(_TO_WAIT_AND_GIVE_HANDLES, False, int(parent)))
    if not server:
        os._exit(1)
    if lifetime == "input":
        # A server is often a batch file, whose `node` cmd would look for in the project first.
        os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
    try:
        job = windows_job.Job()
        process = job.start(argv, stdin=sys.stdin, stdout=sys.stdout, stderr=sys.stderr)
    except (OSError, ValueError) as error:
        print(f"{argv[0]}: {error}", file=sys.stderr, flush=True)
        os._exit(_NOT_STARTED)
    threading.Thread(target=_leave_with, args=(server,), daemon=True).start()
    code = process.wait()
    if lifetime.isdigit():
        job.leave_to(server)
    os._exit(ctypes.c_int32(code).value)


def _leave_with(server: ctypes.c_void_p) -> None:
    windows_job.kernel.WaitForSingleObject(server, _FOREVER)
    os._exit(1)
