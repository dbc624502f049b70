"""The checks of `acp-server doctor` on the sandbox: which one starts, and whether everyday commands work in it."""

import os
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from acp_server.base.command_lines import shell_argv
from acp_server.base.environment import command_environment
from acp_server.base.terminal_text import visible
from acp_server.base.values import value_type
from acp_server.cli.findings import Finding, Status
from acp_server.config import paths
from acp_server.config.configuration import Configuration
from acp_server.features.shell.builder import shell_options
from acp_server.features.shell.command import ShellOptions
from acp_server.features.shell.sandboxing.defaults import default_confinement, real_paths
from acp_server.features.shell.sandboxing.places import UserFolders
from sandbox import Backend, Confinement, SandboxError, Wrapped, choose, passed_over, trial
from sandbox.programs import find_program

_TEMPORARY_FILE = """file=$(mktemp) || exit
trap 'rm -f "$file"' EXIT
cat > "$file" <<END && grep -q text "$file"
text
END"""
# Git's variables are unset since, inside a hook, they name the user's repository.
_COMMIT = """folder=${TMPDIR:-/tmp}/acp-doctor-$$-$RANDOM
mkdir "$folder" || exit
trap 'rm -rf "$folder"' EXIT
unset $(git rev-parse --local-env-vars)
cd "$folder" && git init -q --template= && git -c core.hooksPath=/dev/null -c core.fsmonitor=false \
-c maintenance.auto=false -c user.name=doctor -c user.email=doctor@invalid commit -qm Try --allow-empty --no-gpg-sign"""
_WAY_OUT = (
    "If that names a folder, add it to tools.sandboxAllowedPaths. "
    "Otherwise choose another back end with GEMINI_SANDBOX, or none with GEMINI_SANDBOX=false."
)


def check_sandbox() -> Iterator[Finding]:
    configuration = Configuration(Path.cwd())
    options = shell_options(configuration)
    if options.sandbox is False:
        yield Finding(Status.NOTE, "Sandbox", "Turned off, by GEMINI_SANDBOX or tools.sandbox.")
        return
    try:
        backend = choose(options.sandbox, options.with_image(configuration.env))
        if lost := passed_over(options.sandbox, backend, configuration.env):
            fact, _, remedy = lost.partition("\n\n")
            yield Finding(Status.BROKEN, "Sandbox", fact, remedy)
        elif backend is None:
            # Asking for one outright gives the reasons why none starts.
            found = choose(True, configuration.env)
            assert found
            fact = "None is built into this system, so commands have your rights."
            yield Finding(Status.NOTE, "Sandbox", fact, f"{found.name} works: set GEMINI_SANDBOX=true to use it.")
    except SandboxError as error:
        effect = "Commands are refused." if options.sandbox else "Commands have your rights."
        yield Finding(Status.BROKEN if options.sandbox else Status.NOTE, "Sandbox", effect, str(error))
        return
    if backend:
        sees = "unsaved text" if backend.can_overlay else "unsaved text only by saving it first"
        fact = f"{backend.name}, with the network {'on' if options.network else 'off'}. Commands see {sees}."
        yield Finding(Status.OK, "Sandbox", fact, "\n".join(backend.shortcomings))
        yield from _Commands.of(backend, configuration, options).try_all()


@value_type
class _Commands:
    """With a session's shell, variables and confinement, but none of the folders that a session makes."""

    backend: Backend
    confinement: Confinement
    env: Mapping[str, str]

    @classmethod
    def of(cls, backend: Backend, configuration: Configuration, options: ShellOptions) -> "_Commands":
        root = configuration.root
        usual = default_confinement(root, [root], UserFolders(os.environ), paths.state_dir() / "scratch")
        confinement = replace(usual, writable=[*usual.writable, *options.allowed_paths], network=options.network)
        return cls(backend, confinement, command_environment(configuration.command_env, options.variables))

    def try_all(self) -> Iterator[Finding]:
        project, worked = self.confinement.cwd, []
        lines = {"make a temporary file": _TEMPORARY_FILE}
        lines |= {"commit with git": _COMMIT} if find_program("git", self.env) else {}
        for job, line in lines.items():
            if not (error := self._confined(line)):
                worked.append(job)
            elif _error_of(Wrapped(shell_argv(line, self.env), dict(self.env))):
                yield Finding(Status.NOTE, "Commands", f"They cannot {job}, with the sandbox or without it.", error)
            else:
                yield self._failure(job, error)
        if os.access(project, os.W_OK):
            if error := self._write_in(project):
                yield self._failure("write in the project", error)
            else:
                worked.append("write in the project")
        outside = self._folder_outside()
        is_refused = bool(outside and self._write_in(outside))
        if outside and not is_refused:
            fact = f"{self.backend.name} let one write in {outside}, so it does not protect your files."
            yield Finding(Status.BROKEN, "Commands", fact, "Reinstall it, or choose another with GEMINI_SANDBOX.")
        if worked:  # or else the refusal proves nothing
            refusal = f" A write in {outside} is refused." if is_refused else ""
            yield Finding(Status.OK, "Commands", f"In the sandbox they can {', '.join(worked)}.{refusal}")

    def _failure(self, job: str, error: str) -> Finding:
        return Finding(
            Status.BROKEN, "Commands", f"Under {self.backend.name} they cannot {job}.", f"{error}\n{_WAY_OUT}"
        )

    def _folder_outside(self) -> Path | None:
        """One that you can write, and a command should not."""
        allowed = real_paths([*self.confinement.writable, *self.confinement.extensible])
        for folder in real_paths([Path.home(), self.confinement.cwd.parent, Path("/var/tmp")]):
            if os.access(folder, os.W_OK) and not paths.is_within_any(folder, allowed):
                return folder
        return None

    def _write_in(self, folder: Path) -> str:
        """Why no file appeared. Empty if one did."""
        file = folder / f".acp-doctor-{os.urandom(4).hex()}"
        try:
            error = self._confined(f": > {shlex.quote(str(file))}")
            return "" if file.exists() else error or "The command succeeded, but its file did not reach the disk."
        finally:
            with suppress(OSError):
                file.unlink()

    def _confined(self, line: str) -> str:
        try:
            return _error_of(self.backend.wrap(self.confinement, shell_argv(line, self.env), self.env))
        except SandboxError as error:
            return str(error)


def _error_of(command: Wrapped) -> str:
    """Empty if it succeeds."""
    try:
        trial.run_wrapped(command)
    except SandboxError as error:
        return visible(str(error))
    return ""
