"""Runners that are children of the server. The next one starts ahead of its command, since Python is slow to start."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import anyio
from anyio.abc import ByteStream, TaskGroup

from acp_server.tools.shell.launch import child_runner
from acp_server.tools.tool import ToolError


@dataclass
class _Runner:
    ready: anyio.Event = field(default_factory=anyio.Event)
    returned: anyio.Event = field(default_factory=anyio.Event)
    line: ByteStream | None = None  # None again once it has exited
    fault: str = "its runner exited at once"


class ChildRunners:
    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._spare: _Runner | None = None

    @asynccontextmanager
    async def take(self, env: Mapping[str, str]) -> AsyncIterator[ByteStream]:
        """Leaving the block closes the line, which ends the runner."""
        while True:
            if self._spare is None or (self._spare.ready.is_set() and self._spare.line is None):
                self._spare = self._start(env)
            runner = self._spare
            await runner.ready.wait()
            if runner is self._spare:  # or another command was first
                break
        if runner.line is None:
            raise ToolError(f"The command could not be started: {runner.fault}")
        self._spare = None
        try:
            async with runner.line as line:
                yield line
        finally:
            runner.returned.set()

    def replenish(self, env: Mapping[str, str]) -> None:
        self._spare = self._spare or self._start(env)

    def _start(self, env: Mapping[str, str]) -> _Runner:
        runner = _Runner()
        self._tasks.start_soon(self._keep, runner, env)
        return runner

    async def _keep(self, runner: _Runner, env: Mapping[str, str]) -> None:
        try:
            async with child_runner(env) as (process, line):
                runner.line = line
                runner.ready.set()
                await process.wait()
                if runner is not self._spare:
                    await runner.returned.wait()  # its last words may still be on the line
        except (OSError, ValueError) as error:
            runner.fault = str(error)
        finally:
            runner.line = None
            runner.ready.set()
