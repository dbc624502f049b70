"""Two more ways to run a subcommand: in this process, which is quick, and on a terminal, as a person does."""

import argparse
import asyncio
import importlib
import io
import os
import pty
import subprocess
import sys

import pytest

from acp_server.config.files import ConfigError
from tests.support.project import kill_group
from tests.support.waiting import PATIENCE, until


@pytest.fixture
def cli(env, capsys, monkeypatch):
    def cli(name, *args, stdin=b""):
        command, parser = importlib.import_module(f"acp_server.cli.{name}"), argparse.ArgumentParser()
        command.add_arguments(parser)
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        try:
            code = command.run(parser.parse_args(args))
        except ConfigError as error:
            print(error, file=sys.stderr)
            code = 1
        return subprocess.CompletedProcess(args, code, *capsys.readouterr())

    return cli


class Terminal:
    def __init__(self, process, device):
        self.process = process
        self._device = device
        self._shown = b""

    @property
    def text(self):
        try:
            while chunk := os.read(self._device, 4096):
                self._shown += chunk
        except OSError:  # nothing more yet, or the other end has closed
            pass
        return self._shown.decode(errors="replace")

    async def answer(self, question, text):
        await until(lambda: question in self.text.rpartition("\n")[2])
        asked = len(self._shown)
        os.write(self._device, f"{text}\n".encode())
        await until(lambda: self.text and len(self._shown) > asked)

    async def exit_code(self):
        await until(lambda: self.text and self.process.returncode is not None)
        return self.process.returncode


@pytest.fixture
async def on_a_terminal(project):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    started = []

    async def start(*args):
        started.append(await project.start(*project.command, *args, stdin=theirs, stdout=theirs, stderr=theirs))
        return Terminal(started[-1], ours)

    yield start
    for process in started:
        kill_group(process)
        await asyncio.wait_for(process.wait(), PATIENCE)
    os.close(ours)
    os.close(theirs)
