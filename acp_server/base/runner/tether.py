"""Stands between the server and a program that it talks to, on POSIX, and ends the program's whole tree with it.

Every run of a hook pays for its start, so it does without `subprocess`, `threading` and `signal`.
"""

import _signal as signal  # type: ignore[import-not-found]
import _thread
import os
import sys
import time

from .tree import Tree, adopt_orphans

assert sys.platform != "win32"

_LOOK_SECONDS = 0.25
_LEAVING_SECONDS = 0.3  # for the program to go by itself
_NOT_STARTED = 127


def main(parent: str, lifetime: str, *argv: str) -> None:
    """With a `lifetime` of "input", the end of stdin ends the program too.

    With a number, that pipe gets the exit code, and we stay for as long as anything that the program started.
    """
    adopt_orphans()
    report = int(lifetime) if lifetime.isdigit() else None
    if report is not None:
        os.set_inheritable(report, False)
    going_on = _thread.allocate_lock()
    going_on.acquire()

    def stop(*_: object) -> None:
        try:  # noqa: SIM105 - `contextlib` is slow to import
            going_on.release()
        except RuntimeError:  # another cause came first
            pass

    signal.signal(signal.SIGTERM, stop)
    child, pipe = _start(argv)
    tree = Tree(child)

    def relay() -> None:
        _copy_input(pipe)
        if lifetime == "input":
            time.sleep(_LEAVING_SECONDS)
            stop()

    def wait() -> None:
        try:
            tree.status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            if report is not None:
                _report_and_outwait(tree, report)
        except OSError:  # the tree is being ended, or the server has gone
            pass
        stop()

    try:
        _thread.start_new_thread(relay, ())
        _thread.start_new_thread(wait, ())
        while os.getppid() == int(parent) and not going_on.acquire(timeout=_LOOK_SECONDS):
            pass
    finally:
        status = tree.status
        tree.end()
        os._exit(1 if status is None else status if status >= 0 else 128 - status)


def _start(argv: tuple[str, ...]) -> tuple[int, int]:
    """The id of the program, which leads a session, and the pipe to its stdin."""
    theirs, ours = os.pipe()
    if child := os.fork():
        os.close(theirs)
        return child, ours
    try:
        for number in (signal.SIGTERM, signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores the last two
            signal.signal(number, signal.SIG_DFL)
        os.setsid()
        os.dup2(theirs, 0)
        os.execvp(argv[0], argv)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr, flush=True)
    finally:
        os._exit(_NOT_STARTED)


def _report_and_outwait(tree: Tree, pipe: int) -> None:
    os.write(pipe, str(tree.status).encode())
    os.closerange(1, 3)  # so that the reader sees the output end
    while tree.reap():
        time.sleep(_LOOK_SECONDS)


def _copy_input(pipe: int) -> None:
    try:
        while data := os.read(0, 65536):
            while data:
                data = data[os.write(pipe, data) :]
    except OSError:  # the program need not read it all
        pass
    os.close(pipe)
