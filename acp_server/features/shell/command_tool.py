"""`run_shell_command`. `ShellPlugin` calls its `plan`, and then the gate `prepare` and `run`."""

import logging
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread
from pydantic import Field

from acp_server.agent.tool import CallContext, Invocation, Params, Result, Show, Tool, ToolError, define
from acp_server.base.display import Block, Kind, Terminal, Verbatim
from acp_server.base.terminal_text import one_line, visible
from acp_server.config.paths import is_within_any
from acp_server.features.shell.command import Hidden, ShellCommand
from acp_server.features.shell.git.lines import read_git_line
from acp_server.features.shell.process import Process
from acp_server.features.shell.results import result_of, stream
from acp_server.features.shell.sandboxing.defaults import real_paths
from acp_server.features.shell.sandboxing.grants import Grants
from acp_server.features.shell.sandboxing.hiding import ReadRules, explain_hidden
from acp_server.features.shell.sandboxing.permissions import Permissions, access_asked, variables_asked
from acp_server.features.shell.shell import Around, Job, Shell
from acp_server.features.shell.unsaved.overlay import Overlay, Rewrite
from acp_server.features.shell.unsaved.saving import Delivery, Saving, delivery_for
from acp_server.workspace.sources import Snapshot
from acp_server.workspace.view import View

if TYPE_CHECKING:
    from acp_server.workspace.draft.draft import Draft

#: Linux takes 128 kB in one argument. Windows takes 32,767 characters in all, and quoting can double them.
MAX_COMMAND_BYTES = 128_000
if sys.platform == "win32":
    MAX_COMMAND_BYTES = 12_000
#: A job that fails at once is reported as failed, not as started.
_JOB_SETTLE_SECONDS = 0.25
_SAVED = "These files were saved first, so that the command saw their text"
_SEEN_AS_SAVED = "The command saw these files as saved on disk, without their unsaved changes in the editor"
_NOT_SEEN = "The command did not see these files, which are only in the editor and have never been saved"
_UNREAD = "The editor failed to read these files, so the command saw them as saved on disk, without any unsaved changes"
_LANGUAGE = "powershell" if sys.platform == "win32" else "bash"

log = logging.getLogger(__name__)


def _to_nobody(text: str) -> None:
    """Outside a turn there is no user to notify."""


class CommandParams(Params):
    command: str
    description: str = Field("", description="What it is for, in a few words, for the user.")
    dir_path: str = Field("", description="Where to run it. Default: the workspace root.")
    is_background: bool = Field(False, description="Return at once and leave it running.")
    additional_permissions: Permissions | None = Field(
        None, description="Only after the sandbox blocked the command. The user is asked."
    )


