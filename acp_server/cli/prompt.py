"""`acp-server -p`: one prompt in the current folder."""

import argparse
from pathlib import Path

import anyio

from acp_server.cli.host import LocalHost
from acp_server.headless.run import run_prompt


def run(arguments: argparse.Namespace) -> int:
    return anyio.run(run_prompt, LocalHost(arguments), Path.cwd(), arguments.prompt)
