"""The runner on POSIX, as two processes.

The front one is what the editor or the server started: it shows the output, and may be killed at any time. The
supervisor, in a session of its own, survives that, and ends the command when either the front or the server goes.
"""

import _signal as signal  # type: ignore[import-not-found]  # `signal` adds enums, which are slow to import
import os
import select
import sys
import time

from . import frames
from .tree import Tree, adopt_orphans

assert sys.platform != "win32"

#: Past this much, the terminal gets only the end of the output, once the command is over.
SCREEN_BYTES = 4 * 1024 * 1024
_SCREEN_TAIL_BYTES = 8192
#: How long a filter such as `> >(tee log)` may go on writing after the shell has exited.
_STRAGGLER_SECONDS = 0.25
_FIRST_PAUSE_SECONDS = 0.0002  # before we look whether those are only slow to exit
_CLEANUP_SECONDS = 30
_UNFINISHED = 125


def main(socket_path: str | None = None) -> None:
    """Without a path, stdin is the socket, there is no terminal to write to, and one command may follow another."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    adopt_orphans()
    try:
        server = _connect(socket_path) if socket_path else 0
    except OSError:
        sys.exit("The agent no longer waits for this terminal. Nothing was run in it.")
    while (code := _run(server, shown=bool(socket_path))) >= 0 and not socket_path:
        pass
    os._exit(_shell_code(code))


def _run(server: int, *, shown: bool) -> int:
    """In the front process. Returns the supervisor's exit code, or minus its signal."""
    screen_out, screen_in = os.pipe()
    front_watch, front_alive = os.pipe()
    if not (supervisor := os.fork()):
        code = _UNFINISHED
        try:
            os.close(screen_out)
            os.close(front_alive)
            os.setsid()
            adopt_orphans()
            code = _shell_code(_supervise_all(server, screen_in, front_watch, shown=shown))
        except BaseException as error:
            if not isinstance(error, EOFError | ConnectionError):
                sys.excepthook(*sys.exc_info())
            os.kill(os.getpid(), signal.SIGKILL)  # so that the front ends what is left, and hangs up
        finally:
            os._exit(code)

    os.close(screen_in)
    os.close(front_watch)
    while data := os.read(screen_out, frames.CHUNK_SIZE):
        frames.write_all(1, data)
    code = os.waitstatus_to_exitcode(os.waitpid(supervisor, 0)[1])
    if code < 0:
        Tree(supervisor).end()
    os.close(screen_out)
    os.close(front_alive)
    return code


def _connect(path: str) -> int:
    import _socket

    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect(path)
    server = connection.detach()
    pairs = b"\0".join(name + b"=" + value for name, value in os.environb.items())
    frames.write_all(server, frames.pack(frames.ENVIRONMENT, pairs))
    return server


def _shell_code(status: int) -> int:
    return status if status >= 0 else 128 - status


class _Outbox:
    """Bytes on their way to a reader. One that is slow, or gone, never keeps us from ending the command."""

    def __init__(self, fd: int) -> None:
        os.set_blocking(fd, False)
        self.fd = fd
        self.pending = b""
        self.gone = False

    def put(self, data: bytes = b"") -> None:
        self.pending += data
        try:
            self.pending = self.pending[os.write(self.fd, self.pending) :]
        except BlockingIOError:
            pass
        except OSError:
            self.pending, self.gone = b"", True

    def finish(self) -> None:
        os.set_blocking(self.fd, True)
        while self.pending:
            self.put()


class _Screen(_Outbox):
    """The editor's terminal, spared from a flood."""

    def __init__(self, fd: int, shown: bool) -> None:
        super().__init__(fd)
        self._shown = shown
        self._room = SCREEN_BYTES
        self._tail = b""

    def show(self, data: bytes) -> None:
        if self._shown and self._room > 0:
            self._room -= len(data)
            self.put(data if self._room > 0 else data + b"\n[Too much output: the end follows when it is over.]\n")
        elif self._shown:
            self._tail = (self._tail + data)[-_SCREEN_TAIL_BYTES:]

    def finish(self) -> None:
        self.put(self._tail)
        super().finish()


def _supervise_all(server: int, screen: int, front: int, *, shown: bool) -> int:
    """One command after another, since a fresh fork is slow to warm up. Returns the last one's status."""
    while True:
        spec = frames.read_spec(server)
        signals = _catch_signals()
        status, has_survivors = _supervise(spec, _Outbox(server), _Screen(screen, shown), front, signals)
        _release_signals(signals)
        if shown or has_survivors:  # one that could not be ended would count as the next command's
            return status
        os.chdir("/")  # so that the command's folder can be unmounted


