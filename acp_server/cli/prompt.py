"""`acp-server -p`: the process round a headless run, with its stdio and its signals."""

import argparse
import asyncio
import io
import os
import signal
import sys
import threading
from collections.abc import Callable
from pathlib import Path

import anyio

from acp_server.app.host import LocalHost
from acp_server.cli.arguments import session_options
from acp_server.cli.script_run import ScriptRun
from acp_server.headless.failures import InputError, failure_of
from acp_server.headless.printers import PRINTERS, Outcome
from acp_server.headless.streams import Streams

CLOSING_SECONDS = 5
_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def run(arguments: argparse.Namespace) -> int:
    return anyio.run(_run, arguments)


def refuse(message: str, output_format: str) -> int:
    """Report a command line that makes no sense."""
    streams, failure = _streams(), failure_of(InputError(message))
    streams.tell(message)
    PRINTERS[output_format](streams).end(Outcome(failure=failure))
    return failure.exit_code


def heeded_signals() -> list[signal.Signals]:
    """Those that end a run. Under `nohup`, a hang-up does not."""
    return [it for it in _SIGNALS if it.name != "SIGHUP" or signal.getsignal(it) is not signal.SIG_IGN]


async def _run(arguments: argparse.Namespace) -> int:
    stdin = sys.stdin.fileno() if sys.stdin and not sys.stdin.isatty() else None
    scope = anyio.CancelScope()
    streams = _streams(scope.cancel)
    script = ScriptRun(arguments, LocalHost(session_options(arguments)), streams, stdin, scope)
    loop = asyncio.get_running_loop()

    def interrupt(number: int, frame: object) -> None:
        """A plain handler, so that it also runs while the loop is stuck writing to a full pipe."""
        if not loop.is_closed():
            loop.call_soon_threadsafe(script.interrupt, 128 + number)
        last_resort = threading.Timer(CLOSING_SECONDS, os._exit, [128 + number])
        last_resort.daemon = True
        last_resort.start()

    for number in heeded_signals():
        signal.signal(number, interrupt)
    code = await script.exit_code(Path.cwd())
    if streams.fault:  # it has been dealt with, so what is still buffered must not raise it again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return code


def _streams(on_fault: Callable[[], None] = lambda: None) -> Streams:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    return Streams(sys.stdout or io.StringIO(), sys.stderr or io.StringIO(), on_fault)
