"""Tells the versions on disk that we made, by a command or a write, from those that may be the user's own saves."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from acp_server.workspace import disk
from acp_server.workspace.disk import Stamp

REMEMBERED_COMMANDS = 64
_TICK_SECONDS = 0.01  # by which the clock of file times lags


class DiskHistory:
    def __init__(self) -> None:
        self.looked_at: dict[Path, Stamp | None] = {}  # each file at the last look, oldest first
        self.changes = 0  # counts our own commands and writes
        self._ours: dict[Path, Stamp | None] = {}
        self._running_commands = 0
        self._command_times: deque[tuple[float, float]] = deque(maxlen=REMEMBERED_COMMANDS)

    def is_ours(self, path: Path, stamp: Stamp | None) -> bool:
        if stamp and self._ours.get(path) == stamp:
            return True
        return bool(self._running_commands and self.looked_at.get(path, stamp) != stamp)

    def is_from_a_commands_time(self, stamp: Stamp | None) -> bool:
        return bool(stamp and any(start <= stamp.changed_at <= end for start, end in self._command_times))

    def saw(self, path: Path, stamp: Stamp | None, *, is_ours: bool) -> None:
        self.looked_at.pop(path, None)
        self.looked_at[path] = stamp
        if is_ours:
            self._ours[path] = stamp

    def claim(self, path: Path) -> None:
        """Record that we made the version that is on disk now."""
        self._ours[path] = disk.stamp(path)

    def disown(self, path: Path) -> None:
        self._ours.pop(path, None)

    def forget(self, path: Path) -> None:
        self.looked_at.pop(path, None)
        self.disown(path)

    @contextmanager
    def command(self) -> Iterator[list[Path]]:
        """Count what changes on disk inside this block as our doing. Afterwards, the list has those files."""
        before, changed, started = {path: disk.stamp(path) for path in self.looked_at}, list[Path](), time.time()
        # Where the user has saved since our last look, the two changes could not be told apart.
        for path, stamp in before.items():
            if stamp not in (self.looked_at[path], self._ours.get(path)):
                del self.looked_at[path]
        self._running_commands += 1
        try:
            yield changed
        finally:
            self._running_commands -= 1
            self.changes += 1
            self._command_times.append((started - _TICK_SECONDS, time.time()))
            changed += [path for path in self.looked_at if path not in before or disk.stamp(path) != before[path]]
            for path in changed:
                if path in before or self.is_from_a_commands_time(disk.stamp(path)):
                    self.claim(path)
