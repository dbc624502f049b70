"""The arguments that start a child process: under the shell, or tethered so that it cannot outlive the server."""

import base64
import os
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

_POWERSHELL = ("powershell.exe", "-NoProfile", "-NonInteractive", "-OutputFormat", "Text")
_POWERSHELL_PRELUDE = "$ProgressPreference='SilentlyContinue'; [Console]::OutputEncoding=[Text.UTF8Encoding]::new(); "


def installed_program(name: str) -> str | None:
    """Its path, by PATH less the relative entries, which would let a project supply the program."""
    return shutil.which(name, path=os.pathsep.join(filter(os.path.isabs, os.get_exec_path())))


def shell_argv(line: str, env: Mapping[str, str]) -> list[str]:
    if sys.platform == "win32":
        # Encoded, since PowerShell and the C runtime disagree about quotes on a command line.
        encoded = base64.b64encode((_POWERSHELL_PRELUDE + line).encode("utf-16-le")).decode()
        return [*_POWERSHELL, "-EncodedCommand", encoded]
    # A relative entry in PATH would let a project supply the shell.
    folders = os.pathsep.join(filter(os.path.isabs, [*os.get_exec_path(env), *os.defpath.split(os.pathsep)]))
    return [shutil.which("bash", path=folders) or "/bin/sh", "-c", "--", line]


def runner_argv(module: str) -> list[str]:
    """Runs `main` of a module in `runner/`. It is imported, since Python would compile a script afresh every time."""
    code = f"import sys; sys.path.append(sys.argv[1]); from runner.{module} import main; main(*sys.argv[2:])"
    return [sys.executable, "-I", "-S", "-c", code, str(Path(__file__).parent)]


def tethered(argv: Sequence[str], *, ends_with_input: bool = False, reports_to: int | None = None) -> list[str]:
    """Start this in a session of its own, and stop it with SIGTERM. On Windows it is `argv` itself.

    With `reports_to`, an inherited pipe, the program's exit code is written there, and what it left running stays.
    """
    if sys.platform == "win32":
        return list(argv)
    lifetime = "input" if ends_with_input else "parent" if reports_to is None else str(reports_to)
    return [*runner_argv("tether"), str(os.getpid()), lifetime, *argv]


def words_of(line: str) -> list[str]:
    """Split as a shell would, with nothing expanded. Raises `ValueError` for an open quote."""
    return shlex.split(line.replace("\\", "\\\\") if sys.platform == "win32" else line)
