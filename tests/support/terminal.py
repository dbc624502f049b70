"""A terminal as Zed runs it: `command` is raw shell text, output is a PTY's, and the byte limit keeps the head."""

import asyncio
import os
import shlex
import signal
import subprocess

from tests.support.project import kill_group


class Terminal:
    def __init__(self, byte_limit):
        self._limit = byte_limit
        self._head = bytearray()
        self._truncated = False
        self._screen, self._device = os.openpty()
        os.set_blocking(self._screen, False)
        self.process = None
        self.released = False

    @classmethod
    async def start(cls, project, request):
        terminal = cls(request.get("outputByteLimit"))
        line = " ".join([request["command"], *map(shlex.quote, request.get("args") or [])])
        terminal.process = await project.start(
            *("/bin/sh", "-c", f"({line}) </dev/null"),
            cwd=request.get("cwd") or project.root,
            env=project.env | {variable["name"]: variable["value"] for variable in request.get("env") or []},
            stdin=subprocess.DEVNULL,
            stdout=terminal._device,
            stderr=terminal._device,
        )
        asyncio.get_running_loop().add_reader(terminal._screen, terminal._take_output)
        return terminal

    @property
    def text(self):
        return self._head.decode(errors="ignore").replace("\r\n", "\n")

    def output(self):
        status = self._exit_status()
        while status and self._take_output():
            pass
        return {"output": self.text, "truncated": self._truncated, "exitStatus": status}

    async def wait(self):
        await self.process.wait()
        return self._exit_status()

    def kill(self):
        kill_group(self.process)

    async def release(self):
        if not self.released:
            self.released = True
            self.kill()
            asyncio.get_running_loop().remove_reader(self._screen)
            self._take_output()
            os.close(self._screen)
            os.close(self._device)
        await self.process.wait()

    def _exit_status(self):
        code = self.process.returncode
        if code is None:
            return None
        return {"exitCode": code, "signal": None} if code >= 0 else {"exitCode": 1, "signal": signal.strsignal(-code)}

    def _take_output(self):
        try:
            data = os.read(self._screen, 65536)
        except BlockingIOError:
            return False
        room = len(data) if self._limit is None else self._limit - len(self._head)
        self._head += data[:room]
        self._truncated |= len(data) > room
        return True
