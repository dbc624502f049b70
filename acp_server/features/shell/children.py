"""Runners (`base/runner`) as children of the server. One is kept for the next command: Python starts slowly."""

import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import anyio
from anyio.abc import ByteStream, TaskGroup, TaskStatus

from acp_server.agent.tool import ToolError
from acp_server.features.shell.launch import child_runner
from acp_server.features.shell.output import Output
from acp_server.features.shell.process import Process

#: On Windows a runner ends its command's processes by exiting.
_REUSABLE = sys.platform != "win32"


@dataclass
class _Runner:
    stream: ByteStream
    retired: anyio.Event = field(default_factory=anyio.Event)


class ChildRunners:
    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._idle: _Runner | None = None

    @asynccontextmanager
    async def take(self, env: Mapping[str, str], output: Output) -> AsyncIterator[Process]:
        """Leaving the block before the command is over closes the stream, which ends it."""
        idle, self._idle = self._idle, None
        runner = idle or await self._start(env)
        process = Process(runner.stream, output, None)
        try:
            yield process
        finally:
            if _REUSABLE and self._idle is None and process.left_runner_ready:
                self._idle = runner
            else:
                runner.retired.set()
                await anyio.aclose_forcefully(runner.stream)

    async def _start(self, env: Mapping[str, str]) -> _Runner:
        try:
            runner: _Runner = await self._tasks.start(self._keep, env)
        except (OSError, ValueError) as error:
            raise ToolError(f"The command could not be started: {error}") from None
        return runner

    async def _keep(self, env: Mapping[str, str], task_status: TaskStatus[_Runner]) -> None:
        async with child_runner(env) as (child, stream):
            runner = _Runner(stream)
            task_status.started(runner)
            await child.wait()
            if runner is self._idle:
                self._idle = None
            else:
                await runner.retired.wait()  # its last words may still be in the stream
