"""Stands between the server and a program that it talks to, on POSIX, and ends the program's whole tree with it."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from typing import IO

from .tree import Tree, adopt_orphans

_LOOK_SECONDS = 0.25
_LEAVING_SECONDS = 0.3  # for the program to go by itself
_NOT_STARTED = 127


def main(parent: str, lifetime: str, *argv: str) -> None:
    """With a `lifetime` of "input", the end of stdin ends the program too."""
    adopt_orphans()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        child = subprocess.Popen(argv, stdin=subprocess.PIPE, start_new_session=True)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr)
        sys.exit(_NOT_STARTED)
    over = threading.Event()

    def relay(pipe: IO[bytes]) -> None:
        with contextlib.suppress(OSError), pipe:
            while data := os.read(0, 65536):
                pipe.write(data)
                pipe.flush()
        if lifetime == "input":
            time.sleep(_LEAVING_SECONDS)
            over.set()

    def wait() -> None:
        child.wait()
        over.set()

    try:
        threading.Thread(target=relay, args=[child.stdin], daemon=True).start()
        threading.Thread(target=wait, daemon=True).start()
        while os.getppid() == int(parent) and not over.wait(_LOOK_SECONDS):
            pass
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        status = child.returncode
        Tree(child.pid).end()
        os._exit(1 if status is None else status if status >= 0 else 128 - status)
