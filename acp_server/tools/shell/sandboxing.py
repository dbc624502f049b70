"""A session's sandbox: its back end, its private folders, and the command line that confines each command."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import anyio
import anyio.to_thread

from acp_server.tools.shell.command import Command
from acp_server.tools.shell.confinement import (
    OUR_FOLDERS,
    Grants,
    default_confinement,
    is_within,
    real_paths,
    with_grants,
)
from acp_server.tools.shell.options import ShellOptions
from acp_server.tools.shell.places import UserFolders
from acp_server.tools.shell.private_folder import PrivateFolder
from acp_server.tools.shell.settings_guard import holds_settings
from acp_server.tools.tool import ToolError
from sandbox import Backend, SandboxError, Wrapped, choose


class Sandbox:
    def __init__(
        self,
        env: Mapping[str, str],
        roots: Callable[[], Sequence[Path]],
        scratch: Path,
        options: Callable[[], ShellOptions],
        own_env: Mapping[str, str] = os.environ,
        guarded: Callable[[], Iterable[Path]] = tuple,
    ) -> None:
        """`own_env` is `env` without what `.env` files add. `guarded` gives policy files, wherever they are."""
        self._env, self._own_env = env, own_env
        self.roots, self._scratch, self._options = roots, scratch, options
        self._guarded = guarded
        self._chosen: dict[tuple[str | bool | None, str], Backend | None] = {}
        self._choosing = anyio.Lock(fast_acquire=True)
        self._private: PrivateFolder | None = None
        self._swept = False

    async def backend(self) -> Backend | None:
        """Raises `ToolError` if one was asked for and cannot start. That is not remembered, so a fix works at once."""
        options = self._options()
        request = options.sandbox, options.image
        async with self._choosing:
            if request not in self._chosen:
                with _refusing():
                    self._chosen[request] = await anyio.to_thread.run_sync(
                        choose, options.sandbox, options.with_image(self._env), abandon_on_cancel=True
                    )
        return self._chosen[request]

    async def describe(self) -> str:
        try:
            backend = await self.backend()
        except ToolError as error:
            return str(error.__cause__)
        if backend is None:
            return "none: commands have your rights"
        return f"{backend.name}, with the network {'on' if self._options().network else 'off'}"

    def folder(self, name: str) -> Path:
        """Private to the session. Its path is short, since sockets get made in it."""
        if not (self._private and self._private.path.is_dir()):
            self._private = PrivateFolder()
        (self._private.path / name).mkdir(exist_ok=True)
        return self._private.path / name

    def absent_settings(self) -> list[Path]:
        return [root / name for root in self.roots() for name in OUR_FOLDERS if not holds_settings(root / name)]

    def in_workspace(self, real_path: Path) -> bool:
        return is_within(real_path, real_paths(self.roots()))

    def check(self, grants: Grants) -> None:
        """Raises `ToolError` for a path that no back end could grant as it is named."""
        for path in (*grants.read, *grants.write):
            if not os.path.exists(path):
                parent = next(filter(os.path.exists, path.parents))
                raise ToolError(f"{path} does not exist, so it cannot be granted. Ask for {parent}, which does.")
        for path in grants.read:
            for secret in real_paths(self._places.secrets()):
                if secret in path.parents:
                    raise ToolError(f"{path} is in a folder that is hidden as a whole. Ask for {secret}.")

    async def wrap(self, backend: Backend, command: Command, argv: Sequence[str], env: Mapping[str, str]) -> Wrapped:
        with _refusing():
            temp = self.folder("tmp")
            if self._private and not self._swept:
                self._swept = True
                await anyio.to_thread.run_sync(self._private.remove_abandoned, abandon_on_cancel=True)
            return await anyio.to_thread.run_sync(
                self._wrap, backend, command, argv, env, self.roots(), self._options(), temp
            )

    async def close(self) -> None:
        private, self._private = self._private, None
        if private:
            await anyio.to_thread.run_sync(private.remove, abandon_on_cancel=True)

    @cached_property
    def _places(self) -> UserFolders:
        places = UserFolders(self._own_env)
        places.make_caches()
        return places

    def _wrap(
        self,
        backend: Backend,
        command: Command,
        argv: Sequence[str],
        env: Mapping[str, str],
        roots: Sequence[Path],
        options: ShellOptions,
        temp: Path,
    ) -> Wrapped:
        # A script that ran git under an overlay would commit unsaved text.
        usual = default_confinement(command.cwd, roots, self._places, self._scratch, may_commit=not command.overlays)
        # The private folder covers /tmp, where programs and the SSH agent may be.
        ssh_agent = env.get("SSH_AUTH_SOCK", "")
        covered = [*os.get_exec_path(env), env.get("VIRTUAL_ENV", ""), ssh_agent]
        # The agent is there for git to fetch, which takes the network.
        hides_agent = os.path.isabs(ssh_agent) and not (options.network or command.grants.network)
        confinement = replace(
            usual,
            writable=[*usual.writable, *options.allowed_paths],
            protected=[*usual.protected, *self._guarded()],
            hidden=[*usual.hidden, *([Path(ssh_agent)] if hides_agent else [])],
            readable=[*usual.readable, *(Path(path) for path in covered if path.startswith("/tmp/"))],
            network=options.network,
            overlays=command.overlays,
            temp=temp,
        )
        return backend.wrap(with_grants(confinement, command.grants), argv, {**env, "TMPDIR": str(temp)})


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except SandboxError as error:
        raise ToolError(f"The command was not run. {error}") from error
    except OSError as error:
        raise ToolError(f"The command was not run, since its sandbox could not be set up: {error}") from error
