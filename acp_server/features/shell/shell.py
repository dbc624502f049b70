"""A session's commands: where each one runs, what it inherits, and the jobs that are still going."""

import os
import sys
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from anyio.abc import TaskGroup, TaskStatus

from acp_server.agent.terminal import EditorTerminal
from acp_server.agent.tool import ToolError
from acp_server.base.command_lines import shell_argv
from acp_server.base.environment import command_environment
from acp_server.base.proxy_secrets import proxy_secrets
from acp_server.base.redaction import Redactor
from acp_server.base.terminal_text import inert_label, visible
from acp_server.base.threads import in_thread
from acp_server.base.values import value_type
from acp_server.features.shell.children import ChildRunners
from acp_server.features.shell.command import ShellCommand, ShellOptions
from acp_server.features.shell.output import Output
from acp_server.features.shell.process import Process
from acp_server.features.shell.sandboxing.denials import explain_denials, met_an_overlay
from acp_server.features.shell.sandboxing.hiding import Hiding
from acp_server.features.shell.sandboxing.oversight import Oversight
from acp_server.features.shell.sandboxing.sandbox import Sandbox
from acp_server.features.shell.terminals import Terminals
from acp_server.features.shell.unsaved.overlay import Overlays
from sandbox import Confinement, Wrapped

if TYPE_CHECKING:
    from acp_server.features.shell.drafting.commands import DraftCommands
    from acp_server.workspace.draft.draft import Draft

MAX_RUNNING_JOBS = 32
MAX_VARIABLES_NAMED = 30

Around = Callable[[ShellCommand], AbstractAsyncContextManager[ShellCommand]]


@value_type
class Job:
    """A command that has been started, in the background or not."""

    command: ShellCommand
    process: Process
    confinement: Confinement | None  # without a sandbox, None
    withheld: Collection[str]  # the variables that it did not get