class RunCommand(Invocation):
    def __init__(self, shell: Shell, params: CommandParams, view: View) -> None:
        _check_line(params.command)
        self._shell = shell
        self._workspace = view.workspace
        self._description = params.description
        self.command = ShellCommand(
            params.command, view.workspace.resolve(params.dir_path or "."), params.is_background
        )
        self._asked = params.additional_permissions or Permissions()
        self._needs: Grants | None = None
        self._draft: Draft | None = None  # as of the plan, whatever becomes of the mode meanwhile
        self._delivery = Delivery()
        self._job: Job | None = None  # once it has ended, or runs in the background
        #: Known once it is planned.
        self.saving = Saving(self._workspace, self._delivery, _to_nobody)

    @property
    def may_write(self) -> Sequence[Path]:
        """The folders of the project in which it can change files. Known once it is planned."""
        git, roots = self.command.git, self._shell.sandbox.roots()
        opened = [*git.free, *git.asked, *self.command.grants.write]
        trees = [
            each.tree
            for each in git.own
            if is_within_any(each.tree, opened) and not is_within_any(each.tree, real_paths(roots))
        ]
        return [*trees, *(root for root in roots if not is_within_any(real_paths([root])[0], trees))]

    @property
    def title(self) -> str:
        """What a grant opens comes first, since some editors show little else."""
        line = one_line(self.command.line)
        return f"May {self._needs}: {line}" if self._needs else line

    @property
    def paths(self) -> Sequence[Path]:
        return [self.command.cwd]

    async def plan(
        self,
        lasting: Grants,
        *,
        strict: bool,
        notify: Callable[[str], None] = _to_nobody,
        rules: ReadRules | None = None,
    ) -> Grants:
        """Settle what the command may touch, and give the part of that which the user has yet to allow.

        If `strict`, it changes nothing outside the project unasked: it has no network, and no local remote.
        """
        sandbox, command = self._shell.sandbox, self.command
        draft = self._draft = self._workspace.draft
        if not (os.path.isdir(command.cwd) or (draft and draft.covers(command.cwd))):
            self._workspace.check_root(command.cwd)
            folder = self._workspace.display(command.cwd)
            raise ToolError(f"dir_path {folder} is not a folder. Name one that exists, or leave it out.")
        options = self._shell.options()
        asked = variables_asked(self._asked, options.variables.blocked)
        command = replace(command, git_line=read_git_line(command.line, command.cwd), grants=lasting | asked)
        if draft:
            command = self._shell.in_draft(draft).without_git_writes(command)
        if backend := await sandbox.backend():
            if rules:
                hidden = await anyio.to_thread.run_sync(
                    self._shell.hiding.hidden_from,
                    replace(command, grants=lasting),
                    self._workspace,
                    rules,
                    backend.name,
                    options.allowed_paths,
                    await self._shell.in_draft(draft).possible_secrets() if draft else {},
                )
                command = replace(command, hidden=hidden)
            if self._asked.file_system or self._asked.network:
                asked |= await anyio.to_thread.run_sync(
                    access_asked, self._asked, self._workspace.resolve, command.hidden.paths
                )
            asked = await sandbox.beyond_default(command, asked)
            if draft:
                asked = self._shell.in_draft(draft).grantable(asked, backend)
            command = replace(command, grants=lasting | asked, offline=strict and backend.can_go_offline)
            git = await sandbox.git_access(command)
            if strict:
                git = replace(git, asked=[*git.asked, *git.remotes])
            else:
                git = replace(git, free=[*git.free, *git.remotes])
            asked |= Grants(write=git.asked)
            command = replace(command, git=git, new_folders=[path for path in asked.write if not os.path.lexists(path)])
            await sandbox.check_grants(backend, command)
        self.command = command
        if self._workspace.has_buffers:
            self._workspace.unsaved.suspect_named(command.line, command.cwd)
        if self._workspace.has_buffers and not draft:
            can_mount = bool(backend and backend.can_overlay) and command.line not in self._shell.overlays.obstructed
            self._delivery = await anyio.to_thread.run_sync(partial(delivery_for, command, can_mount=can_mount))
            self.saving = Saving(self._workspace, self._delivery, notify)
        self._needs = asked - lasting - Grants(network=options.network and not strict)
        return self._needs

    async def prepare(self, context: CallContext) -> Sequence[Block]:
        if self._needs is None:
            await self.plan(Grants(), strict=False)
        command = self.command
        remarks = [
            one_line(self._description),
            f"In {one_line(self._workspace.display(command.cwd))}" if command.cwd != self._workspace.root else "",
            "Keeps running in the background" if command.is_background else "",
        ]
        lines = [f"# {remark}" for remark in remarks if remark]
        if self.title != command.line:  # or the dialog would show it twice
            lines.append(visible(command.line))
        return [Verbatim("\n".join(lines), _LANGUAGE)] if lines else []

    async def run(self, context: CallContext) -> Result:
        shell, workspace, command = self._shell, self._workspace, self.command
        if context.was_approved:
            command = replace(command, hidden=Hidden())
        if self._draft:
            return await self._run_in(self._draft, command, context.show)
        if workspace.draft:
            raise ToolError("The command was not run, since the user has just switched to a draft. Run it again.")
        await self.saving.carry_out()
        may_build = self._delivery.saves and not command.git_line.only_git
        await shell.overlays.notice_discards(workspace, lambda path: may_build and not self._delivery.mounts(path))
        rewrites, notes = list[Rewrite](), list[str]()
        with self._noting_faults(notes):
            async with workspace.command(command.line, command.cwd, self.may_write) as unsaved:
                files = {path: file for path, file in unsaved.files.items() if not file.is_deleted}
                wanted = {path: file for path, file in files.items() if self._delivery.mounts(path)}
                async with shell.overlays.of(wanted) as overlay:
                    command = replace(command, overlays=overlay.mounts)
                    with self._noting_faults(notes):
                        start = self._start_job if command.is_background else self._run_to_the_end
                        await start(command, context.show)
                    assert self._job
                    rewrites, about_copies = await self._take_changes(overlay, self._job.process)
                    notes += about_copies
            notes += self._what_it_saw(overlay, files, unsaved.unread)
            notes += [*explain_hidden(command.hidden, workspace), *self.saving.notes]
            notes += await shell.explain(self._job)
        assert self._job
        return result_of(self._job, rewrites).with_notes(notes)

    async def _run_in(self, draft: "Draft", command: ShellCommand, show: Show) -> Result:
        """Nothing is saved, and no checkpoint is taken, since the user's files do not change."""
        notes = list[str]()
        around = partial(self._shell.in_draft(draft).around, self._workspace, notes)
        with self._noting_faults(notes):
            if command.is_background:
                await self._start_job(command, show, around)
            else:
                async with around(command) as staged:
                    await self._run_to_the_end(staged, show)
            assert self._job
            notes += explain_hidden(command.hidden, self._workspace)
            notes += await self._shell.explain(self._job)
        assert self._job
        return result_of(self._job).with_notes(notes)

    @contextmanager
    def _noting_faults(self, notes: list[str]) -> Iterator[None]:
        """Once the command has run, a fault is only noted, so that no write-back or job is dropped."""
        try:
            yield
        except Exception as error:
            if not self._job:
                raise
            log.exception("Checking what a command did failed")
            notes.append(f"The command ran, but checking what it did failed ({type(error).__name__}).")

    def _what_it_saw(self, overlay: Overlay, files: Mapping[Path, Snapshot], unread: Iterable[Path]) -> list[str]:
        """Notes on the unsaved files whose text reached the command by a save, or did not reach it."""
        missed = overlay.misses(files)
        only_in_editor = {path for path in missed if files[path].saved is None}
        lists = {
            _SAVED: self.saving.saved - files.keys(),
            _SEEN_AS_SAVED: missed - only_in_editor,
            _NOT_SEEN: only_in_editor,
            _UNREAD: set(unread),
        }
        return [f"{words}: {self._workspace.display_all(paths)}" for words, paths in lists.items() if paths]

    async def _take_changes(self, overlay: Overlay, process: Process) -> tuple[list[Rewrite], list[str]]:
        if not overlay.copies:
            return [], []
        rewrites, notes = await anyio.to_thread.run_sync(overlay.outcome, self._workspace)
        if process.ending and process.ending.ran_its_course:
            return rewrites, notes
        names = (self._workspace.display(rewrite.path) for rewrite in rewrites)
        return [], notes + [f"The command's change to {name} may be half done, so it was not kept." for name in names]

    async def _run_to_the_end(self, command: ShellCommand, show: Show) -> None:
        async with self._shell.running(command) as job, anyio.create_task_group() as display:
            if job.process.terminal is None:
                display.start_soon(stream, job.process.output, show)
            else:
                show([Terminal(job.process.terminal)])
            await job.process.follow(self._shell.options().inactivity_timeout)
            display.cancel_scope.cancel()
            self._job = job

    async def _start_job(self, command: ShellCommand, show: Show, around: Around = nullcontext) -> None:
        job = await self._shell.start_job(command, around)
        self._workspace.authorship.job(lambda: job.process.ending is None)
        if job.process.terminal is not None:
            show([Terminal(job.process.terminal)])
        try:
            await job.process.wait(_JOB_SETTLE_SECONDS)
        except anyio.get_cancelled_exc_class():
            # The model will never hear of this job.
            with anyio.CancelScope(shield=True):
                await job.process.stop("Cancelled as it started.")
            raise
        self._job = job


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
