"""Runs commands in one draft: shows them its files and the unsaved text, and records what they change."""

import logging
import os
import stat
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from acp_server.agent.tool import ToolError
from acp_server.base.private_files import PRIVATE_FOLDER
from acp_server.base.terminal_text import one_line
from acp_server.config.paths import is_within_any, real_path, state_dir
from acp_server.features.shell.command import ShellCommand
from acp_server.features.shell.drafting import possible_secrets
from acp_server.features.shell.drafting.copied import CopiedStage
from acp_server.features.shell.drafting.entries import Entry, is_folder, read_entry, remove
from acp_server.features.shell.drafting.git_lines import only_looking
from acp_server.features.shell.drafting.harvest import Harvest, TooMuchError
from acp_server.features.shell.drafting.layered import LayeredStage
from acp_server.features.shell.drafting.mirror import Mirror
from acp_server.features.shell.drafting.stage import Setting, Shown, Stage
from acp_server.features.shell.process import Process
from acp_server.features.shell.sandboxing.defaults import real_paths
from acp_server.features.shell.sandboxing.grants import Grants
from acp_server.features.shell.sandboxing.sandbox import Sandbox
from acp_server.workspace.disk import MAX_TEXT_BYTES, DiskFile
from acp_server.workspace.draft.draft import Draft
from acp_server.workspace.draft.rebasing import with_text
from acp_server.workspace.errors import FileError
from acp_server.workspace.versions import Saved, Version
from acp_server.workspace.workspace import Workspace
from sandbox import Backend
from sandbox.layers import can_layer

_STAGE_FOLDERS = _LAYERS, _MOUNTED, _COPY = "layers", "mounted", "copy"
_JOB = "This job may go on seeing the files as they are now. Its changes join the draft by the time that it ends."
_ELSEWHERE = (
    "Commands in this draft run in a copy of the project, whose paths are shown to you as the project's. A package "
    "that is installed as editable in an environment outside the project still loads the user's own files: "
    "put its folder in PYTHONPATH."
)
_UNREAD = "The editor failed to read these files, so the command saw them as saved on disk, without any unsaved changes"
_REPOSITORIES = "A commit waits until the draft is applied, so what the command wrote to these repositories was dropped"
_OVERTAKEN = "The user changed these files while the command ran, so check that the draft has what you expect"
_TOO_LARGE = (
    f"These files are over {MAX_TEXT_BYTES // 2**20} MB, so their changes last for commands but are never applied"
)

log = logging.getLogger(__name__)


