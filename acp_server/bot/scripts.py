"""Running the executables that a repository keeps for the bot: its reflexes and its own metrics."""

import contextlib
import os
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO

from acp_server.bot import FOLDER

DEFAULT_TIMEOUT_SECONDS = 300
DRY_RUN_VARIABLE = "ACP_BOT_DRY_RUN"


def executables(folder: Path, say: Callable[[str], None]) -> list[Path]:
    """In name order. A script that has lost its mode, as one committed on Windows does, is named."""
    found = []
    for path in sorted(folder.iterdir(), key=lambda path: path.name) if folder.is_dir() else ():
        if not path.is_file() or path.name.startswith(".") or path.name.endswith("~"):
            continue
        if os.access(path, os.X_OK):
            found.append(path)
        elif b"#!" in _first_line(path)[:5]:
            say(f"{path.name}: skipped, since it is not executable. Run `chmod +x` on it, and commit that.")
    return found


def run_script(
    path: Path, root: Path, environment: Mapping[str, str], timeout: float, output: IO[bytes] | None = None
) -> str | None:
    """Why it failed, or None. Nothing in its process group outlives it."""
    # A script can then call `acp-server`, however this one was started.
    search_path = os.pathsep.join([environment.get("PATH", os.defpath), sysconfig.get_path("scripts")])
    try:
        process = subprocess.Popen(
            [path],
            cwd=root,
            env={**environment, "PATH": search_path},
            stdin=subprocess.DEVNULL,
            stdout=output,
            start_new_session=True,
        )
    except OSError as error:
        return f"could not start ({error.strerror}). {_advice(path)}"
    try:
        code = process.wait(timeout)
    except subprocess.TimeoutExpired:
        return f"was stopped after {timeout:g} s. Raise --timeout if it needs longer."
    finally:
        if sys.platform != "win32":
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
    if code == 0:
        return None
    return f"exited with {code}. {_advice(path) if _first_line(path).endswith(_CRLF) else ''}".strip()


_CRLF = b"\r\n"


def _advice(path: Path) -> str:
    if _first_line(path).endswith(_CRLF):
        return "It has CRLF line ends; save it with LF."
    return "Its first line must be #! and the path of an installed interpreter, with no BOM."


def _first_line(path: Path) -> bytes:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.readline(256)
    return b""


def beat(
    root: Path, environment: Mapping[str, str], timeout: float, say: Callable[[str], None], *, dry_run: bool
) -> list[str]:
    """Run every reflex, and return the names of those that failed."""
    reflexes = executables(root / FOLDER / "reflexes", say)
    if not reflexes:
        say(f"There is no reflex in {FOLDER}/reflexes.")
    failed = []
    for reflex in reflexes:
        # We cannot hold back another program's writes, so a dry run takes only those that know of dry runs.
        if dry_run and DRY_RUN_VARIABLE.encode() not in reflex.read_bytes():
            say(f"Would run {reflex.name}. It does not mention {DRY_RUN_VARIABLE}, so it might write.")
            continue
        say(f"Running {reflex.name}")
        if failure := run_script(
            reflex, root, {**environment, **({DRY_RUN_VARIABLE: "1"} if dry_run else {})}, timeout
        ):
            say(f"{reflex.name} {failure}")
            failed.append(reflex.name)
    return failed
