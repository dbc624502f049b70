"""`acp-server a2a`: serve the current folder to other agents."""

import argparse
import os
import re
import secrets
import signal
import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import anyio

from acp_server.app.host import LocalHost
from acp_server.base.network import is_loopback_host
from acp_server.base.private_files import write_atomically
from acp_server.cli.arguments import add_configuration_flags, session_options
from acp_server.config.files import ConfigError, read_text
from acp_server.config.paths import state_dir
from acp_server.policy.modes import Mode
from acp_server.rpc.a2a import missing_extra

if TYPE_CHECKING:
    from acp_server.a2a.guard import Access

TOKEN_VARIABLE = "ACP_SERVER_A2A_TOKEN"
DEFAULT_PORT = 41242
MIN_TOKEN_LENGTH = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(serves="a2a")
    parser.epilog = f"The token is {TOKEN_VARIABLE}, or else is made once and kept in a private file."
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    add("--port", type=int, default=DEFAULT_PORT, help="0 for any that is free (default: %(default)s)")
    add("--url", help="where clients reach the server, if not at that address")
    add("--no-token", action="store_true", help="let any program on this machine in")
    add("-m", "--model", help="a model's id, or pro, flash or flash-lite")
    add(
        "--approval-mode",
        type=Mode,
        choices=list(Mode),
        metavar="MODE",
        help="default, auto_edit, sandboxed, draft, yolo or plan",
    )
    add_configuration_flags(parser)
    add("-d", "--debug", action="store_true", help="log more")


def run(arguments: argparse.Namespace) -> int:
    if missing := missing_extra():
        raise ConfigError(f"There can be no A2A server, since {missing}.")
    from acp_server.a2a.guard import Access

    if arguments.no_token and (arguments.url or not is_loopback_host(arguments.host)):
        raise ConfigError("`--no-token` is only for loopback. Leave it out, or leave out `--host` and `--url`.")
    if arguments.url and not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", arguments.url):
        raise ConfigError("`--url` must be a whole address, such as https://agent.example.com/.")
    if arguments.host in ("", "0.0.0.0", "::") and not arguments.url:
        raise ConfigError("To listen on every address, give `--url` too: the card must say where clients connect.")
    token, source = (None, "none is needed") if arguments.no_token else _token()
    host = LocalHost(session_options(arguments))
    host.redactor.learn(token)
    with _listen(arguments.host, arguments.port) as listener:
        name = f"[{arguments.host}]" if ":" in arguments.host else arguments.host
        access = Access(arguments.url or f"http://{name}:{listener.getsockname()[1]}/", token)
        if not is_loopback_host(arguments.host):
            print("Other machines can reach this, and it has no TLS. Put it behind a proxy.", file=sys.stderr)
        anyio.run(_serve, host, listener, access, source)
    return 0


async def _serve(host: LocalHost, listener: socket.socket, access: "Access", token_source: str) -> None:
    from acp_server.a2a.server import serving

    root = Path.cwd()
    async with serving(host, root, listener, access, host.redactor.hide_known):
        print(f"Serving {root} at {access.url}\nToken: {token_source}", flush=True)
        if sys.platform == "win32":  # where Ctrl+C interrupts the loop itself
            await anyio.sleep_forever()
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            await anext(signals)


def _token() -> tuple[str, str]:
    """And where it is from. The variable is removed, or a command could use it to approve its own calls."""
    token, source = os.environ.pop(TOKEN_VARIABLE, "").strip(), TOKEN_VARIABLE
    if not token:
        path = state_dir() / "a2a" / "token"
        token, source = (read_text(path) or "").strip(), str(path)
        if not token:
            token = secrets.token_urlsafe(32)
            try:
                write_atomically(path, f"{token}\n".encode(), private=True)
            except OSError as error:
                raise ConfigError(f"{path} cannot be written: {error.strerror}. Set {TOKEN_VARIABLE}.") from None
    if len(token) < MIN_TOKEN_LENGTH or not re.fullmatch("[!-~]+", token):
        raise ConfigError(f"{source}: a token needs at least {MIN_TOKEN_LENGTH} ASCII characters, and no space.")
    return token, f"in {source}"


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise ConfigError(f"Cannot listen on {host}, port {port}: {error}. Change `--host` or `--port`.") from None
