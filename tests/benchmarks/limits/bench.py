"""What one trial works with: a scratch project, a scripted model, and the real program under the cap."""

import asyncio
import contextlib
import json
import os
import socket
import subprocess
import time
from unittest import mock

from tests.bot.github_stand_in import GitHubStandIn
from tests.support.editor import BARE, Editor
from tests.support.gemini import Model, say
from tests.support.project import Project

MEMORY_KIB = 2_000_000
SECONDS = 120


class Bench(contextlib.AsyncExitStack):
    def __init__(self, waits):
        super().__init__()
        self.model = self.enter_context(contextlib.closing(Model()))
        self.project = Project(self.model.url)
        self.push_async_callback(asyncio.to_thread, self.project.remove)
        self.seconds = SECONDS + waits
        cap = f'ulimit -v {MEMORY_KIB} && exec timeout {self.seconds} "$@"'
        self.project.command = ["sh", "-c", cap, "sh", *self.project.command]
        self.write, self.path = self.project.write, self.project.path
        self.editor = None
        self.slowest = 0.0  # of the program's answers; making the input does not count

    @contextlib.contextmanager
    def timed(self):
        start = time.monotonic()
        try:
            yield
        finally:
            self.slowest = max(self.slowest, time.monotonic() - start)

    # Input.

    def settings(self, **settings):
        self.write("~/.gemini/settings.json", json.dumps(settings))

    def sparse(self, name, size, start=b""):
        os.truncate(path := self.write(name, start), size)
        return path

    def script(self, name, text):
        (path := self.write(name, f"#!/bin/sh\n{text}\n")).chmod(0o755)
        return path

    def files(self, pattern, count, text="saved\n"):
        """Their names. `{}`, in the pattern and the text, is a number that sorts."""
        numbers = [f"{number:05}" for number in range(count)]
        for number in numbers:
            self.write(pattern.replace("{}", number), text.replace("{}", number))
        return [pattern.replace("{}", number) for number in numbers]

    def crowd(self, folder, count):
        """Empty files by the thousand, as hard links, which take no inodes."""
        for first in range(0, count, 1000):
            original = self.write(f"{folder}/{first}/0", "")
            for number in range(1, min(1000, count - first)):
                os.link(original, f"{original.parent}/{number}")

    def site(self, **options):
        """An HTTP server on loopback, whose routes the trial adds."""
        return self.enter_context(GitHubStandIn(**{"token": None} | options))

    def silent_address(self, scheme="http"):
        """On loopback. It takes connections and says nothing, so that a handshake for `https` never ends."""
        listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        return f"{scheme}://127.0.0.1:{listener.getsockname()[1]}"

    def at_home(self):
        """For our own code, when it makes input in this process. Nothing may be awaited inside."""
        return mock.patch.dict(os.environ, self.project.env, clear=True)

    # The program.

    async def open(self, manner=BARE, *flags, mode="yolo"):
        self.editor = await Editor.start(self.project, manner, flags)
        self.push_async_callback(self.editor.close)
        await self.editor.initialize()
        with self.timed():
            await self.editor.new_session()
        await self.editor.set_mode(mode)
        return self.editor

    async def prompt(self, text="Go."):
        """What the user is told, with whatever came since the session opened if this is the first prompt."""
        known = len(self.editor.said) if self.editor and "session/prompt" in self.editor.asked.values() else 0
        editor = self.editor or await self.open()
        with self.timed():
            await editor.prompt(text, timeout=self.seconds)
        return editor.said[known:]

    async def result(self, *calls):
        """What the model is told of the last call."""
        self.model.will(*calls, say("Done."))
        await self.prompt()
        return self.model.result

    async def start(self, *arguments, **options):
        """The program, until the trial ends."""
        process = await self.project.start(*self.project.command, *map(str, arguments), **options)
        self.push_async_callback(_end, process)
        return process

    async def refusal(self, *arguments, stdin=b""):
        """What a command prints as it fails."""
        with self.timed():
            process = await self.start(*arguments, stderr=subprocess.STDOUT)
            said = (await process.communicate(stdin))[0].decode()
        assert 0 < process.returncode < 124, f"Exit code {process.returncode}: {said[-1000:]}"
        assert "Traceback" not in said, said[-1000:]
        return said

    @property
    def asides(self):
        return [request for request in self.model.requests if not request.tools]


async def _end(process):
    if process.returncode is None:
        process.terminate()  # `timeout` passes it on
    await process.communicate()