def _supervise(spec: frames.Spec, server: _Outbox, screen: _Screen, front: int, signals: int) -> tuple[int, bool]:
    """The command's status, and whether any of its processes still lives."""
    argv, cwd, env, banner, is_background, cleanup = spec
    try:
        pid, output = _spawn(argv, cwd, env)
    except (OSError, ValueError) as error:
        server.put(frames.pack(frames.FAILED, str(error).encode(errors="replace")))
        server.finish()
        return _UNFINISHED, False
    server.put(frames.pack(frames.STARTED, b"%d" % pid))
    screen.show(banner)

    tree = Tree(pid)
    relay = _Relay(output, server, screen)
    try:
        cause = _watch(tree, relay, [server.fd, front], signals, is_background)
    finally:
        ended = tree.end()
        if cleanup:
            _clean_up(cleanup, env)
    relay.drain()
    os.close(output)
    status = -signal.SIGKILL if tree.status is None else tree.status
    server.put(frames.pack(frames.ENDED, b"%d %d %d" % (status, ended if cause is None else 0, cause == front)))
    server.finish()
    screen.finish()
    return status, tree.reap()


def _clean_up(argv: list[str], env: dict[str, str]) -> None:
    """A container is no descendant of ours, so ending the tree does not end it."""
    import contextlib
    import subprocess

    quiet = subprocess.DEVNULL
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(argv, env=env, stdin=quiet, stdout=quiet, stderr=quiet, timeout=_CLEANUP_SECONDS, check=False)


def _catch_signals() -> int:
    """A pipe that becomes readable, with the signal's number, when a child ends or we are asked to."""
    readable, writable = os.pipe()
    os.set_blocking(writable, False)
    signal.set_wakeup_fd(writable, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    return readable


def _release_signals(readable: int) -> None:
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    os.close(signal.set_wakeup_fd(-1))
    os.close(readable)


def _spawn(argv: list[str], cwd: str, env: dict[str, str]) -> tuple[int, int]:
    """In the supervisor's session there is no /dev/tty, so a password prompt fails instead of waiting."""
    os.chdir(cwd)
    output, sink = os.pipe()
    streams = [
        (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
        (os.POSIX_SPAWN_DUP2, sink, 1),
        (os.POSIX_SPAWN_DUP2, sink, 2),
    ]
    ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
    # Not `setsid`, which a Python built for an old C library, such as conda's, refuses here.
    pid = os.posix_spawn(argv[0], argv, env, file_actions=streams, setpgroup=0, setsigdef=ignored_by_python)
    os.close(sink)
    os.set_blocking(output, False)
    return pid, output


class _Relay:
    """Copies the command's output to the server and the screen, no faster than they take it."""

    def __init__(self, output: int, server: _Outbox, screen: _Screen) -> None:
        self._output, self._server, self._screen = output, server, screen
        self.open = True

    def wait(self, others: list[int], timeout: float | None) -> list[int]:
        """Do one step of copying, and return the descriptors that can be read."""
        behind = [box for box in (self._server, self._screen) if box.pending]
        wanted = [*others, self._output] if self.open and not behind else others
        readable = select.select(wanted, [box.fd for box in behind], [], timeout)[0]
        for box in behind:
            box.put()
        if self._output in readable:
            self._copy()
        return readable

    def drain(self) -> None:
        # Bounded, since a process that we may not signal could write for ever. A pipe holds 1 MB at most.
        for _ in range(16):
            self._copy()

    def _copy(self) -> None:
        try:
            data = os.read(self._output, frames.CHUNK_SIZE) if self.open else b""
        except BlockingIOError:
            return
        if data:
            self._server.put(frames.pack(frames.OUTPUT, data))
            self._screen.show(data)
        else:
            self.open = False


def _watch(tree: Tree, relay: _Relay, lifelines: list[int], signals: int, is_background: bool) -> int | None:
    """Relay until the command is over, or return the descriptor that cut it short."""
    deadline, pause = None, _FIRST_PAUSE_SECONDS
    while tree.reap():
        timeout = None
        if tree.status is not None:
            timeout = _STRAGGLER_SECONDS  # an orphan that we could not adopt ends without a signal
            if not is_background:
                deadline = deadline or time.monotonic() + _STRAGGLER_SECONDS
                if (timeout := deadline - time.monotonic()) <= 0:
                    break
                timeout = min(timeout, pause)
        ready = relay.wait([*lifelines, signals], timeout)
        if deadline and not ready:
            tree.look_for_life()
            pause *= 2
        for fd in ready:
            if fd in lifelines or (fd == signals and signal.SIGTERM in os.read(signals, 4096)):
                return fd
    return None
