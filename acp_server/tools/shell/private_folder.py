"""A session's temporary folder. It is locked while in use, so that one left by a killed server can be told apart."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from acp_server.tools.shell.runner.stand_ins import lock

_PREFIX = "acp-"
_MARKER = "acp-server-session"


class PrivateFolder:
    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
        self._lock = lock(self.path, shared=True)
        (self.path / _MARKER).touch()

    def remove(self) -> None:
        """Blocks."""
        shutil.rmtree(self.path, ignore_errors=True)
        os.close(self._lock)

    def remove_abandoned(self) -> None:
        """The user's other such folders that nobody holds. Blocks."""
        with suppress(OSError):
            os.close(lock(self.path, shared=False))
            return  # our own lock did not hold, so locks say nothing on this file system
        for marker in self.path.parent.glob(f"{_PREFIX}*/{_MARKER}"):
            with suppress(OSError):
                if marker.parent.lstat().st_uid == self.path.stat().st_uid:
                    os.close(lock(marker.parent, shared=False))
                    shutil.rmtree(marker.parent, ignore_errors=True)
