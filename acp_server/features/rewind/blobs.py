"""Where the bytes of snapshots live: all of them while a session is open, and those that a command changed for good.

These calls block, and raise `OSError`.
"""

import contextlib
import errno
import hashlib
import re
import secrets
import shutil
import stat
import tempfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from acp_server.base.private_files import PRIVATE_FOLDER, open_privately, write_atomically
from acp_server.conversations.checkpoints import ShadowFile
from acp_server.workspace.versions import Saved, Version

MIN_FREE_BYTES = 500 * 2**20

_OBJECT_ID = re.compile(r"[0-9a-f]{40,64}")


class ByteRange(NamedTuple):
    start: int
    size: int


class Pack:
    """One file that only grows. It has no name, so it goes with the process, however that ends."""

    def __init__(self, folder: Path) -> None:
        _make_private(folder)
        self._folder = folder
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.size = 0

    def check_room(self, size: int) -> None:
        _make_private(self._folder)  # which may have been removed since
        _check_room(self._folder, size)

    def add(self, data: bytes) -> ByteRange:
        self._file.seek(self.size)
        self._file.write(data)
        self.size += len(data)
        return ByteRange(self.size - len(data), len(data))

    def read(self, at: ByteRange) -> bytes:
        self._file.seek(at.start)
        return self._file.read(at.size)

    def close(self) -> None:
        with contextlib.suppress(OSError):  # a full disk, for bytes that nobody needs now
            self._file.close()


class KeptBlobs:
    """A file for each content, named by its hash and laid out as git's loose objects are."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def make_room(self, size: int) -> None:
        _make_private(self._folder)
        _check_room(self._folder, size)

    def add(self, data: bytes) -> str:
        blob = b"blob %d\0%b" % (len(data), data)
        name = hashlib.sha256(blob).hexdigest()
        if not (self._folder / name).exists():
            draft = self._folder / f"draft-{secrets.token_hex(4)}"  # so that a kill leaves no half under the name
            with open(draft, "xb", opener=open_privately) as file:
                file.write(zlib.compress(blob, 1))
            draft.replace(self._folder / name)
        return name

    def add_plain(self, name: str, data: bytes) -> Path:
        """A copy for the user to open, under the file's own name."""
        self.make_room(len(data))
        copy = self._folder / "overwritten" / hashlib.sha256(data).hexdigest()[:12] / name
        _make_private(copy.parent)
        write_atomically(copy, data, private=True)
        return copy

    def versions(self, files: Iterable[ShadowFile]) -> dict[ShadowFile, Version]:
        """The versions that are kept whole."""
        found = {}
        for file in set(files):
            with contextlib.suppress(OSError, zlib.error):
                if stat.S_ISDIR(file.mode):
                    found[file] = Version.of(Saved(b"", file.mode))
                elif _OBJECT_ID.fullmatch(file.blob):
                    _header, _, data = zlib.decompress((self._folder / file.blob).read_bytes()).partition(b"\0")
                    found[file] = Version.of(Saved(data, file.mode))
        return found


def _make_private(folder: Path) -> None:
    for each in (folder.parent, folder):
        each.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)


def _check_room(folder: Path, size: int) -> None:
    free = shutil.disk_usage(folder).free
    if free - size < MIN_FREE_BYTES and size > free // 10:
        raise OSError(errno.ENOSPC, f"less than {MIN_FREE_BYTES // 2**20} MB would be left on its disk", str(folder))
