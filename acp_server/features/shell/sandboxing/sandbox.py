"""A session's sandbox: its back end, its private folders, and what it lets each command touch."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

import anyio
import anyio.to_thread

from acp_server.agent.tool import ToolError
from acp_server.base.threads import in_thread
from acp_server.config.paths import is_within_any
from acp_server.config.ssh_config import SYSTEM_CONFIG, included_by
from acp_server.features.shell.command import ShellCommand, ShellOptions
from acp_server.features.shell.git.access import GitAccess, git_access
from acp_server.features.shell.git.repositories import git_folders
from acp_server.features.shell.private_folder import PrivateFolder
from acp_server.features.shell.sandboxing.defaults import default_confinement, real_paths, with_grants
from acp_server.features.shell.sandboxing.grants import Grants
from acp_server.features.shell.sandboxing.places import UserFolders
from acp_server.features.shell.sandboxing.pnpm import store_variables
from acp_server.features.shell.unsaved.commit_guard import refusing_new_repositories, stores_around
from sandbox import Backend, Confinement, SandboxError, Wrapped, choose, passed_over
from sandbox.mounts import Access, access_to, rules

T = TypeVar("T")
_GIT_CONTROLS = ("hooks", "config", "config.worktree", "commondir")


class Sandbox:
    def __init__(
        self,
        env: Mapping[str, str],
        roots: Callable[[], Sequence[Path]],
        scratch: Path,
        options: Callable[[], ShellOptions],
        own_env: Mapping[str, str] = os.environ,
    ) -> None:
        """`own_env` is `env` without what `.env` files add."""
        self._env, self._own_env = env, own_env
        self.roots, self._scratch, self.options = roots, scratch, options
        self._chosen: dict[tuple[str | bool | None, str], Backend | None] = {}
        self._choosing = anyio.Lock(fast_acquire=True)
        self._private: PrivateFolder | None = None
        self._swept = False

    async def backend(self) -> Backend | None:
        """Raises `ToolError` if one was asked for and cannot start. That is not remembered, so a fix works at once."""
        options = self.options()
        request = options.sandbox, options.image
        async with self._choosing:
            if request not in self._chosen:
                with _refusing():
                    self._chosen[request] = await in_thread(choose, options.sandbox, options.with_image(self._env))
        return self._chosen[request]

    async def passed_over(self) -> str:
        """What the user should know if a better back end is installed but cannot start."""
        request, backend = self.options().sandbox, await self.backend()
        return await in_thread(passed_over, request, backend, self._env)

    async def describe(self, *, offline: bool = False) -> str:
        try:
            backend = await self.backend()
        except ToolError as error:
            return str(error.__cause__)
        if backend is None:
            return "none: commands have your rights"
        return f"{backend.name}, with the network {'on' if self.options().network and not offline else 'off'}"

    def folder(self, name: str) -> Path:
        """Private to the session, and hidden from commands."""
        path = self._private_folder().path / name
        path.mkdir(exist_ok=True)
        return path

    def in_workspace(self, real_path: Path) -> bool:
        return is_within_any(real_path, real_paths(self.roots()))

    async def git_access(self, command: ShellCommand) -> GitAccess:
        roots = self.roots()
        confine = partial(self._confinement, command, roots, self.options())
        with _refusing():
            return await in_thread(git_access, command.git_line, roots, command.cwd, confine)

    async def beyond_default(self, command: ShellCommand, asked: Grants) -> Grants:
        """What was asked, less the paths that the command can write anyway."""
        if not (asked.read or asked.write):
            return asked

        def work_out(confinement: Confinement) -> Grants:
            allowed = rules(confinement)
            holders = {path.parent for path, access in allowed.items() if access is Access.NONE}

            def is_closed(path: Path) -> bool:
                return access_to(path, allowed) is not Access.WRITE or path in holders or path in command.hidden.paths

            # A grant also makes a new folder, and spares a hook or a setting the question after the command.
            write = [p for p in asked.write if is_closed(p) or not os.path.isdir(p) or p.name in ("hooks", "policies")]
            return replace(asked, read=[*filter(is_closed, asked.read)], write=write)

        return await self._with_confinement(replace(command, grants=Grants()), work_out)

    async def check_grants(self, backend: Backend, command: ShellCommand) -> None:
        """Raises `ToolError` for a grant with which the command would stop halfway."""
        wanted = [*command.grants.write, *command.git.asked]
        if backend.name != "landlock" or not wanted:
            return
        hidden = await self._with_confinement(command, lambda confinement: confinement.hidden)
        for folder in (path for path in wanted if path not in (*self.places.temps(), *real_paths(self.roots()))):
            if secret := next((path for path in hidden if folder in path.parents), None):
                raise ToolError(
                    f"{folder} cannot be granted: it holds the hidden {secret}, and this sandbox (Landlock) would keep "
                    "the command from reading what it makes there. Ask for a folder inside it, or leave it to the user."
                )

    async def wrap(
        self, backend: Backend, command: ShellCommand, argv: Sequence[str], env: Mapping[str, str]
    ) -> tuple[Wrapped, Confinement]:
        roots, options = self.roots(), self.options()

        def build() -> tuple[Wrapped, Confinement]:
            if not self._swept:
                self._swept = True
                private.remove_abandoned()
            self.places.make_files_for(command.line)
            for folder in command.new_folders:
                folder.mkdir(parents=True, exist_ok=True)
            confinement = self._confinement(command, roots, options)
            # The SSH agent is there for git to fetch, which takes the network.
            agent = [Path(name) for name in [env.get("SSH_AUTH_SOCK", "")] if os.path.isabs(name)]
            confinement = replace(
                confinement,
                protected=[*confinement.protected, *command.hidden.stores, *_protected_in_git(backend, command)],
                hidden=[*confinement.hidden, private.path.parent, *(() if confinement.network else agent)],
                overlays={**self._system_ssh_config(backend), **command.overlays},
            )
            if command.draft:
                stores = [*(each.store for each in command.git.own), *stores_around(root / ".git" for root in roots)]
                confinement = command.draft.confine(confinement, stores, can_protect=backend.name != "landlock")
            store = store_variables(command.line, command.cwd, env, self.places.home)
            guarded = refusing_new_repositories(command.overlays, roots, env, self._scratch)
            return backend.wrap(confinement, argv, {**guarded, **store}), confinement

        with _refusing():
            private = self._private_folder()
            return await anyio.to_thread.run_sync(build)

    async def close(self) -> None:
        private, self._private = self._private, None
        if private:
            await in_thread(private.remove)

    @cached_property
    def places(self) -> UserFolders:
        """Blocks at first."""
        places = UserFolders(self._own_env)
        places.make_caches()
        return places

    def _private_folder(self) -> PrivateFolder:
        if not (self._private and self._private.path.is_dir()):
            self._private = PrivateFolder()
        return self._private

    async def _with_confinement(self, command: ShellCommand, work: Callable[[Confinement], T]) -> T:
        roots, options = self.roots(), self.options()
        with _refusing():
            return await in_thread(lambda: work(self._confinement(command, roots, options)))

    def _confinement(self, command: ShellCommand, roots: Sequence[Path], options: ShellOptions) -> Confinement:
        self._scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
        usual = default_confinement(command.cwd, roots, self.places, self._scratch)
        writable = [*usual.writable, *options.allowed_paths, *command.git.free]
        usual = replace(usual, writable=writable, network=options.network and not command.offline)
        usual = replace(usual, hidden=[*usual.hidden, *command.hidden.paths])
        stores = [repository.store for repository in command.git.own if repository.believed]
        usual = replace(usual, readable=[*usual.readable, *stores])  # which a container would leave out
        return with_grants(usual, command.grants | Grants(write=command.git.asked))

    def _system_ssh_config(self, backend: Backend) -> dict[Path, Path]:
        """ssh wants an included file to be the user's or root's, and in a user namespace root is nobody."""
        if backend.name not in ("bubblewrap", "lxc") or sys.platform == "win32" or os.getuid() == 0:
            return {}
        copies = {}
        for number, file in enumerate(included_by(SYSTEM_CONFIG, self.places.home)):
            with suppress(OSError):
                copy = self.folder("ssh") / str(number)
                if not copy.exists():
                    shutil.copyfile(file, copy)
                    copy.chmod(0o600)
                copies[file] = copy
        return copies


def guards_git_by_mount(backend: Backend, command: ShellCommand) -> bool:
    """A job can run for hours, in which the user's git would already have run a new hook."""
    return command.is_background and backend.can_overlay and not (command.git_line.writes or command.grants.write)


def _protected_in_git(backend: Backend, command: ShellCommand) -> list[Path]:
    stores = [repository.store for repository in command.git.own]
    if command.overlays:  # a script that ran git would commit unsaved text
        return [*stores, *stores_around(command.overlays)]
    folders = (
        [folder for store in stores for folder in git_folders(store)] if guards_git_by_mount(backend, command) else []
    )
    return [folder / name for folder in folders for name in _GIT_CONTROLS]


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except SandboxError as error:
        raise ToolError(f"The command was not run. {error}") from error
    except OSError as error:
        raise ToolError(f"The command was not run, since its sandbox could not be set up: {error}") from error
