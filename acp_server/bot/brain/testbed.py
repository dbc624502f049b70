"""Where the model tests its change: a throwaway copy of the workbench, with no network and nothing of the user's.

It takes bubblewrap. Landlock leaves a command the machine's Unix sockets, such as Docker's, on the kernels that runners
have, and Seatbelt cannot put one folder in another's place.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import anyio
import anyio.to_thread

from acp_server.base.command_lines import shell_argv
from acp_server.base.environment import VariableFilter, command_environment
from acp_server.base.terminal_text import readable
from acp_server.base.values import value_type
from acp_server.bot.publish.git import Git, GitError
from acp_server.config.paths import real_path
from acp_server.config.place_names import PlaceNames
from acp_server.features.shell.sandboxing.places import UserFolders
from sandbox import Backend, Confinement, SandboxError, Wrapped, choose
from sandbox.mounts import existing

MINUTES = 10
OUTPUT_BYTES = 30_000
#: These hold credentials and sockets, so a command gets an empty folder for each.
_PRIVATE = (
    *("~", "/home", "/root", "/run", "/tmp", "/var/tmp", "/dev/shm"),
    *("$TMPDIR", "$RUNNER_TEMP", "$XDG_RUNTIME_DIR", "$XDG_CONFIG_HOME", "$XDG_DATA_HOME", "$CARGO_HOME"),
)
#: Tools and downloaded packages in those folders, besides the programs on PATH.
_TOOLS = (
    *("~/.rustup", "$CARGO_HOME/registry", "$CARGO_HOME/git", "$GOPATH/pkg/mod", "~/.m2/repository", "~/.pyenv"),
    *("$XDG_DATA_HOME/uv/python", "$XDG_DATA_HOME/uv/tools", "$XDG_DATA_HOME/pipx/venvs"),
)
_BESIDE_PROGRAMS = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
_DEPENDENCY_FOLDERS = (".venv", "venv", "node_modules", "vendor")
_VARIABLES = r"PATH|HOME|USER|LANG|LC_\w+|TZ|CI|LD_LIBRARY_PATH|VIRTUAL_ENV|GO(ROOT|PATH)|(JAVA|CARGO|RUSTUP)_HOME"


@value_type
class Testbed:
    backend: Backend
    checkout: Path
    workbench: Path
    env: Mapping[str, str]

    @classmethod
    def open(cls, checkout: Path, workbench: Path, env: Mapping[str, str]) -> "Testbed":
        """Raises `SandboxError`. No setting can choose a weaker sandbox, or none."""
        if sys.platform != "linux":
            raise SandboxError("It takes bubblewrap, which only Linux has.")
        try:
            backend = choose("bubblewrap", {"PATH": env.get("PATH", os.defpath)})
        except SandboxError as error:  # its last line offers to do without, which does not hold here
            raise SandboxError(str(error).rpartition("\n")[0]) from error
        assert backend
        return cls(backend, real_path(checkout), workbench, env)

    async def run(self, line: str) -> tuple[str, str]:
        """How it ended, and the end of its output. Raises `OSError`."""
        scratch = tempfile.TemporaryDirectory(prefix="acp-bot-test-", ignore_cleanup_errors=True)
        try:
            return await _follow(await anyio.to_thread.run_sync(self._prepare, line, Path(scratch.name).resolve()))
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(scratch.cleanup)

    def _prepare(self, line: str, scratch: Path) -> Wrapped:
        """The copy takes the checkout's place, so that an editable install there imports the changed code."""
        names = PlaceNames(self.env)
        private = [folder for folder in existing(map(Path, names.expand(_PRIVATE))) if folder.name]
        stand_ins = {folder: scratch.joinpath(*folder.parts[1:]) for folder in sorted({*private, self.checkout})}
        for folder in stand_ins.values():
            folder.mkdir(parents=True, exist_ok=True)
        shutil.copytree(self.workbench, stand_ins[self.checkout], symlinks=True, dirs_exist_ok=True)
        dependencies = self._dependencies()
        on_path = [Path(name) for name in os.get_exec_path(self.env) if os.path.isabs(name)]
        programs = _with_libraries([*on_path, *(folder / "bin" for folder in dependencies)])
        tools = [
            path
            for path in existing([*programs, *map(Path, names.expand(_TOOLS))])
            if not path.is_relative_to(self.checkout) and not any(each.is_relative_to(path) for each in stand_ins)
        ]
        confinement = Confinement(
            cwd=self.checkout,
            writable=list(stand_ins),
            stand_ins=stand_ins,
            protected=[*tools, *dependencies],
            hidden=UserFolders(self.env).secrets(),
            network=False,
        )
        kept = {name: value for name, value in self.env.items() if re.fullmatch(_VARIABLES, name)}
        env = command_environment(kept, VariableFilter())
        program, *options = self.backend.wrap(confinement, shell_argv(line, env), env).argv
        return Wrapped([program, "--die-with-parent", *options], env)

    def _dependencies(self) -> list[Path]:
        """What was installed in the checkout. Its other untracked files may be secrets."""
        with suppress(GitError):
            untracked = os.fsdecode(Git(self.checkout).run("ls-files", "-z", "--others", "--directory")).split("\0")
            folders = (self.checkout / name for name in untracked if name.endswith("/"))
            return [folder for folder in folders if folder.name in _DEPENDENCY_FOLDERS]
        return []


def _with_libraries(folders: list[Path]) -> Iterator[Path]:
    """Folders of programs, and what those load. A virtual environment's Python is a link to another such folder."""
    for folder in (*folders, *(python.parent for python in existing(folder / "python" for folder in folders))):
        yield folder
        if folder.name == "bin":
            yield from (folder.parent / name for name in _BESIDE_PROGRAMS)


async def _follow(command: Wrapped) -> tuple[str, str]:
    """When bubblewrap ends, so does everything that the command started."""
    output, size, ending = b"", 0, f"Stopped after {MINUTES} minutes."
    with anyio.move_on_after(MINUTES * 60):
        async with await anyio.open_process(
            command.argv, env=command.env, stdin=subprocess.DEVNULL, stderr=subprocess.STDOUT
        ) as process:
            assert process.stdout
            async for data in process.stdout:
                output, size = (output + data)[-OUTPUT_BYTES:], size + len(data)
            ending = f"Exit code: {await process.wait()}."
    if size > len(output):
        ending += f" The first {size - len(output):,} bytes of the output are left out."
    return ending, readable(output)
