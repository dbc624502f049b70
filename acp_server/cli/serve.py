"""`acp-server --acp`: serve one editor until it goes."""

import argparse
import logging
import os
import signal
import sys
import threading
from typing import NoReturn

import anyio

from acp_server import NAME, VERSION
from acp_server.acp.methods import Methods
from acp_server.acp.negotiation import EitherVersion
from acp_server.app.host import LocalHost
from acp_server.cli.arguments import session_options
from acp_server.rpc.connection import Connection
from acp_server.rpc.stdio import Stdio

_CLOSING_SECONDS = 1.2
_FLUSH_SECONDS = 0.3

log = logging.getLogger(__name__)


def serve(arguments: argparse.Namespace) -> NoReturn:
    stdio = Stdio()
    host = LocalHost(session_options(arguments))
    log.info("%s %s started", NAME, VERSION)
    anyio.run(_serve, stdio, host, arguments.experimental_acp_v2)
    _exit(stdio)


async def _serve(stdio: Stdio, host: LocalHost, offer_v2: bool) -> None:
    connection = Connection(stdio.send)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_close_on_signal, connection)
        methods = (EitherVersion if offer_v2 else Methods)(connection, host, tasks)
        await connection.serve(stdio.receive(), methods.handlers())
        threading.Timer(_CLOSING_SECONDS, _exit, [stdio]).start()
        tasks.cancel_scope.cancel()


async def _close_on_signal(connection: Connection) -> None:
    if sys.platform == "win32":
        return
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as signals:
        async for _ in signals:
            connection.close()


def _exit(stdio: Stdio) -> NoReturn:
    """Without waiting for threads: one may be deep in an import, or on a file system that hangs."""
    stdio.flush(_FLUSH_SECONDS)
    os._exit(0)
