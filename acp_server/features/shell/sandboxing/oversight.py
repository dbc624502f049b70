"""What a mount cannot guard is compared after the command: the agent's settings, and git's hooks and config."""

import logging
import sys
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

import anyio
import anyio.to_thread

from acp_server.agent.tool import ToolError
from acp_server.config import held
from acp_server.config.files import ConfigError
from acp_server.config.paths import MCP_FILE, is_within_any, real_path, state_dir
from acp_server.features.shell.command import ShellCommand
from acp_server.features.shell.git.guard import GitChange, GitGuard
from acp_server.features.shell.sandboxing.defaults import real_paths
from acp_server.features.shell.sandboxing.sandbox import Sandbox, guards_git_by_mount
from sandbox import Backend, Confinement

#: In a workspace folder, they configure any session that is opened there.
_SETTINGS = (".gemini/settings.json", ".gemini/policies", ".gemini/.env", ".env", MCP_FILE)

log = logging.getLogger(__name__)


class Oversight:
    def __init__(
        self,
        sandbox: Sandbox,
        settings: Callable[[], Iterable[Path]] = tuple,
        refresh: Callable[[], None] = lambda: None,
    ) -> None:
        """`settings` gives the files that configure this session, and `refresh` has them read again."""
        self._sandbox, self._settings, self._refresh = sandbox, settings, refresh
        self._put_back: list[GitChange] = []
        self._jobs: dict[GitGuard, bool] = {}  # and whether each still runs

    def settings(self) -> list[Path]:
        return [*(root / name for root in self._sandbox.roots() for name in _SETTINGS), *self._settings()]

    @asynccontextmanager
    async def of(self, backend: Backend, command: ShellCommand, confinement: Confinement) -> AsyncIterator[None]:
        """Goes round the whole life of the command's processes."""
        from acp_server.policy.shell import only_looks

        if sys.platform == "win32" or only_looks(command.line):
            yield
            return
        settings, roots = self.settings(), self._sandbox.roots()
        named = [*command.grants.write, *self._sandbox.options().allowed_paths]
        with ExitStack() as stack:
            stack.callback(self._refresh)

            def begin() -> GitGuard | None:
                writable, given = real_paths(confinement.writable), real_paths(named)

                def is_watched(path: Path) -> bool:
                    real = real_path(path.parent) / path.name
                    was_granted = real in given or (real.parent in given and real.parent.name in ("hooks", "policies"))
                    return is_within_any(real, writable) and not was_granted and not is_within_any(real, spared)

                drafted = command.draft.roots if command.draft else []  # a change there is the user's
                spared = [real_path(state_dir()), *drafted]
                stack.enter_context(held.holding(filter(is_watched, settings)))
                if not command.is_background:  # over hours, a new folder is more likely the user's
                    stack.enter_context(self._sandbox.places.noting_new_folders())
                folders = [command.cwd, *roots, *(use.folder for use in command.git_line.uses), *command.git.remotes]
                folders = [folder for folder in real_paths(folders) if not is_within_any(folder, drafted)]
                if guards_git_by_mount(backend, command) or not folders:
                    return None
                return GitGuard(command.line, folders, is_watched, by_git=command.git_line.only_git)

            try:
                guard = await anyio.to_thread.run_sync(begin)
            except OSError as error:
                raise ToolError(f"The command was not run, since the settings could not be guarded: {error}") from error
            if guard and command.is_background:
                self._jobs[guard] = True
            try:
                yield
            finally:
                if guard in self._jobs:
                    self._jobs[guard] = False
                elif guard:
                    with anyio.CancelScope(shield=True):
                        self._put_back += await anyio.to_thread.run_sync(_put_back, guard)

    async def take_git_changes(self) -> list[GitChange]:
        """The changes that were put back. A job's go back only now, when the user can be asked: they may be theirs."""
        for guard, is_running in list(self._jobs.items()):
            self._put_back += await anyio.to_thread.run_sync(_put_back, guard)
            if not is_running:
                del self._jobs[guard]
        changes, self._put_back = self._put_back, []
        return changes

    async def accept(self, changes: Sequence[GitChange]) -> None:
        """Raises `OSError` or `ConfigError`."""
        for change in reversed(changes):
            await anyio.to_thread.run_sync(change.redo)
        for guard in list(self._jobs):
            await anyio.to_thread.run_sync(guard.start)


def _put_back(guard: GitGuard) -> list[GitChange]:
    changes = guard.changes()
    for change in changes:
        try:
            change.undo()
        except (OSError, ConfigError) as error:
            log.warning("%s could not be put back: %s", change.path, error)
    return changes
