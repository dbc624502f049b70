"""`acp-server lsp`: a language server that shares the editor's unsaved text with the agent."""

import argparse
import os
import sys

import anyio

from acp_server import VERSION


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "An editor starts this. `acp-server setup EDITOR` prints the settings for it."
    parser.add_argument("--stdio", action="store_true", help="speak over stdin and stdout, as it always does")


def run(arguments: argparse.Namespace) -> int:
    from ide_companion.bridge.main import serve

    # Python aborts at exit if a thread is still reading `sys.stdin` itself.
    stdin = os.fdopen(os.dup(sys.stdin.fileno()), "rb")
    anyio.run(serve, stdin, sys.stdout.buffer, os.environ, VERSION)
    return 0
