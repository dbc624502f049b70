"""A session's sandbox: its back end, its private folders, and the command line that confines each command."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import anyio
import anyio.to_thread

from acp_server.tools.shell.command import Command
from acp_server.tools.shell.confinement import Grants, default_confinement, is_within, real_paths, with_grants
from acp_server.tools.shell.options import ShellOptions
from acp_server.tools.shell.places import UserFolders
from acp_server.tools.shell.runner.stand_ins import StandIn, remove_stand_ins
from acp_server.tools.tool import ToolError
from sandbox import Backend, SandboxError, Wrapped, choose

#: Keeps `git clean` and `git stash -u` from tripping over a stand-in folder.
_IGNORE_ALL = b"# Here while a confined command runs, so that it cannot add settings.\n*\n"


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
        self._roots, self._scratch, self._options = roots, scratch, options
        self._guarded = guarded
        self._chosen: dict[str | bool | None, Backend | None] = {}
        self._choosing = anyio.Lock(fast_acquire=True)
        self._private: Path | None = None
        self._stand_ins: list[StandIn] = []
        self._running = 0

    async def backend(self) -> Backend | None:
        """Raises `ToolError` if one was asked for and cannot start. That is not remembered, so a fix works at once."""
        request = self._options().sandbox
        async with self._choosing:
            if request not in self._chosen:
                with _refusing():
                    self._chosen[request] = await anyio.to_thread.run_sync(
                        choose, request, dict(self._env), abandon_on_cancel=True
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
        if not (self._private and self._private.is_dir()):
            self._private = Path(tempfile.mkdtemp(prefix="acp-")).resolve()
        (self._private / name).mkdir(exist_ok=True)
        return self._private / name

    def in_workspace(self, real_path: Path) -> bool:
        return is_within(real_path, real_paths(self._roots()))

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
            return await anyio.to_thread.run_sync(
                self._wrap, backend, command, argv, env, self._roots(), self._options(), self.folder("tmp")
            )

    @contextmanager
    def guarding_settings(self) -> Iterator[list[StandIn]]:
        """A mount protects only what exists, so a root without `.gemini` has one for as long as any command runs."""
        self._running += 1
        try:
            for root in self._roots():
                self._stand_in_for(root / ".gemini")
            yield list(self._stand_ins)
        finally:
            self._running -= 1
            if not self._running:
                remove_stand_ins(self._stand_ins)
                self._stand_ins.clear()

    async def close(self) -> None:
        if self._private:
            await anyio.to_thread.run_sync(shutil.rmtree, self._private, True, abandon_on_cancel=True)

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
        covered = [*os.get_exec_path(env), env.get("VIRTUAL_ENV", ""), env.get("SSH_AUTH_SOCK", "")]
        confinement = replace(
            usual,
            writable=[*usual.writable, *options.allowed_paths],
            protected=[*usual.protected, *self._guarded()],
            readable=[*usual.readable, *(Path(path) for path in covered if path.startswith("/tmp/"))],
            network=options.network,
            overlays=command.overlays,
            temp=temp,
        )
        return backend.wrap(with_grants(confinement, command.grants), argv, {**env, "TMPDIR": str(temp)})

    def _stand_in_for(self, folder: Path) -> None:
        with suppress(OSError), os.scandir(folder.parent) as entries:
            if any(entries):  # `git clone URL .` and project generators want an empty folder
                folder.mkdir()
                self._stand_ins += [(str(folder / ".gitignore"), len(_IGNORE_ALL)), (str(folder), 0)]
                (folder / ".gitignore").write_bytes(_IGNORE_ALL)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except SandboxError as error:
        raise ToolError(f"The command was not run. {error}") from error
    except OSError as error:
        raise ToolError(f"The command was not run, since its sandbox could not be set up: {error}") from error
