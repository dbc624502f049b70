"""Starting a program that needs its own stdin and stdout, so that it cannot outlive the server."""

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path


def tethered(argv: Sequence[str], *, ends_with_input: bool = False, reports_to: int | None = None) -> list[str]:
    """Start this in a session of its own, and stop it with SIGTERM. On Windows it is `argv` itself.

    With `reports_to`, an inherited pipe, the program's exit code is written there, and what it left running stays.
    """
    if sys.platform == "win32":
        return list(argv)
    code = "import sys; sys.path.append(sys.argv[1]); from runner.tether import main; main(*sys.argv[2:])"
    lifetime = "input" if ends_with_input else "parent" if reports_to is None else str(reports_to)
    return [sys.executable, "-I", "-S", "-c", code, str(Path(__file__).parent), str(os.getpid()), lifetime, *argv]


def words_of(line: str) -> list[str]:
    """Split as a shell would, with nothing expanded. Raises `ValueError` for an open quote."""
    return shlex.split(line.replace("\\", "\\\\") if sys.platform == "win32" else line)
