"""A session's commands: where each one runs, what it inherits, and the jobs that are still going."""

import base64
import logging
import os
import shutil
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio.abc import ByteStream, TaskGroup, TaskStatus

from acp_server.tools.shell.environment import command_environment
from acp_server.tools.shell.launch import child_runner, terminal_runner
from acp_server.tools.shell.options import ShellOptions
from acp_server.tools.shell.output import Output
from acp_server.tools.shell.ports import EditorTerminal, TerminalError, TerminalExit
from acp_server.tools.shell.process import Process
from acp_server.tools.shell.text import inert_label, visible
from acp_server.tools.tool import ToolError

MAX_RUNNING_JOBS = 32
#: After this many terminals in a row fail to reach us, the editor's are taken to be on another machine.
_TERMINAL_ATTEMPTS = 2
#: An editor forgets a released terminal, so it is kept until the card's last update, which names it, has gone out.
_TERMINAL_LINGER_SECONDS = 1.0
_POWERSHELL = ("powershell.exe", "-NoProfile", "-NonInteractive", "-OutputFormat", "Text")
_POWERSHELL_PRELUDE = "$ProgressPreference='SilentlyContinue'; [Console]::OutputEncoding=[Text.UTF8Encoding]::new(); "

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Command:
    line: str
    cwd: Path
    is_background: bool = False


@dataclass(frozen=True)
class Job:
    command: Command
    process: Process


class Shell:
    def __init__(
        self,
        tasks: TaskGroup,
        terminal: EditorTerminal | None,
        env: Mapping[str, str],
        scratch: Path,
        options: Callable[[], ShellOptions],
    ) -> None:
        """Jobs end when `tasks` is cancelled. Long output is kept in `scratch`."""
        self.options = options
        self.jobs: dict[int, Job] = {}
        self._tasks = tasks
        self._terminal = None if sys.platform == "win32" else terminal
        self._terminal_misses = 0
        self._env = env
        self._scratch = scratch

    @asynccontextmanager
    async def running(self, command: Command) -> AsyncIterator[Process]:
        """Start the command. Leaving the block ends it, and everything that it started."""
        output = Output(self._scratch / f"command-{os.urandom(4).hex()}.log")
        async with AsyncExitStack() as stack:
            if opened := await self._open_terminal(command):
                terminal, line = opened
                stack.callback(self._tasks.start_soon, self._release_soon, terminal)
                process = Process(await stack.enter_async_context(line), output, terminal)
                env = command_environment({**self._env, **await process.terminal_environment()}, self.options())
            else:
                env = command_environment(self._env, self.options())
                try:
                    process = Process(await stack.enter_async_context(child_runner(env)), output, None)
                except (OSError, ValueError) as error:
                    raise ToolError(f"The command could not be started: {error}") from None
            env["PWD"] = str(command.cwd)
            await process.start(
                (self._argv(command, env), str(command.cwd), env, _banner(command), command.is_background)
            )
            yield process

    async def start_job(self, command: Command) -> Process:
        if sum(not job.process.ending for job in self.jobs.values()) >= MAX_RUNNING_JOBS:
            raise ToolError(f"{MAX_RUNNING_JOBS} background jobs are running. End one with stop_background_process.")
        process: Process = await self._tasks.start(self._run_job, command)
        return process

    def _argv(self, command: Command, env: Mapping[str, str]) -> list[str]:
        """What the runner executes, in a terminal or not. Anything that confines commands wraps this."""
        if sys.platform == "win32":
            # Encoded, since PowerShell and the C runtime disagree about quotes on a command line.
            encoded = base64.b64encode((_POWERSHELL_PRELUDE + command.line).encode("utf-16-le")).decode()
            return [*_POWERSHELL, "-EncodedCommand", encoded]
        # A relative entry in PATH would let a project supply the shell.
        folders = os.pathsep.join(filter(os.path.isabs, [*os.get_exec_path(env), *os.defpath.split(os.pathsep)]))
        return [shutil.which("bash", path=folders) or "/bin/sh", "-c", "--", command.line]

    async def _run_job(self, command: Command, task_status: TaskStatus[Process]) -> None:
        async with self.running(command) as process:
            self.jobs[process.pid] = Job(command, process)
            task_status.started(process)
            await process.follow()

    async def _open_terminal(self, command: Command) -> tuple[str, ByteStream] | None:
        if self._terminal is None or self._terminal_misses >= _TERMINAL_ATTEMPTS:
            return None
        try:
            outcome = await terminal_runner(self._terminal, inert_label(command.line), command.cwd)
        except (TerminalError, OSError) as error:
            logger.warning("Running a command directly, since no terminal could be started: %s", error)
            return None
        match outcome:
            case tuple():
                self._terminal_misses = 0
                return outcome
            case TerminalExit(signal=str()):
                raise ToolError("The user stopped the terminal before the command began. Nothing was run.")
            case _:
                self._terminal_misses += 1
                logger.warning("Running a command directly, since the editor's terminal did not connect: %s", outcome)
                return None

    async def _release_soon(self, terminal: str) -> None:
        assert self._terminal
        try:
            with anyio.move_on_after(_TERMINAL_LINGER_SECONDS), suppress(TerminalError):
                await self._terminal.wait(terminal)
            await anyio.sleep(_TERMINAL_LINGER_SECONDS)
        finally:
            self._terminal.release(terminal)


def _banner(command: Command) -> bytes:
    """The terminal's first line gives the command exactly, where its heading cannot."""
    return b"" if inert_label(command.line) == f"# {command.line}" else f"$ {visible(command.line)}\n".encode()
