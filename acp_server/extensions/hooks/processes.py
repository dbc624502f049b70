"""Running hook commands: input on stdin, bounded output, and no process that outlives the session."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import anyio
import webencodings
from anyio.abc import ByteReceiveStream, ByteSendStream, Process, TaskGroup

from acp_server.extensions.hooks.hook import HookError
from acp_server.tools.shell.command import Command
from acp_server.tools.shell.shell import shell_argv

MAX_OUTPUT_BYTES = 16_000_000
#: How long the pipes are read after a command has exited, while something that it started holds them open.
_STRAGGLER_SECONDS = 0.25
_PRUNING_SECONDS = 1
#: Is sent the process groups that are alive, and ends them when its stdin closes, as it does if we are killed.
_REAPER = 'while read -r line; do groups=$line; done; for group in $groups; do kill -s KILL -- "-$group"; done'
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
        self._groups: set[int] = set()
        self._reaper: subprocess.Popen[bytes] | None = None

    async def run(self, line: str, stdin: bytes, cwd: Path, env: Mapping[str, str]) -> tuple[int, str, str]:
        """The exit code, stdout and stderr. Cancelling ends the command and all that it started."""
        line = with_variables_whole(line)
        if sys.platform != "win32":  # it waits for an empty line, which is sent once the reaper knows of it
            line, stdin = f"read -r _ || exit; {line}", b"\n" + stdin
        argv = shell_argv(Command(line, cwd), env)
        try:
            with anyio.CancelScope(shield=True):  # or a cancel could lose track of it
                self._start_reaper()
                process = await anyio.open_process(argv, cwd=cwd, env=env, start_new_session=True)
        except (OSError, ValueError) as error:
            raise HookError(f"could not be started: {error}.") from None
        self._set_groups(self._groups | {process.pid})
        try:
            return await _talk(process, stdin)
        except BaseException:
            _kill(process.pid)
            raise
        finally:
            with anyio.move_on_after(_STRAGGLER_SECONDS, shield=True):
                await process.aclose()
            if _is_alive(process.pid):
                self._tasks.start_soon(self._forget_when_over, process.pid)
            else:
                self._set_groups(self._groups - {process.pid})

    async def close(self) -> None:
        if reaper := self._reaper:
            self._reaper = None
            await anyio.to_thread.run_sync(reaper.communicate)

    async def _forget_when_over(self, group: int) -> None:
        """Its number may then become somebody else's."""
        while _is_alive(group):  # noqa: ASYNC110 - it is no child of ours, so there is nothing to wait on
            await anyio.sleep(_PRUNING_SECONDS)
        self._set_groups(self._groups - {group})

    def _start_reaper(self) -> None:
        if not self._reaper and sys.platform != "win32":
            quiet = subprocess.DEVNULL
            self._reaper = subprocess.Popen(
                ["/bin/sh", "-c", _REAPER],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=quiet,
                stderr=quiet,
                env={},
                start_new_session=True,
            )

    def _set_groups(self, groups: set[int]) -> None:
        self._groups = groups
        if self._reaper and self._reaper.stdin:
            with contextlib.suppress(BrokenPipeError):
                self._reaper.stdin.write(f"{' '.join(map(str, groups))}\n".encode())


async def _talk(process: Process, stdin: bytes) -> tuple[int, str, str]:
    outputs = bytearray(), bytearray()

    async def collect(stream: ByteReceiveStream | None, output: bytearray) -> None:
        assert stream
        async for data in stream:
            output += data
            if len(output) > MAX_OUTPUT_BYTES:
                talking.cancel_scope.cancel()

    async with anyio.create_task_group() as talking:
        talking.start_soon(_feed, process.stdin, stdin)
        async with anyio.create_task_group() as reading:
            reading.start_soon(collect, process.stdout, outputs[0])
            reading.start_soon(collect, process.stderr, outputs[1])
            await _exit_of(process)
            reading.cancel_scope.deadline = anyio.current_time() + _STRAGGLER_SECONDS
        talking.cancel_scope.cancel()
    if process.returncode is None or max(map(len, outputs)) > MAX_OUTPUT_BYTES:
        raise HookError(f"was stopped: it wrote more than {MAX_OUTPUT_BYTES // 1_000_000} MB.")
    stdout, stderr = (webencodings.decode(bytes(output), "utf-8")[0] for output in outputs)
    return process.returncode, stdout, stderr


async def _exit_of(process: Process) -> None:
    """`wait` alone can also wait for the pipes, which a process left in the background keeps open."""
    while process.returncode is None:
        with anyio.move_on_after(_STRAGGLER_SECONDS):
            await process.wait()


async def _feed(stream: ByteSendStream | None, data: bytes) -> None:
    assert stream
    with contextlib.suppress(anyio.BrokenResourceError, anyio.ClosedResourceError, OSError):  # it need not read
        await stream.send(data)
        await stream.aclose()


def _kill(group: int) -> None:
    with contextlib.suppress(OSError):
        if sys.platform == "win32":
            quiet = subprocess.DEVNULL
            subprocess.Popen(["taskkill", "/T", "/F", "/PID", str(group)], stdin=quiet, stdout=quiet, stderr=quiet)
        else:
            os.killpg(group, signal.SIGKILL)


def _is_alive(group: int) -> bool:
    if sys.platform == "win32":
        return False
    try:
        os.killpg(group, 0)
    except OSError:
        return False
    return True
