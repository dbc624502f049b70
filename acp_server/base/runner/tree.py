"""Finding and ending every process that descends from this one, on POSIX."""

import _signal as signal  # type: ignore[import-not-found]  # `signal` adds enums, which are slow to import
import os
import sys
import time

_PR_SET_CHILD_SUBREAPER = 36
_PF_EXITING = 4
#: Time to remove lock files and the like, between SIGTERM and SIGKILL.
_GRACE_SECONDS = 0.3
_GIVE_UP_SECONDS = 2.0


def adopt_orphans() -> None:
    """On Linux, a descendant whose parent has gone becomes our child, so that a daemon cannot leave the tree."""
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


class Tree:
    def __init__(self, leader: int) -> None:
        """`leader` is our child, and leads a process group."""
        self._leader = leader
        self.status: int | None = None  # the leader's exit code, or minus its signal
        self._is_exiting = False

    def reap(self) -> bool:
        """Collect the dead, and say whether anything still lives."""
        if sys.platform == "win32":
            raise OSError("Windows has job objects instead.")
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self._leader:
                    self.status = os.waitstatus_to_exitcode(ended[1])
        except ChildProcessError:
            # Where orphans are not adopted, the process group is all that is left to go by.
            return sys.platform != "linux" and _send(-self._leader, 0)
        return not self._is_exiting

    def look_for_life(self) -> None:
        """From now on, count processes that can do nothing more as gone. Only Linux tells.

        The last process of a sandbox with layers takes long to go, since their unmounting syncs the whole file system.
        """
        self._is_exiting = sys.platform == "linux" and _all_are_exiting()

    def end(self) -> int:
        """Return how many processes had to be ended."""
        if not self.reap():
            return 0
        found = self._signal_all(signal.SIGTERM)
        started = time.monotonic()
        while self.reap() and (waited := time.monotonic() - started) < _GIVE_UP_SECONDS:
            if waited > _GRACE_SECONDS:
                self._signal_all(signal.SIGKILL)
            time.sleep(0.005)
        return max(found, 1)

    def _signal_all(self, number: int) -> int:
        processes = _processes()
        children: dict[int, list[int]] = {}
        for pid, parent, _ in processes:
            children.setdefault(parent, []).append(pid)
        family = [os.getpid()]
        for pid in family:
            family += children.pop(pid, [])
        # The group gets its signal in one step, which no fork can outrun.
        grouped = {pid for pid, _, group in processes if group == self._leader}
        if grouped or not processes:
            _send(-self._leader, number)
        return len(grouped) + sum(_send(pid, number) for pid in family[1:] if pid not in grouped)


def _send(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except OSError:
        return False
    return True


def _all_are_exiting() -> bool:
    ours = _children()
    try:
        for pid in ours:
            with open(f"/proc/{pid}/stat", "rb") as stat:
                fields = stat.read().rpartition(b")")[2].split()
            flags, threads = int(fields[6]), int(fields[17])
            with open(f"/proc/{pid}/status", "rb") as status:
                ids = next(row for row in status if row.startswith(b"NSpid:")).split()
            # Any other process could still leave orphans. The first of a namespace takes its own along.
            if not flags & _PF_EXITING or threads > 1 or ids[-1] != b"1":
                return False
    except (OSError, IndexError, StopIteration):
        return False
    return bool(ours)


def _children() -> list[int]:
    us = os.getpid()
    try:
        with open(f"/proc/{us}/task/{us}/children", "rb") as file:
            return [*map(int, file.read().split())]
    except OSError:  # not every kernel has the file
        return [pid for pid, parent, _ in _processes() if parent == us]


def _processes() -> list[tuple[int, int, int]]:
    """The id, parent and group of every process."""
    rows = []
    if sys.platform == "linux":
        for name in filter(str.isdigit, os.listdir("/proc")):
            try:
                with open(f"/proc/{name}/stat", "rb") as stat:
                    _, parent, group, *_ = stat.read().rpartition(b")")[2].split()
            except (OSError, ValueError):
                continue
            rows.append((int(name), int(parent), int(group)))
    else:
        with os.popen("/bin/ps -A -o pid= -o ppid= -o pgid=") as listing:
            rows = [(int(pid), int(ppid), int(pgid)) for pid, ppid, pgid in map(str.split, listing)]
    return rows
