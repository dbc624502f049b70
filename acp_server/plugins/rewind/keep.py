"""Where snapshots live: a working repository for each open session, and the few blobs that a conversation keeps.

These calls block.
"""

import contextlib
import re
import secrets
import shutil
import zlib
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock

from acp_server.config.files import PRIVATE_FILE, PRIVATE_FOLDER
from acp_server.conversations.checkpoints import ShadowFile
from acp_server.workspace.versions import Saved, Version

_OBJECT_ID = re.compile(r"[0-9a-f]{40,64}")


class WorkingFolder:
    """Locked while in use, so that one left by a killed server can be told apart."""

    def __init__(self, parent: Path) -> None:
        self.path = parent / secrets.token_hex(8)
        self._lock = _lock_of(self.path)

    def make(self) -> None:
        """Also removes those that nobody holds. Raises `OSError`."""
        for folder in (self.path.parent.parent, self.path.parent):
            folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        if not self._lock.is_locked:
            self._lock.acquire()
        self.path.mkdir(PRIVATE_FOLDER, exist_ok=True)
        for other in self.path.parent.iterdir():
            if other != self.path and other.is_dir():
                _remove_if_free(other)

    def remove(self) -> None:
        if self._lock.is_locked:
            self._lock.release()
            _remove_if_free(self.path)


class KeptBlobs:
    """Copies of git's loose objects, each named by its id."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def add(self, files: Iterable[ShadowFile], repository: Path) -> None:
        """Raises `OSError`."""
        self._folder.mkdir(PRIVATE_FOLDER, exist_ok=True)
        for blob in {file.blob for file in files}:
            if not (self._folder / blob).exists():
                draft = repository / "draft"  # so that a kill leaves no half of a blob under its name
                shutil.copyfile(repository / "objects" / blob[:2] / blob[2:], draft)
                draft.replace(self._folder / blob)

    def versions(self, files: Iterable[ShadowFile]) -> dict[ShadowFile, Version]:
        """Those that are there and whole."""
        found = {}
        for file in set(files):
            with contextlib.suppress(OSError, zlib.error):
                if _OBJECT_ID.fullmatch(file.blob):
                    _header, _, data = zlib.decompress((self._folder / file.blob).read_bytes()).partition(b"\0")
                    found[file] = Version.of(Saved(data, file.mode))
        return found


def _lock_of(folder: Path) -> FileLock:
    return FileLock(folder.with_suffix(".lock"), timeout=0, mode=PRIVATE_FILE, thread_local=False)


def _remove_if_free(folder: Path) -> None:
    with contextlib.suppress(OSError):  # filelock's timeout is one
        with _lock_of(folder):
            shutil.rmtree(folder, ignore_errors=True)
        folder.with_suffix(".lock").unlink()