class Shell:
    def __init__(
        self,
        tasks: TaskGroup,
        terminal: EditorTerminal | None,
        env: Mapping[str, str],
        scratch: Path,
        options: Callable[[], ShellOptions],
        sandbox: Sandbox,
        redactor: Redactor | None = None,
        oversight: Oversight | None = None,
    ) -> None:
        """Jobs end when `tasks` is cancelled. Long output is kept in `scratch`, less the secrets of `redactor`."""
        self.oversight = oversight or Oversight(sandbox)
        self._told_of: set[str] = set()  # the withheld variables that the model has heard of
        self.options = options
        self.sandbox = sandbox
        self.overlays = Overlays(sandbox)
        self.hiding = Hiding()
        self.terminals = Terminals(None if sys.platform == "win32" else terminal, tasks)
        self.jobs: dict[int, Job] = {}
        self.drafts: dict[Draft, DraftCommands] = {}
        self._tasks = tasks
        self._children = ChildRunners(tasks)
        self._env = env
        self._scratch, self._redactor = scratch, redactor or Redactor()

    @asynccontextmanager
    async def running(self, command: ShellCommand) -> AsyncIterator[Job]:
        """Start the command. Leaving the block ends it, and everything that it started."""
        backend = await self.sandbox.backend()
        async with AsyncExitStack() as watch, AsyncExitStack() as stack:  # the watch outlasts the processes
            process, inherited = await self._runner(command, stack)
            env = command_environment(inherited, self.options().variables, command.grants.variables) | {
                "PWD": str(command.cwd)
            }
            self._redactor.learn(*map(env.get, command.grants.variables), *proxy_secrets(env))
            line, draft = command.line, command.draft
            if draft:
                line, env = draft.mirror.inward(line) if draft.mirror else line, draft.environment(env)
            ready, confinement = Wrapped(shell_argv(line, env), env), None
            if backend:
                watch.callback(_remove_if_unused, command.new_folders)
                ready, confinement = await self.sandbox.wrap(backend, command, ready.argv, env)
                await watch.enter_async_context(self.oversight.of(backend, command, confinement))
            cwd, banner = str(command.start_folder), _banner(command)
            await process.start((ready.argv, cwd, ready.env, banner, command.is_background, ready.cleanup_argv))
            yield Job(command, process, confinement, inherited.keys() - env.keys() - {""})

    async def start_job(self, command: ShellCommand, around: Around = nullcontext) -> Job:
        """`around` is given the command, lasts as long as the job, and yields the command to run."""
        if sum(not job.process.ending for job in self.jobs.values()) >= MAX_RUNNING_JOBS:
            raise ToolError(f"{MAX_RUNNING_JOBS} background jobs are running. End one with stop_background_process.")
        job: Job = await self._tasks.start(self._run_job, around(command))
        return job

    def in_draft(self, draft: "Draft") -> "DraftCommands":
        from acp_server.features.shell.drafting.commands import DraftCommands

        if draft not in self.drafts:
            self.drafts[draft] = DraftCommands(draft, self.sandbox, self._env)
            draft.closers.append(partial(self._leave, draft))
        return self.drafts[draft]

    async def _leave(self, draft: "Draft") -> None:
        await self.drafts.pop(draft).close((job.command, job.process) for job in self.jobs.values())

    async def explain(self, job: Job) -> list[str]:
        """What the model should know of the sandbox and the environment, given the output so far."""
        output, ending, notes = job.process.output.text(), job.process.ending, []
        failed = bool(ending and not ending.succeeded)
        if job.command.draft:
            notes = job.command.draft.explain(output)
        if not notes and job.confinement and (backend := await self.sandbox.backend()):
            notes = await in_thread(explain_denials, job.command, job.confinement, backend.name, output, failed)
            if met_an_overlay(notes):
                self.overlays.obstructed.add(job.command.line)
        # The agent's own key is withheld from everyone, and is no news.
        new = {name for name in job.withheld if name not in self._told_of and not name.startswith("GEMINI_")}
        if names := new | {name for name in job.withheld if name in job.command.line or (failed and name in output)}:
            self._told_of |= names
            notes.append(_explain_withheld(names))
        return notes

    async def _run_job(self, around: AbstractAsyncContextManager[ShellCommand], task_status: TaskStatus[Job]) -> None:
        async with around as command, self.running(command) as job:
            self.jobs[job.process.pid] = job
            task_status.started(job)
            await job.process.follow()

    async def _runner(self, command: ShellCommand, stack: AsyncExitStack) -> tuple[Process, dict[str, str]]:
        """One that waits for its command, and the user's environment where it runs."""
        rename = command.draft.mirror.outward if command.draft and command.draft.mirror else str
        output = Output(self._scratch / f"command-{os.urandom(4).hex()}.log", self._redactor.hide_known, rename)
        if opened := await self.terminals.open(inert_label(command.line), command.start_folder):
            terminal, stream = opened
            stack.callback(self.terminals.finish, terminal)
            process = Process(await stack.enter_async_context(stream), output, terminal)
            return process, {**self._env, **await process.terminal_environment()}
        env = command_environment(self._env, self.options().variables)
        return await stack.enter_async_context(self._children.take(env, output)), dict(self._env)


def _remove_if_unused(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _banner(command: ShellCommand) -> bytes:
    """The terminal's first line gives the command exactly, where its heading cannot."""
    return b"" if inert_label(command.line) == f"# {command.line}" else f"$ {visible(command.line)}\n".encode()


def _explain_withheld(names: Collection[str]) -> str:
    """A sentence for the model."""
    listed = ", ".join(sorted(names)[:MAX_VARIABLES_NAMED]) + (" and more" if len(names) > MAX_VARIABLES_NAMED else "")
    return (
        f"The user has these variables set, but they are withheld from commands as secrets: {listed}. "
        "If the task needs one, name it in additional_permissions.env, which needs approval."
    )
