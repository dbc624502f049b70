"""Searching with the `rg` program, which gets neither the user's configuration nor our environment."""

import contextlib
import os
import re
import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream

from acp_server.base.processes import start_process
from acp_server.base.threads import run_by_size
from acp_server.base.values import value_type
from acp_server.workspace.disk import MAX_TEXT_BYTES
from acp_server.workspace.errors import FileError
from acp_server.workspace.search.builtin import Builtin
from acp_server.workspace.search.engine import Walk, check_count
from acp_server.workspace.search.regex import Regex, bad_pattern
from sandbox.programs import find_program

_MAX_COMPLAINT_BYTES = 64_000
_POSITION = re.compile(rb"^(\d+):(\d+):", re.MULTILINE)


@value_type
class Ripgrep:
    program: str
    unbounded_seconds: float = 2

    @classmethod
    def find(cls) -> "Ripgrep | None":
        return cls(program) if (program := find_program("rg")) else None

    async def files(self, walk: Walk, containing: Regex) -> list[str]:
        flags = ["--files-with-matches", "--crlf", *_matching(containing)]
        if not containing.is_spelt_out:
            # With an encoding named, a BOM still wins, and a byte that is not UTF-8 is a character that `.` matches.
            flags.append("--encoding=utf-8")
        # Asking each file's size adds a fifth to a search, so that waits until a huge file may be holding one up.
        with anyio.move_on_after(self.unbounded_seconds):
            return await self._list(walk, flags)
        return await self._list(walk, [*flags, f"--max-filesize={MAX_TEXT_BYTES}"])

    async def _list(self, walk: Walk, flags: Sequence[str]) -> list[str]:
        names = bytearray()
        count = 0

        def take(chunk: bytes) -> None:
            nonlocal count
            count += chunk.count(0)
            check_count(walk.folder, count)
            names.extend(chunk)

        await self._run([*flags, *_walking(walk), "--null", "--path-separator=/", "--", "."], take, cwd=walk.folder)
        return await run_by_size(len(names), partial(_names, bytes(names)))

    async def locate(self, regex: Regex, text: bytes) -> dict[int, int]:
        if regex.is_plain_text:  # which both engines read alike, so a second process is not worth starting
            return await Builtin().locate(regex, text)
        output = bytearray()
        flags = ["--line-number", "--column", "--no-filename", "--text", "--encoding=none", "--max-columns=80"]
        await self._run([*flags, *_matching(regex), "--", "-"], output.extend, text=text)
        return {int(match[1]) - 1: int(match[2]) - 1 for match in _POSITION.finditer(output)}

    async def _run(
        self, flags: Sequence[str], take: Callable[[bytes], None], *, cwd: Path | None = None, text: bytes | None = None
    ) -> None:
        try:
            process = await start_process(
                [self.program, "--no-config", "--no-messages", "--no-ignore-messages", *flags],
                stdin=subprocess.DEVNULL if text is None else subprocess.PIPE,
                cwd=cwd,
                env={name: os.environ[name] for name in ("SYSTEMROOT",) if name in os.environ},
            )
        except OSError as error:
            raise FileError(f"Cannot run {self.program} in {cwd or 'this folder'}: {error.strerror}.") from error
        assert process.stdout
        assert process.stderr
        complaint = bytearray()
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_listen, process.stderr, complaint)
                if process.stdin and text is not None:
                    tasks.start_soon(_feed, process.stdin, text)
                async for chunk in process.stdout:
                    take(chunk)
            status = await process.wait()
        except ExceptionGroup as group:
            raise group.exceptions[0] from None
        finally:
            with anyio.CancelScope(shield=True):
                if process.returncode is None:
                    with contextlib.suppress(ProcessLookupError):
                        process.kill()
                await process.aclose()
        _check(status, complaint.decode(errors="replace").strip())


def _names(output: bytes) -> list[str]:
    return [name.removeprefix("./") for name in os.fsdecode(output).split("\0")[:-1]]


async def _listen(stderr: ByteReceiveStream, complaint: bytearray) -> None:
    async for chunk in stderr:
        complaint.extend(chunk[: _MAX_COMPLAINT_BYTES - len(complaint)])


async def _feed(stdin: ByteSendStream, text: bytes) -> None:
    with contextlib.suppress(anyio.BrokenResourceError, ConnectionError):  # it refused the pattern, and says so
        async with stdin:
            await stdin.send(text)


def _check(status: int, complaint: str) -> None:
    # 1 is no match. A silent 2 is a file that could not be opened.
    if status in (0, 1) or (status == 2 and (not complaint or "No files were searched" in complaint)):
        return
    if reason := re.search(r"^error: (.+)", complaint, re.MULTILINE) if "regex parse error" in complaint else None:
        raise bad_pattern(reason[1])
    raise FileError(f"ripgrep failed with status {status}: {complaint[:500] or 'it gave no reason'}")


def _matching(regex: Regex) -> list[str]:
    return ["--case-sensitive" if regex.case_sensitive else "--ignore-case", "--regexp", regex.source]


def _walking(walk: Walk) -> list[str]:
    flags = ["--hidden", "--no-ignore-dot", "--no-ignore-global"]
    if not walk.git_ignore:
        flags += ["--no-ignore"]
    elif not walk.in_repository:
        flags += ["--no-require-git", "--no-ignore-parent"]
    if walk.depth:
        flags += [f"--max-depth={walk.depth}"]
    flags += [f"--glob={glob}" for glob in walk.pruning]
    # A type, because a file that --glob selects escapes .gitignore.
    flags += [f"--type-add=wanted:*{_in_either_case(ending)}" for ending in walk.endings]
    return [*flags, "--type=wanted"] if walk.endings else flags


def _in_either_case(text: str) -> str:
    return "".join(f"[{char}{char.upper()}]" if char.isalpha() else char for char in text)
