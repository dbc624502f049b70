"""Tells what the user saved during a command from what the command wrote.

The disk does not say who wrote a file. But a file whose buffer held typing, and which now agrees with it, was saved.
For the others there are only signs, so a change that is taken for the user's is still recorded.
"""

import os
import re
import sys
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import anyio
import anyio.to_thread

from acp_server.conversations.checkpoints import ShadowChange
from acp_server.policy.shell import analyse, command_only_looks
from acp_server.workspace.ignoring import without_links
from acp_server.workspace.named_files import named_files
from acp_server.workspace.staleness import BufferState
from acp_server.workspace.workspace import Workspace

POLL_SECONDS = 0.25
_REST_PER_EFFORT = 20  # an editor that is slow to answer is asked less often

#: An editor does not reload a buffer that holds typing, so after a command's write the two differ in one of these ways.
_WRITTEN_UNDER_TYPING = (BufferState.MERGED, BufferState.CONFLICT, BufferState.ORPHANED, BufferState.MISSING)
APART_SECONDS = 0.5

_WRITE_ONLY_WHAT_THEY_NAME = {"[", "cat", "chmod", "cp", "echo", "ln", "mkdir", "mv", "printf", "rm", "rmdir", "sed"}


class Saves:
    def __init__(self, workspace: Workspace, line: str, cwd: Path) -> None:
        self._workspace, self._line, self._cwd = workspace, line, cwd
        self._started = self._ended = time.time()
        self._watching = anyio.CancelScope()
        self.typed_in: set[Path] = set()

    async def watch(self) -> None:
        rest = POLL_SECONDS
        with self._watching:
            while True:
                await anyio.sleep(rest)
                started = time.monotonic()
                self.typed_in.update(await self._workspace.unsaved.being_typed_in())
                rest = max(POLL_SECONDS, (time.monotonic() - started) * _REST_PER_EFFORT)

    def stop(self) -> None:
        self._watching.cancel()
        self._ended = time.time()

    async def among(self, changes: Sequence[ShadowChange], edited: Collection[Path]) -> set[Path]:
        """The files that the user saved. `edited` are those that the agent has written, which formatters rewrite."""
        if not changes:
            return set()
        changed = {change.path for change in changes}
        names = {path: without_links(self._workspace.root, path) for path in self.typed_in}
        found = await self._workspace.reader.snapshots(path for path, name in names.items() if name in changed)
        saved = {names[path] for path, snapshot in found.items() if snapshot.state not in _WRITTEN_UNDER_TYPING}
        unseen = [change for change in changes if change.path not in names.values()]
        return saved | await anyio.to_thread.run_sync(self._by_the_signs, unseen, edited)

    def _by_the_signs(self, changes: Sequence[ShadowChange], edited: Collection[Path]) -> set[Path]:
        files = [change for change in changes if change.after and change.after.blob]
        found = {}
        for change in files:
            with suppress(OSError):
                found[change.path] = os.lstat(change.path)
        times = {path: status.st_mtime for path, status in found.items()}
        alone = written_alone(self._line, times, self._started, self._ended).difference(edited)
        if self._workspace.companion and self._workspace.companion.can_read:  # it would have shown the typing
            alone -= {change.path for change in files if change.before}
        theirs = alone | out_of_reach(self._line, (path for path, status in found.items() if status.st_nlink == 1))
        through_links = (without_links(self._workspace.root, path) for path in named_files(self._line, self._cwd))
        return theirs.difference(through_links) if theirs else theirs


_WRITE_ONLY_WHAT_THEY_NAME |= {"sleep", "tee", "test", "touch", "true", "truncate"}
#: A pattern, an expansion, an escape, or `.` and `..`.
_NAMES_UNSEEN = re.compile(r"""[*?{$`~\\]|\[\S|(?<![\w.])\.\.?(?![\w.])(?!/\w)|\w['"]+\w""")
_LOCK_FILE = re.compile(r".*[.-]lock(b|\.\w+)?|go\.sum")


# For files whose buffers nobody saw, these two are signs that a change was not the command's.
def out_of_reach(line: str, paths: Iterable[Path]) -> set[Path]:
    """If the line runs only programs that write where they are told to, the paths that it does not name."""
    analysis = analyse(line, powershell=sys.platform == "win32")
    if analysis.doubt or _NAMES_UNSEEN.search(line):
        return set()
    others = (command for command in analysis.commands if not command_only_looks(command))
    if any(command.words and command.words[0] not in _WRITE_ONLY_WHAT_THEY_NAME for command in others):
        return set()
    return {path for path in paths if not _is_named(path, line)}


def written_alone(line: str, times: Mapping[Path, float], started: float, ended: float) -> set[Path]:
    """A person saves one file, at any moment. A program writes several together, or as it starts or ends."""
    moments = sorted([started, ended, *times.values()])
    neighbours = zip(moments, moments[1:], moments[2:], strict=False)
    lonely = {at for last, at, following in neighbours if min(at - last, following - at) > APART_SECONDS}
    alone = (path for path, at in times.items() if at in lonely and started < at < ended)
    return {path for path in alone if not (_LOCK_FILE.fullmatch(path.name) or path.name in line)}


def _is_named(path: Path, line: str) -> bool:
    """Itself or a folder above it. The stem is for a backup, as from `sed -i.bak`."""
    names = [name for name in (*path.parts[1:], path.stem) if name in line]
    return any(re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.-])", line) for name in names)