class DraftCommands:
    def __init__(self, draft: Draft, sandbox: Sandbox, env: Mapping[str, str]) -> None:
        self._draft, self._sandbox, self._env = draft, sandbox, env
        self._stage: Stage | None = None
        self._stage_is_for: tuple[Backend | None, list[Path]] = None, []
        self._lock = anyio.Lock(fast_acquire=True)
        self._news: list[str] = []
        self._running: dict[Setting, Mapping[Path, DiskFile]] = {}  # each with files as they were at its start
        self._ended = anyio.Event()
        self._is_settled = False  # every command that has ended has had its changes taken
        self._told_of_copy = False
        self._in_output = possible_secrets.InOutput()
        draft.locate_output = self._output_at

    def without_git_writes(self, command: ShellCommand) -> ShellCommand:
        """Raises `ToolError` for a line that would write the repository."""
        if not command.git_line.uses:
            return command
        return replace(command, git_line=only_looking(command.git_line, self._roots()))

    def grantable(self, asked: Grants, backend: Backend) -> Grants:
        """Less the new folders in the project, which would be made there for real. Raises `ToolError`."""
        roots = self._roots()
        for path in () if backend.can_overlay else asked.write:
            if any(path in root.parents for root in roots):
                raise ToolError(
                    f"{path} cannot be granted: it holds the project, and this sandbox ({backend.name}) runs a draft's "
                    "commands in a copy elsewhere. Ask for a folder beside the project, or wait for the apply."
                )
        return replace(
            asked, write=[path for path in asked.write if os.path.lexists(path) or not is_within_any(path, roots)]
        )

    async def possible_secrets(self) -> dict[Path, str]:
        """By real path, with their texts. Raises `FileError`."""
        texts = {self._real(path): text for path, text in (await possible_secrets.drafted(self._draft)).items()}
        async with self._lock:
            if self._stage is None:
                return texts
            return await run_sync(dict[Path, str], self._in_output.found(self._stage, self._stage_is_for[1])) | texts

    def take_news(self) -> list[str]:
        """What the model has yet to hear of changes that came after a command's result."""
        news, self._news = self._news, []
        return news

    async def recover(self, workspace: Workspace) -> None:
        """Take in the changes of the commands that were running when an earlier server ended."""
        with suppress(ToolError, FileError, OSError):  # the next command tries again, and says what is wrong
            async with self._lock:
                await self._opened(workspace)

    async def close(self, jobs: Iterable[tuple[ShellCommand, Process]]) -> None:
        """End those of the jobs that run in this draft, take their changes, and delete the output."""
        for process in [process for command, process in jobs if command.draft in self._running]:
            await process.stop("Stopped, since the task whose draft it ran in is over.")
        while self._running:
            self._ended = anyio.Event()
            await self._ended.wait()
        async with self._lock:
            await self._clear()

    @asynccontextmanager
    async def around(
        self, workspace: Workspace, notes: list[str], command: ShellCommand
    ) -> AsyncIterator[ShellCommand]:
        """Yields the command as it is to run. What the model should know is added to `notes`."""
        stage, setting = await self._begin(workspace, command, notes)
        try:
            if not self._has_folder(stage, real_path(command.cwd)):
                folder = workspace.display(command.cwd)
                raise ToolError(f"dir_path {folder} is not a folder. Name one that exists, or leave it out.")
            yield replace(command, draft=setting)
        finally:
            with anyio.CancelScope(shield=True):
                outcome = await self._end(workspace, stage, setting)
            if not command.is_background:
                notes += outcome
            elif outcome:
                self._news.append("\n".join([f"The job `{one_line(command.line)}` has ended.", *outcome]))

    async def _begin(self, workspace: Workspace, command: ShellCommand, notes: list[str]) -> tuple[Stage, Setting]:
        try:
            async with self._lock:
                stage = await self._opened(workspace)
                shown, on_disk = await self._shown(workspace, notes)
                for folder in command.new_folders:  # a copy links only to the neighbours that are there
                    folder.mkdir(parents=True, exist_ok=True)
                setting = await run_sync(stage.begin, shown, command.line)
                self._running[setting] = on_disk
        except TooMuchError as error:
            raise ToolError(
                f"The command was not run. Here a draft's commands need a copy of the project, which has {error}. "
                "Ask the user to install bubblewrap 0.11 or later, or to open a smaller folder."
            ) from None
        except OSError as error:
            raise ToolError(f"The command was not run, since the draft could not be set up for it: {error}") from error
        if setting.mirror and not self._told_of_copy:
            self._told_of_copy = True
            notes.append(_ELSEWHERE)
        notes += [_JOB] if command.is_background else []
        return stage, setting

    async def _end(self, workspace: Workspace, stage: Stage, setting: Setting) -> list[str]:
        try:
            async with self._lock:
                on_disk = self._running.pop(setting)
                self._ended.set()
                was_settled, self._is_settled = self._is_settled, False
                (harvest := await run_sync(stage.end, setting)).begin_from(on_disk)
                outcome = await self._record(workspace, harvest)
                self._is_settled = was_settled
                return outcome
        except Exception as error:  # a job's task has nobody to raise it to
            log.exception("Taking a command's changes into the draft failed")
            return [f"The command's changes are not in the draft yet ({error}). The next command tries again."]

    async def _opened(self, workspace: Workspace) -> Stage:
        """The stage, with nothing on it that the draft lacks."""
        wanted = await self._sandbox.backend(), self._roots()
        if self._running and self._stage_is_for != wanted:
            raise ToolError("The workspace's folders or the sandbox have changed. Stop this draft's jobs, then run it.")
        if self._draft.has_spent_output and not self._running:
            await self._clear()
        if not (self._stage and self._stage_is_for == wanted and self._draft.folder.is_dir()):
            self._stage, self._stage_is_for = await run_sync(self._new_stage, *wanted), wanted
        elif self._is_settled and not self._running:
            return self._stage
        self._is_settled = False
        if outcome := await self._record(workspace, await run_sync(self._stage.leftovers)):
            self._news.append("\n".join(["A job, or a command that was cut short, has left changes.", *outcome]))
        self._is_settled = True
        return self._stage

    async def _clear(self) -> None:
        self._stage = None
        for name in _STAGE_FOLDERS:
            await run_sync(remove, self._draft.folder / name)
        self._draft.note_output_cleared()

    def _new_stage(self, backend: Backend | None, roots: Sequence[Path]) -> Stage:
        for each in (self._draft.folder.parent, self._draft.folder):
            each.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        folder, private = real_path(self._draft.folder), real_path(state_dir())
        if not is_within_any(folder, roots) and can_layer(backend, roots, folder, self._env):
            return LayeredStage(folder / _LAYERS, roots)
        if backend and backend.can_overlay:
            return CopiedStage(folder / _MOUNTED, roots, None, private)
        return CopiedStage(folder / _COPY, roots, Mirror(folder / _COPY, roots, self._sandbox.roots()), private)

    async def _shown(self, workspace: Workspace, notes: list[str]) -> tuple[Shown, dict[Path, DiskFile]]:
        """What a command sees in place of the disk, and some of the files that it sees there."""
        unsaved = await workspace.live.unsaved.find()
        texts = {real_path(path): file.text or "" for path, file in unsaved.files.items() if not file.is_deleted}
        entries: dict[Path, Entry | None] = await run_sync(_as_if_saved, texts) if texts else {}
        for path, file in (await self._draft.files()).items():
            saved = file.now.saved if file.now else None
            entries[self._real(path)] = Entry(saved.data, saved.mode) if saved else None
        notes += [f"{_UNREAD}: {workspace.display_all(unsaved.unread)}"] if unsaved.unread else []
        shown = {
            root: {path.relative_to(root).as_posix(): entry for path, entry in entries.items() if root in path.parents}
            for root in self._roots()
        }
        saved_files = ((self._real(path), file.saved) for path, file in unsaved.looked_at.items())
        return shown, {path: file for path, file in saved_files if file and path not in entries}

    async def _record(self, workspace: Workspace, harvest: Harvest) -> list[str]:
        changes = {}
        for change in harvest.changes:
            path, before = workspace.under_root(change.path), change.before
            if before and before.is_folder and not self._knows_as_folder(path):
                before = None  # it was there only to hold drafted files or output
            changes[path] = _saved(change.after), _saved(before)
        await self._draft.record_all(changes)
        if harvest.settle:
            await run_sync(lambda: [step() for step in harvest.settle])
        if harvest.refused:
            return [
                f"None of the command's changes were kept: it changed {harvest.refused} that git does not ignore. "
                "Add its output to .gitignore, or have it write in /tmp, and run it again."
            ]
        lists = {
            "Changed in the draft": [change.path for change in harvest.changes],
            _OVERTAKEN: harvest.overtaken,
            _REPOSITORIES: harvest.repositories,
            _TOO_LARGE: harvest.too_large,
        }
        return [
            f"{words}: {workspace.display_all(map(workspace.under_root, paths))}"
            for words, paths in lists.items()
            if paths
        ]

    def _knows_as_folder(self, path: Path) -> bool:
        record = self._draft.log.records.get(path)
        return bool(record.now and stat.S_ISDIR(record.now.mode)) if record else is_folder(path)

    def _roots(self) -> list[Path]:
        roots = real_paths(self._sandbox.roots())
        return [root for root in roots if root.is_dir() and not any(other in root.parents for other in roots)]

    def _real(self, path: Path) -> Path:
        """Only the root's links are followed: the draft may have a folder where the disk has a link."""
        root = next((root for root in self._sandbox.roots() if path.is_relative_to(root)), None)
        return real_path(root) / path.relative_to(root) if root else path

    def _has_folder(self, stage: Stage, real: Path) -> bool:
        root = next(filter(real.is_relative_to, self._stage_is_for[1]), None)
        if root is None or root == real:
            return True
        return bool(
            (found := stage.locate(root, real.relative_to(root).as_posix()))
            and (is_folder(found) or found.is_symlink())
        )

    def _output_at(self, path: Path) -> Path | None:
        if self._draft.has_spent_output and not self._running:
            return None
        real = real_path(path)
        root = next((root for root in self._stage_is_for[1] if root in real.parents), None)
        found = self._stage.output_at(root, real.relative_to(root).as_posix()) if self._stage and root else None
        return found if found and (found.is_file() or found.is_dir()) and not found.is_symlink() else None


def _saved(entry: Entry | None) -> Saved | None:
    return Saved(entry.data, entry.mode) if entry else None


def _as_if_saved(texts: Mapping[Path, str]) -> dict[Path, Entry | None]:
    entries: dict[Path, Entry | None] = {}
    for path, text in texts.items():
        on_disk = _saved(read_entry(path))
        if saved := with_text(Version.of(on_disk) if on_disk else None, text).saved:
            entries[path] = Entry(saved.data, saved.mode)
    return entries
