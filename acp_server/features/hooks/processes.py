"""Running hook commands: input on stdin, bounded output, and no process that outlives the session."""

import contextlib
import os
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import anyio
import webencodings
from anyio.abc import Process, TaskGroup

from acp_server.base.command_lines import shell_argv, tethered
from acp_server.base.processes import collect, feed, start_process
from acp_server.features.hooks.hook import HookError

MAX_OUTPUT_BYTES = 16_000_000
#: How long the pipes are read after a command has exited, while something that it started holds them open.
_STRAGGLER_SECONDS = 0.25
_ENDING_SECONDS = 3
_NAMES = "GEMINI_PROJECT_DIR|GEMINI_CWD|GEMINI_PLANS_DIR|GEMINI_SESSION_ID|CLAUDE_PROJECT_DIR"
_QUOTED_OR_VARIABLE = re.compile(rf"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(\$(?:{_NAMES})\b|\$\{{(?:{_NAMES})\}})""", re.S)


def with_variables_whole(line: str) -> str:
    """`$GEMINI_PROJECT_DIR/check.sh` is the documented spelling, and must work in a folder with a space in its name."""
    if sys.platform == "win32":
        return re.sub(rf"\$(?=(?:{_NAMES})\b)", "$env:", line) + "\nif ($LASTEXITCODE) { exit $LASTEXITCODE }"
    return _QUOTED_OR_VARIABLE.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], line)


class Processes:
    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks

    async def run(self, line: str, stdin: bytes, cwd: Path, env: Mapping[str, str]) -> tuple[int, str, str]:
        """The exit code, stdout and stderr. Cancelling ends the command and all that it started."""
        report, theirs = os.pipe()
        try:
            argv = tethered(shell_argv(with_variables_whole(line), env), reports_to=theirs)
            inherited = () if sys.platform == "win32" else (theirs,)
            process = await start_process(argv, cwd=cwd, env=env, start_new_session=True, pass_fds=inherited)
        except BaseException as error:  # a cancel too
            os.close(report)
            if isinstance(error, OSError | ValueError):
                raise HookError(f"could not be started: {error}.") from None
            raise
        finally:
            os.close(theirs)
        try:
            return await _talk(process, stdin, report)
        except BaseException:
            _end(process)
            raise
        finally:
            os.close(report)
            self._tasks.start_soon(self._outwait, process)

    async def _outwait(self, process: Process) -> None:
        """It lasts as long as anything that the command started, or until the session's tasks are cancelled."""
        try:
            await process.wait()
        finally:
            _end(process)
            with anyio.move_on_after(_ENDING_SECONDS, shield=True):
                await process.aclose()


async def _talk(process: Process, stdin: bytes, report: int) -> tuple[int, str, str]:
    status = None
    outputs = bytearray(), bytearray()

    async with anyio.create_task_group() as talking:
        talking.start_soon(feed, process.stdin, stdin)
        async with anyio.create_task_group() as reading:
            reading.start_soon(collect, process.stdout, outputs[0], MAX_OUTPUT_BYTES, talking.cancel_scope)
            reading.start_soon(collect, process.stderr, outputs[1], MAX_OUTPUT_BYTES, talking.cancel_scope)
            status = await _exit_of(process, report)
            reading.cancel_scope.deadline = anyio.current_time() + _STRAGGLER_SECONDS
        talking.cancel_scope.cancel()
    if status is None or max(map(len, outputs)) > MAX_OUTPUT_BYTES:
        raise HookError(f"was stopped: it wrote more than {MAX_OUTPUT_BYTES // 1_000_000} MB.")
    stdout, stderr = (webencodings.decode(bytes(output), "utf-8")[0] for output in outputs)
    return status, stdout, stderr


async def _exit_of(process: Process, report: int) -> int:
    if sys.platform != "win32":
        await anyio.wait_readable(report)
        if status := os.read(report, 16):
            return int(status)
    while process.returncode is None:  # `wait` can also wait for the pipes, which a background process keeps open
        with anyio.move_on_after(_STRAGGLER_SECONDS):
            await process.wait()
    return process.returncode


def _end(process: Process) -> None:
    if process.returncode is None:
        with contextlib.suppress(OSError):
            if sys.platform == "win32":
                argv, quiet = ["taskkill", "/T", "/F", "/PID", str(process.pid)], subprocess.DEVNULL
                subprocess.Popen(argv, stdin=quiet, stdout=quiet, stderr=quiet)
            else:
                process.terminate()
