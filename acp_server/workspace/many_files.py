"""Work on many files, in few round trips to the editor.

Reads always overlap. Changes overlap only where the editor is far away: each would wait behind the others between its
last read and its write, which is the one moment at which typing can be lost.
"""

import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from acp_server.base.overlapping import Item, Result, overlapped

READS_AT_ONCE = 256
CHANGES_AT_ONCE = 32
FAR_SECONDS = 0.025
_BURSTS_REMEMBERED = 3  # a busy machine or a large file makes one answer slow


class Distance:
    """Whether the editor is far away, by its quickest answer in each of the last bursts of reads."""

    def __init__(self, far_seconds: float) -> None:
        self._far_seconds = far_seconds
        self._quickest = deque([0.0] * _BURSTS_REMEMBERED, maxlen=_BURSTS_REMEMBERED)
        self._unanswered = 0
        self._burst_has_answer = False

    @contextmanager
    def timing(self) -> Iterator[None]:
        """Wraps one read."""
        self._burst_has_answer &= bool(self._unanswered)
        self._unanswered += 1
        started = time.monotonic()
        try:
            yield
        finally:
            self._unanswered -= 1
        seconds = time.monotonic() - started
        self._quickest.append(min(seconds, self._quickest.pop()) if self._burst_has_answer else seconds)
        self._burst_has_answer = True

    def changes_at_once(self) -> int:
        return CHANGES_AT_ONCE if min(self._quickest) >= self._far_seconds else 1


def disk_changes_at_once() -> int:
    """For changes that write no buffer, and so can lose no typing."""
    return CHANGES_AT_ONCE


def reads_at_once() -> int:
    return READS_AT_ONCE


async def read_each(read: Callable[[Item], Awaitable[Result]], items: Iterable[Item]) -> list[Result]:
    """`overlapped`, for work that changes no file."""
    return await overlapped(read, items, reads_at_once)


async def for_each_path(
    work: Callable[[Path], Awaitable[Result]], paths: Iterable[Path], at_once: Callable[[], int]
) -> dict[Path, Result]:
    """`overlapped`, but a path waits for each earlier one that is above it, below it, or differs only in case."""
    ordered, results = list(paths), dict[Path, Result]()
    for group in independent_groups(ordered):
        results.update(zip(group, await overlapped(work, group, at_once), strict=True))
    return {path: results[path] for path in ordered}


def independent_groups(paths: Iterable[Path]) -> list[list[Path]]:
    """As few groups as can be, such that paths which overlap are in different groups, and keep their order."""
    groups: list[list[Path]] = []
    # By a name's parts: the first group after that of the name itself, and after those of all that is under it.
    after, after_contents = dict[tuple[str, ...], int](), dict[tuple[str, ...], int]()
    for path in paths:
        name = tuple(part.casefold() for part in path.parts)
        upwards = [name[:length] for length in range(len(name), 0, -1)]
        index = max(after_contents.get(name, 0), *(after.get(each, 0) for each in upwards))
        if index == len(groups):
            groups.append([])
        groups[index].append(path)
        after[name] = index + 1
        for each in upwards:
            after_contents[each] = max(after_contents.get(each, 0), index + 1)
    return groups
