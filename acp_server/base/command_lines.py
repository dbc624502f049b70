"""The arguments that start a child process: under the shell, or tethered so that it cannot outlive the server."""

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sandbox.programs import find_program

_CREATE_NO_WINDOW = 0x0800_0000
#: The options that keep a child from our terminal: a session of its own, or on Windows a hidden console.
APART: Mapping[str, Any] = (
    {"creationflags": _CREATE_NO_WINDOW} if sys.platform == "win32" else {"start_new_session": True}
)


def shell_argv(line: str, env: Mapping[str, str]) -> list[str]:
    if sys.platform == "win32":
        from acp_server.base.powershell import powershell_argv

        return powershell_argv(line, env)
    return [find_program("bash", env) or find_program("bash", {}) or "/bin/sh", "-c", "--", line]


def runner_argv(module: str) -> list[str]:
    """Runs `main` of a module in `runner/`. It is imported, since Python would compile a script afresh every time."""
    code = f"import sys; sys.path.append(sys.argv[1]); from runner.{module} import main; main(*sys.argv[2:])"
    return [sys.executable, "-I", "-S", "-c", code, str(Path(__file__).parent)]


def tethered(argv: Sequence[str], *, ends_with_input: bool = False, reports_to: int | None = None) -> list[str]:
    """Start this with `APART`, and stop it by terminating it. `argv` begins with the path of a program.

    With `reports_to`, an inherited pipe, the program's exit code is written there, and what it left running stays.
    Windows has no such pipe: there the tether's own exit code tells, and what is left stays until the server ends.
    """
    lifetime = "input" if ends_with_input else "parent" if reports_to is None else str(reports_to)
    return [*runner_argv("windows_tether" if sys.platform == "win32" else "tether"), str(os.getpid()), lifetime, *argv]


def words_of(line: str) -> list[str]:
    """Split as a shell would, with nothing expanded. Raises `ValueError` for an open quote."""
    return shlex.split(line.replace("\\", "\\\\") if sys.platform == "win32" else line)
