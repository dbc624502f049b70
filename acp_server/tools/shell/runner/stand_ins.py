"""Removing the files and folders that were made only so that something could be mounted on them.

Removing one also undoes the mounts on it. So each command that needs one holds a shared lock, in whichever session or
server it runs, and the last to leave removes it.
"""

import os
import sys

#: A path, the size of the file as it was made, and the path that its users lock. A folder comes after what it holds.
StandIn = tuple[str, int, str]


def lock(path: str | os.PathLike[str], *, shared: bool) -> int:
    """A descriptor that holds the lock until it is closed. Raises `BlockingIOError` rather than wait."""
    if sys.platform == "win32":
        raise OSError("Windows has no such locks.")
    import fcntl

    fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        fcntl.flock(fd, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(fd)
        raise
    except OSError:
        pass  # a file system without locks, where everyone takes themselves to be alone
    return fd


def remove_stand_ins(stand_ins: list[StandIn]) -> None:
    """One that is still in use stays. So does one that somebody has written to since, which is theirs."""
    held: dict[str, int] = {}
    for path, size, locked in stand_ins:
        try:
            if locked and locked not in held:
                held[locked] = lock(locked, shared=False)
            if os.path.isdir(path):
                os.rmdir(path)
            elif os.lstat(path).st_size == size:
                os.unlink(path)
        except OSError:
            continue
    for fd in held.values():
        os.close(fd)
