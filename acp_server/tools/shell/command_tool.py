"""The `run_shell_command` tool."""

import os
import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import anyio
import anyio.to_thread
from pydantic import Field

from acp_server.conversations.display import Block, Kind, Markdown, Terminal, Verbatim
from acp_server.tools.shell.command import Command
from acp_server.tools.shell.confinement import Grants, real_paths
from acp_server.tools.shell.denials import explain_denials
from acp_server.tools.shell.output import Output
from acp_server.tools.shell.overlay import Overlay, Rewrite
from acp_server.tools.shell.process import Process
from acp_server.tools.shell.settings_guard import holds_settings
from acp_server.tools.shell.shell import Shell
from acp_server.tools.shell.text import one_line, visible
from acp_server.tools.shell.version_control import runs_version_control
from acp_server.tools.tool import Invocation, Params, Result, Show, Tool, ToolError, define
from acp_server.workspace.view import View

#: Linux takes 128 kB in one argument. Windows takes 32,767 characters in all, and encoding nearly triples them.
MAX_COMMAND_BYTES = 128_000
if sys.platform == "win32":
    MAX_COMMAND_BYTES = 12_000
_LIVE_INTERVAL_SECONDS = 0.15
_LIVE_LINES = 40
#: A job that fails at once is reported as failed, not as started.
_JOB_SETTLE_SECONDS = 0.25
_UNSAVED_NAMED = 20
MAX_GRANTED_PATHS = 16
_LANGUAGE = "powershell" if sys.platform == "win32" else "bash"


class PathPermissions(Params):
    read: list[str] = Field(default=[], max_length=MAX_GRANTED_PATHS)
    write: list[str] = Field(default=[], max_length=MAX_GRANTED_PATHS)


class Permissions(Params):
    network: bool | None = None
    file_system: PathPermissions | None = Field(default=None, alias="fileSystem")


class CommandParams(Params):
    command: str
    description: str = ""
    """What it is for, in a few words, for the user."""
    dir_path: str = ""
    """Where to run it. Default: the workspace root."""
    is_background: bool = False
    """Return at once and leave it running."""
    additional_permissions: Permissions | None = None
    """Only after the sandbox blocked the command. The user is asked."""


