"""A session's commands: where each one runs, what it inherits, and the jobs that are still going."""

import base64
import os
import shutil
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from anyio.abc import TaskGroup, TaskStatus

from acp_server.tools.shell.children import ChildRunners
from acp_server.tools.shell.command import Command
from acp_server.tools.shell.environment import command_environment
from acp_server.tools.shell.options import ShellOptions
from acp_server.tools.shell.output import Output
from acp_server.tools.shell.overlay import Overlays
from acp_server.tools.shell.ports import EditorTerminal
from acp_server.tools.shell.process import Process
from acp_server.tools.shell.sandboxing import Sandbox
from acp_server.tools.shell.settings_guard import guarding_settings
from acp_server.tools.shell.terminals import Terminals
from acp_server.tools.shell.text import inert_label, visible
from acp_server.tools.tool import ToolError
from acp_server.values import value_type
from sandbox import Wrapped

MAX_RUNNING_JOBS = 32
_POWERSHELL = ("powershell.exe", "-NoProfile", "-NonInteractive", "-OutputFormat", "Text")
_POWERSHELL_PRELUDE = "$ProgressPreference='SilentlyContinue'; [Console]::OutputEncoding=[Text.UTF8Encoding]::new(); "


@value_type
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
        sandbox: Sandbox,
        hide: Callable[[str], str] = str,
    ) -> None:
        """Jobs end when `tasks` is cancelled. Long output is kept in `scratch`, less what `hide` takes out."""
        self.options = options
        self.sandbox = sandbox
        self.overlays = Overlays(sandbox)
        self.terminals = Terminals(None if sys.platform == "win32" else terminal, tasks)
        self.jobs: dict[int, Job] = {}
        self._tasks = tasks
        self._children = ChildRunners(tasks)
        self._env = env
        self._scratch, self._hide = scratch, hide

    @asynccontextmanager
    async def running(self, command: Command) -> AsyncIterator[Process]:
        """Start the command. Leaving the block ends it, and everything that it started."""
        backend = await self.sandbox.backend()
        async with AsyncExitStack() as stack:
            stand_ins = list(command.stand_ins)
            if backend and backend.can_overlay:
                stand_ins += await stack.enter_async_context(guarding_settings(self.sandbox.roots()))
            process, env = await self._runner(command, stack)
            argv, with_folder = shell_argv(command, env), env | {"PWD": str(command.cwd)}
            ready = (
                await self.sandbox.wrap(backend, command, argv, with_folder) if backend else Wrapped(argv, with_folder)
            )
            cwd, banner = str(command.cwd), _banner(command)
            await process.start(
                (ready.argv, cwd, ready.env, banner, command.is_background, ready.cleanup_argv, stand_ins)
            )
            yield process

    async def start_job(self, command: Command) -> Process:
        if sum(not job.process.ending for job in self.jobs.values()) >= MAX_RUNNING_JOBS:
            raise ToolError(f"{MAX_RUNNING_JOBS} background jobs are running. End one with stop_background_process.")
        process: Process = await self._tasks.start(self._run_job, command)
        return process

    async def _run_job(self, command: Command, task_status: TaskStatus[Process]) -> None:
        async with self.running(command) as process:
            self.jobs[process.pid] = Job(command, process)
            task_status.started(process)
            await process.follow()

    async def _runner(self, command: Command, stack: AsyncExitStack) -> tuple[Process, dict[str, str]]:
        """One that waits for its command, and the environment that the command gets there."""
        output = Output(self._scratch / f"command-{os.urandom(4).hex()}.log", self._hide)
        if opened := await self.terminals.open(inert_label(command.line), command.cwd):
            terminal, line = opened
            stack.callback(self.terminals.finish, terminal)
            process = Process(await stack.enter_async_context(line), output, terminal)
            return process, command_environment({**self._env, **await process.terminal_environment()}, self.options())
        env = command_environment(self._env, self.options())
        return await stack.enter_async_context(self._children.take(env, output)), env


def shell_argv(command: Command, env: Mapping[str, str]) -> list[str]:
    if sys.platform == "win32":
        # Encoded, since PowerShell and the C runtime disagree about quotes on a command line.
        encoded = base64.b64encode((_POWERSHELL_PRELUDE + command.line).encode("utf-16-le")).decode()
        return [*_POWERSHELL, "-EncodedCommand", encoded]
    # A relative entry in PATH would let a project supply the shell.
    folders = os.pathsep.join(filter(os.path.isabs, [*os.get_exec_path(env), *os.defpath.split(os.pathsep)]))
    return [shutil.which("bash", path=folders) or "/bin/sh", "-c", "--", command.line]


def _banner(command: Command) -> bytes:
    """The terminal's first line gives the command exactly, where its heading cannot."""
    return b"" if inert_label(command.line) == f"# {command.line}" else f"$ {visible(command.line)}\n".encode()
