"""The project as it was before and after each command, kept apart from the user's own repository.

The work is done in a thread, one piece at a time. Failures raise `FileError`.
"""

import os
import stat
import threading
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

import anyio
import anyio.to_thread

from acp_server.base.threads import in_thread
from acp_server.base.values import value_type
from acp_server.conversations.checkpoints import CommandEnded, Move, ShadowChange, ShadowFile
from acp_server.features.rewind.blobs import KeptBlobs
from acp_server.features.rewind.differences import Differences, Held, differences
from acp_server.features.rewind.pace import Pace
from acp_server.features.rewind.tree import MAX_BYTES, File, Folder, TooLargeError, Tree
from acp_server.workspace.errors import FileError
from acp_server.workspace.ignoring import without_links
from acp_server.workspace.versions import Version

MAX_CREATED_FILES = 20_000  # by one command
MAX_MISSED_NAMES = 100
RETRY_SECONDS = 60  # after a folder proved too large, since finding that out takes a while

_CLOCK_SLACK_NS = 20_000_000  # a file's time comes from a coarser clock than ours
_T = TypeVar("_T")


@value_type
class Survey:
    tops: Sequence[tuple[Tree, Folder]]
    taken_ns: int


class Shadow:
    def __init__(self, shadows: Path, root: Path, conversation_id: str, pace: Pace) -> None:
        self._shadows, self._root, self._pace = shadows, root, pace
        self._kept = KeptBlobs(shadows / conversation_id)
        self._trees: dict[str, Tree] = {}
        self._too_large: dict[str, tuple[float, str]] = {}  # when, and why
        self._lock, self._closing = threading.Lock(), threading.Event()

    def has(self, folders: Iterable[Path]) -> bool:
        """Whether each has had its first snapshot, which is the slow one."""
        return all(top in self._trees and self._trees[top].latest for top in _outermost(folders))

    async def prepare(self, folders: Sequence[Path]) -> None:
        """A snapshot that nobody waits for yet, and which therefore gives way to reads and searches."""
        await self._in_turn(lambda: [self._snapshot(top, False) for top in _outermost(folders)])

    async def survey(self, folders: Sequence[Path], *, may_start_over: bool = False) -> Survey:
        """`may_start_over` if no earlier survey is in use, so that the versions which piled up can be dropped."""

        def take() -> Survey:
            taken_ns = time.time_ns() - _CLOCK_SLACK_NS
            return Survey([self._snapshot(top, may_start_over) for top in _outermost(folders)], taken_ns)

        with self._pace.hurry():
            return await self._in_turn(take)

    async def compare(self, before: Survey, *, may_bring_in: bool) -> tuple[CommandEnded, Survey]:
        """Keeps both sides of each change for good."""

        def work() -> tuple[CommandEnded, Survey]:
            taken_ns = time.time_ns() - _CLOCK_SLACK_NS
            after = Survey([(tree, tree.snapshot(ends_a_command=True)) for tree, _ in before.tops], taken_ns)
            found = {
                tree: differences(tree.root, old, new, may_bring_in=may_bring_in, started_ns=before.taken_ns)
                for (tree, old), (_, new) in zip(before.tops, after.tops, strict=True)
            }
            return self._keep(found), after

        with self._pace.hurry():
            return await self._in_turn(work)

    async def versions(self, files: Iterable[ShadowFile]) -> dict[ShadowFile, Version]:
        return await anyio.to_thread.run_sync(self._kept.versions, files)

    def close(self) -> None:
        """Returns at once. The system frees the same if the process ends first."""

        def release() -> None:
            with self._pace.hurry(), self._lock:
                for tree in self._trees.values():
                    tree.close()

        self._closing.set()
        threading.Thread(target=release, name="checkpoints", daemon=True).start()

    async def _in_turn(self, work: Callable[[], _T]) -> _T:
        def locked() -> _T:
            with self._lock:
                if self._closing.is_set():
                    raise FileError("The session is closing.")
                return work()

        try:
            return await in_thread(locked)
        except OSError as error:
            raise FileError(f"{error.filename or self._shadows}: {error.strerror}.") from error

    def _snapshot(self, top: str, may_start_over: bool) -> tuple[Tree, Folder]:
        _refuse_home(top)
        if (refusal := self._too_large.get(top)) and time.monotonic() - refusal[0] < RETRY_SECONDS:
            raise FileError(refusal[1])
        if may_start_over and top in self._trees and self._trees[top].pack.size > MAX_BYTES:
            self._trees.pop(top).close()
        if top not in self._trees:
            self._trees[top] = Tree(top, self._shadows, self._closing, self._pace)
        tree = self._trees[top]
        try:
            return tree, tree.snapshot()
        except TooLargeError as error:
            self._too_large[top] = time.monotonic(), str(error)
            if not tree.latest:
                self._trees.pop(top).close()
            raise

    def _keep(self, found: dict[Tree, Differences]) -> CommandEnded:
        changes, moves, missed = list[ShadowChange](), list[Move](), list[Path]()
        created = sum(old is None for each in found.values() for _, old, _ in each.changes)
        unrecorded = created if created > MAX_CREATED_FILES else 0
        for tree, each in found.items():
            name = self._namer()
            wanted = [change for change in each.changes if change[1] or not unrecorded]
            if wanted:
                self._kept.make_room(sum(node.stamp.size for _, *nodes in wanted for node in nodes if node))
            for path, old, new in wanted:
                change = ShadowChange(name(path), self._keep_one(tree, old), self._keep_one(tree, new))
                if change.before != change.after:
                    changes.append(change)
            moves += [Move(name(source), name(destination)) for source, destination in each.moves]
            missed += map(name, each.missed[:MAX_MISSED_NAMES])
        return CommandEnded(changes, moves, missed, unrecorded)

    def _keep_one(self, tree: Tree, node: Held | None) -> ShadowFile | None:
        if node is None:
            return None
        mode = node.stamp.mode
        blob = self._kept.add(tree.pack.read(node.content)) if isinstance(node, File) and node.content else ""
        return ShadowFile(blob, stat.S_IMODE(mode) if stat.S_ISREG(mode) else mode)

    def _namer(self) -> Callable[[str], Path]:
        """Spells a path as the editor does, where the project is reached through a link."""
        real_root = Path(os.path.realpath(self._root))
        if real_root == self._root:
            return Path
        return lambda path: without_links(self._root, Path(path).parent) / Path(path).name


def _outermost(folders: Iterable[Path]) -> Collection[str]:
    real = {Path(os.path.realpath(folder)) for folder in folders if os.path.isdir(folder)}
    return sorted(str(folder) for folder in real if real.isdisjoint(folder.parents))


def _refuse_home(top: str) -> None:
    """Reading all of one would copy its keys, download its cloud drives and set off the system's privacy prompts."""
    home = Path(os.path.realpath(os.path.expanduser("~")))
    if Path(top) in (home, *home.parents[-1:]) and not os.path.lexists(os.path.join(top, ".git")):
        raise FileError(f"{top} is your home folder or the whole disk. Open a project's own folder instead.")
