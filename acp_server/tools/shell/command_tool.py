"""The `run_shell_command` tool."""

import os
import sys
from collections.abc import Collection, Sequence
from pathlib import Path

import anyio

from acp_server.conversations.display import Block, Kind, Markdown, Terminal, Verbatim
from acp_server.tools.shell.output import Output
from acp_server.tools.shell.process import Process
from acp_server.tools.shell.shell import Command, Shell
from acp_server.tools.shell.text import one_line, visible
from acp_server.tools.tool import Invocation, Params, Result, Show, Tool, ToolError, define
from acp_server.workspace.view import View

#: Linux takes 128 kB in one argument. Windows takes 32,767 characters in all, and encoding nearly triples them.
MAX_COMMAND_BYTES = 12_000 if sys.platform == "win32" else 128_000
_LIVE_INTERVAL_SECONDS = 0.15
_LIVE_LINES = 40
#: A job that fails at once is reported as failed, not as started.
_JOB_SETTLE_SECONDS = 0.25
_UNSAVED_NAMED = 20
_LANGUAGE = "powershell" if sys.platform == "win32" else "bash"


class CommandParams(Params):
    command: str
    description: str = ""
    """What it is for, in a few words, for the user."""
    dir_path: str = ""
    """Where to run it. Default: the workspace root."""
    is_background: bool = False
    """Return at once and leave it running."""


class RunCommand(Invocation):
    def __init__(self, shell: Shell, params: CommandParams, view: View) -> None:
        _check_line(params.command)
        self._shell = shell
        self._workspace = view.workspace
        self._description = params.description
        self._command = Command(params.command, view.workspace.resolve(params.dir_path or "."), params.is_background)

    @property
    def title(self) -> str:
        return one_line(self._command.line)

    @property
    def paths(self) -> Sequence[Path]:
        return [self._command.cwd]

    async def prepare(self) -> Sequence[Block]:
        command = self._command
        folder = self._workspace.display(command.cwd)
        if not os.path.isdir(command.cwd):
            raise ToolError(f"dir_path {folder} is not a folder. Name one that exists, or leave it out.")
        remarks = [
            one_line(self._description),
            f"In {one_line(folder)}" if command.cwd != self._workspace.root else "",
            "Keeps running in the background" if command.is_background else "",
        ]
        comments = "".join(f"# {remark}\n" for remark in remarks if remark)
        return [Verbatim(comments + visible(command.line), _LANGUAGE)]

    async def run(self, show: Show) -> Result:
        async with self._workspace.command(self._command.line, self._command.cwd) as unsaved:
            process = await (self._start_job(show) if self._command.is_background else self._run_to_the_end(show))
        output, ending = process.output.text(), process.ending
        status = str(ending or f"Running in the background, with pid {process.pid}.")
        lines = [f"Output:\n{output}" if output else "No output.", status]
        if ending and ending.leftovers:
            lines.append("Processes that it left running were ended. Use is_background to keep one alive.")
        if unsaved:
            lines.append(self._unsaved_notice(unsaved))

        blocks: list[Block] = []
        if process.terminal is not None:
            blocks.append(Terminal(process.terminal, output))
        elif output:
            blocks.append(Verbatim(output))
        if not (blocks and ending and ending.succeeded):
            blocks.append(Markdown(status))
        return Result("\n".join(lines), blocks, failed=bool(ending and not ending.succeeded))

    async def _run_to_the_end(self, show: Show) -> Process:
        async with self._shell.running(self._command) as process, anyio.create_task_group() as display:
            if process.terminal is None:
                display.start_soon(_stream, process.output, show)
            else:
                show([Terminal(process.terminal)])
            await process.follow(self._shell.options().inactivity_timeout)
            display.cancel_scope.cancel()
        return process

    async def _start_job(self, show: Show) -> Process:
        process = await self._shell.start_job(self._command)
        if process.terminal is not None:
            show([Terminal(process.terminal)])
        try:
            await process.wait(_JOB_SETTLE_SECONDS)
        except anyio.get_cancelled_exc_class():
            # The model will never hear of this job.
            with anyio.CancelScope(shield=True):
                await process.stop("Cancelled as it started.")
            raise
        return process

    def _unsaved_notice(self, unsaved: Collection[Path]) -> str:
        names = sorted(map(self._workspace.display, unsaved))
        more = f" and {len(names) - _UNSAVED_NAMED} more" if len(names) > _UNSAVED_NAMED else ""
        listed = ", ".join(names[:_UNSAVED_NAMED]) + more
        return f"The command saw these files as saved on disk, without their unsaved changes in the editor: {listed}"


def command_tool(shell: Shell) -> Tool:
    return define(
        "run_shell_command",
        Kind.EXECUTE,
        CommandParams,
        lambda params, view: RunCommand(shell, params, view),
        aliases=("ShellTool",),
    )


def _check_line(line: str) -> None:
    if not line.strip():
        raise ToolError("command is empty. Give the command line to run.")
    try:
        encoded = line.encode()
    except UnicodeEncodeError:
        raise ToolError("command is not valid Unicode. Write raw bytes as escapes, as in printf '\\xff'.") from None
    if b"\0" in encoded:
        raise ToolError("command holds a NUL character. Write it as an escape, as in printf '\\0'.")
    if len(encoded) > MAX_COMMAND_BYTES:
        raise ToolError(
            f"command is {len(encoded):,} bytes long, and the limit is {MAX_COMMAND_BYTES:,}. "
            "Put it in a script with write_file, and run that."
        )


async def _stream(output: Output, show: Show) -> None:
    shown = 0
    while True:
        await anyio.sleep(_LIVE_INTERVAL_SECONDS)
        if output.size != shown:
            shown = output.size
            show([Verbatim(output.last_lines(_LIVE_LINES))])
