"""Folders that no confined command can see, for the copies of unsaved text and the sockets to runners."""

import os
import re
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from acp_server import NAME
from acp_server.base.private_files import PRIVATE_FOLDER
from acp_server.config.paths import state_dir

_PREFIX = "session-"
_MARKER = "in-use"
#: A socket's address is short, and an editor may not quote the path of what its terminal runs.
_USABLE = re.compile(r"[\w/.-]{1,80}")


def runtime_dir() -> Path:
    """Shared by the user's sessions, and made if need be. Raises `OSError`.

    It is in /tmp only as a last resort, since Landlock cannot keep a command from writing there.
    """
    if sys.platform == "win32":
        raise OSError("Windows has neither a sandbox nor Unix sockets.")
    session = os.environ.get("XDG_RUNTIME_DIR", "")
    first = [Path(session, NAME)] if os.path.isabs(session) and os.path.isdir(session) else []
    for folder in (*first, state_dir() / "run", Path("/tmp", f"{NAME}-{os.getuid()}")):
        with suppress(OSError):
            if _USABLE.fullmatch(str(folder)):
                folder.parent.mkdir(mode=PRIVATE_FOLDER, parents=True, exist_ok=True)
                folder.mkdir(mode=PRIVATE_FOLDER, exist_ok=True)
                if folder.lstat().st_uid == os.getuid() and os.access(folder, os.W_OK):
                    return folder.resolve()
    raise OSError(f"no private folder can be made, not even {folder}")


class PrivateFolder:
    """A session's. It is locked while in use, so that one left by a killed server can be told apart."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=runtime_dir()))
        self._lock = _lock(self.path, shared=True)
        (self.path / _MARKER).mkdir()

    def remove(self) -> None:
        """Blocks."""
        shutil.rmtree(self.path, ignore_errors=True)
        os.close(self._lock)

    def remove_abandoned(self) -> None:
        """The other such folders that nobody holds. Blocks."""
        with suppress(OSError):
            os.close(_lock(self.path, shared=False))
            return  # our own lock did not hold, so locks say nothing on this file system
        for marker in self.path.parent.glob(f"{_PREFIX}*/{_MARKER}"):
            with suppress(OSError):
                os.close(_lock(marker.parent, shared=False))
                shutil.rmtree(marker.parent, ignore_errors=True)


def _lock(path: Path, *, shared: bool) -> int:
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