class RunCommand(Invocation):
    def __init__(self, shell: Shell, params: CommandParams, view: View) -> None:
        _check_line(params.command)
        self._shell = shell
        self._workspace = view.workspace
        self._description = params.description
        self.command = Command(params.command, view.workspace.resolve(params.dir_path or "."), params.is_background)
        self._asked = params.additional_permissions or Permissions()
        self._asked_paths = self._asked.file_system or PathPermissions()
        #: The command's changes to files with unsaved text. They are still to be written.
        self.rewrites: Sequence[Rewrite] = ()
        #: The background job that it started.
        self.job: Process | None = None
        #: Settings folders that appeared during a confined command, since there was nothing yet to protect.
        self.new_settings: Sequence[Path] = ()

    @property
    def asks_for_more(self) -> bool:
        return bool(self._asked.network or self._asked_paths.read or self._asked_paths.write)

    @property
    def may_write(self) -> Sequence[Path]:
        """The folders of the project in which it can change files."""
        return self._shell.sandbox.roots()

    @property
    def title(self) -> str:
        return one_line(self.command.line)

    @property
    def paths(self) -> Sequence[Path]:
        return [self.command.cwd]

    async def prepare(self) -> Sequence[Block]:
        command = self.command
        folder = self._workspace.display(command.cwd)
        if not os.path.isdir(command.cwd):
            raise ToolError(f"dir_path {folder} is not a folder. Name one that exists, or leave it out.")
        grants = await self._grants()
        self.command = replace(command, grants=grants)
        remarks = [
            one_line(self._description),
            f"In {one_line(folder)}" if command.cwd != self._workspace.root else "",
            "Keeps running in the background" if command.is_background else "",
            *(f"May read {_whole(path)}" for path in grants.read),
            *(f"May write {_whole(path)}" for path in grants.write),
            "May use the network" if grants.network else "",
        ]
        lines = [f"# {remark}" for remark in remarks if remark]
        if self.title != command.line:  # or the dialog would show it twice
            lines.append(visible(command.line))
        return [Verbatim("\n".join(lines), _LANGUAGE)] if lines else []

    async def run(self, show: Show) -> Result:
        shell, workspace, command = self._shell, self._workspace, self.command
        backend = await shell.sandbox.backend()
        absent = shell.sandbox.absent_settings() if backend else []
        await shell.overlays.notice_discards(workspace)
        async with workspace.command(command.line, command.cwd, self.may_write) as unsaved:
            # A job would see frozen text, and version control would record text that was never saved.
            can_overlay = bool(unsaved and backend and backend.can_overlay and not command.is_background)
            wanted = unsaved if can_overlay and not runs_version_control(command.line) else {}
            async with shell.overlays.of(workspace, wanted) as overlay:
                command = replace(command, overlays=overlay.mounts, stand_ins=overlay.stand_ins)
                process = await (self._start_job if command.is_background else self._run_to_the_end)(command, show)
                notes = await self._take_changes(overlay, process)
        self.new_settings = list(filter(holds_settings, absent))
        if on_disk := overlay.misses(unsaved):
            notes.append(self._unsaved_notice(on_disk))
        if backend:
            notes += explain_denials(
                process.output.text(),
                failed=bool(process.ending and not process.ending.succeeded),
                network=shell.options().network or command.grants.network,
                overlaid=bool(command.overlays),
            )
        return self._result(process, notes)

    async def _grants(self) -> Grants:
        """With links followed, so that the dialog names what is really opened up."""
        if not (self.asks_for_more and await self._shell.sandbox.backend()):
            return Grants()
        asked = self._asked_paths
        if not all(name.isprintable() and name.strip() for name in (*asked.read, *asked.write)):
            raise ToolError("A path in additional_permissions is empty or holds a control character.")
        read, write = (real_paths(map(self._workspace.resolve, names)) for names in (asked.read, asked.write))
        grants = Grants(read, write, bool(self._asked.network))
        await anyio.to_thread.run_sync(self._shell.sandbox.check, grants)
        return grants

    async def _take_changes(self, overlay: Overlay, process: Process) -> list[str]:
        if not overlay.copies:
            return []
        rewrites, notes = await anyio.to_thread.run_sync(overlay.outcome, self._workspace)
        if process.ending and process.ending.ran_its_course:
            self.rewrites = rewrites
            return notes
        names = (self._workspace.display(rewrite.path) for rewrite in rewrites)
        return notes + [f"The command's change to {name} may be half done, so it was not kept." for name in names]

    @staticmethod
    def _result(process: Process, notes: Sequence[str]) -> Result:
        output, ending = process.output.text(), process.ending
        status = str(ending or f"Running in the background, with pid {process.pid}.")
        lines = [f"Output:\n{output}" if output else "No output.", status]
        if ending and ending.leftovers:
            lines.append("Processes that it left running were ended. Use is_background to keep one alive.")
        lines += notes

        blocks: list[Block] = []
        if process.terminal is not None:
            blocks.append(Terminal(process.terminal, output))
        elif output:
            blocks.append(Verbatim(output))
        if not (blocks and ending and ending.succeeded):
            blocks.append(Markdown(status))
        return Result("\n".join(lines), blocks, failed=bool(ending and not ending.succeeded))

    async def _run_to_the_end(self, command: Command, show: Show) -> Process:
        async with self._shell.running(command) as process, anyio.create_task_group() as display:
            if process.terminal is None:
                display.start_soon(_stream, process.output, show)
            else:
                show([Terminal(process.terminal)])
            await process.follow(self._shell.options().inactivity_timeout)
            display.cancel_scope.cancel()
        return process

    async def _start_job(self, command: Command, show: Show) -> Process:
        process = self.job = await self._shell.start_job(command)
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


def _whole(path: Path) -> str:
    return visible(str(path)).replace("\n", "\\n")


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
