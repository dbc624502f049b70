"""The user's own editor and pager, which have the terminal while they run."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import anyio
from prompt_toolkit.application import in_terminal

from acp_server.base.private_files import PRIVATE_FOLDER
from acp_server.config.paths import state_dir
from acp_server.workspace.encoding import as_shown, normalise
from sandbox.programs import find_program


class ProgramError(Exception):
    pass


async def edit(text: str, name: str, keep: Callable[[str], None]) -> None:
    """`keep` gets what was saved, even if the chat ends meanwhile. `name` tells the editor the language."""
    command = _command(("VISUAL", "EDITOR"), ("editor", "nano", "vi", "notepad"))
    given = as_shown(text).encode()
    state_dir().mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
    # Not in the shared temporary folder, where a sandboxed command could read or change it.
    with tempfile.TemporaryDirectory(prefix="editing-", dir=state_dir()) as folder:
        file, code = Path(folder, name), 0
        file.write_bytes(given)
        try:
            code = await _run([*command, str(file)])
        finally:
            if not code and (saved := file.read_bytes()) != given:
                words = normalise(saved.decode("utf-8-sig", errors="replace"))
                keep(words if text.endswith("\n") else words.removesuffix("\n"))  # which most editors add
    if code:
        raise ProgramError(f"The editor ended with code {code}, so nothing was changed.")


async def page(lines: Sequence[str]) -> None:
    text = "".join(f"{line}\n" for line in lines).encode()
    await _run(_command(("PAGER",), ("less", "more")), text, {"LESS": f"{os.environ.get('LESS', '')} -R"})


def _command(variables: Sequence[str], usual: Sequence[str]) -> list[str]:
    chosen = next(filter(None, (os.environ.get(name, "").strip() for name in variables)), None)
    for line in [chosen] if chosen else usual:
        with contextlib.suppress(ValueError):  # an unclosed quote
            program, *arguments = shlex.split(line.replace("\\", "/") if sys.platform == "win32" else line)
            if found := find_program(os.path.expanduser(program)):
                return [found, *arguments]
    raise ProgramError(f"{chosen or usual[0]} was not found. Name a program in the variable {variables[0]}.")


async def _run(command: Sequence[str], text: bytes | None = None, env: Mapping[str, str] = {}) -> int:
    async with in_terminal():
        before = signal.signal(signal.SIGINT, lambda number, frame: None)  # Ctrl+C is meant for the program
        try:
            stdin, env = None if text is None else subprocess.PIPE, {**os.environ, **env}
            async with await anyio.open_process(command, stdin=stdin, stdout=None, stderr=None, env=env) as process:
                if process.stdin and text:
                    with contextlib.suppress(anyio.BrokenResourceError):  # the user left before the end
                        await process.stdin.send(text)
                        await process.stdin.aclose()
                try:
                    return await process.wait()
                finally:
                    if process.returncode is None:
                        process.terminate()
        finally:
            signal.signal(signal.SIGINT, before)
