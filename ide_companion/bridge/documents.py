"""The editor's open documents, and which of them are unsaved.

LSP has no dirty flag. A buffer is clean while it holds the last text that it was seen to share with the disk.
"""

import os
import stat
import time
from pathlib import Path

import webencodings

from ide_companion import protocol
from ide_companion.bridge.text import Point, Text, plain
from ide_companion.protocol import Cursor, IdeContext, OpenFile, WorkspaceState

_MAX_FILE_BYTES = 4 * protocol.MAX_BUFFER_CHARACTERS


class Document:
    def __init__(self, uri: str, path: Path, version: int, text: Text) -> None:
        self.uri, self.path, self.version, self.text = uri, path, version, text
        self.real_path = os.path.realpath(path)
        self.used_at = time.time()
        self.cursor: Point | None = None  # in characters
        self.selection = ""
        self._stamp: tuple[int, int, int] | None = None
        self._on_disk: str | None = None
        self._shared: str | None = None
        self._read_disk()
        # Neovim gives an empty file a line end, and a file that does not exist yet an empty buffer.
        if (opened := str(text)) in (self._on_disk or "", f"{self._on_disk or ''}\n"):
            self._shared = self._on_disk if opened == self._on_disk else opened

    @property
    def dirty(self) -> bool:
        self.compare_with_disk()
        return str(self.text) not in (self._shared, self._on_disk)

    @property
    def is_behind_the_disk(self) -> bool:
        """Another program has written the file since the buffer last agreed with it."""
        self.compare_with_disk()
        return None not in (self._shared, self._on_disk) and self._shared not in (self._on_disk, f"{self._on_disk}\n")

    def saved(self) -> None:
        self._shared = str(self.text)

    def compare_with_disk(self) -> None:
        """Notices a reload, or a save that was not announced. While the disk is as it was, this costs one stat."""
        self._read_disk()
        if self._on_disk is not None and self._on_disk is not self._shared and str(self.text) == self._on_disk:
            self._shared = self._on_disk

    def asked_at(self, cursor: Point, selection: str) -> None:
        """Now and then Zed asks about every open file, so only a cursor that moves shows where the user is."""
        used_at, before = self.used_at, (self.cursor or cursor, self.selection)
        self.point_at(cursor, selection)
        if before == (self.cursor, self.selection):
            self.used_at = used_at

    def point_at(self, cursor: Point | None, selection: str = "") -> None:
        self.used_at, self.cursor = time.time(), cursor
        self.selection = selection[: protocol.MAX_SELECTION_CHARACTERS]

    def _read_disk(self) -> None:
        try:
            status = os.stat(self.path)
            stamp = status.st_mtime_ns, status.st_size, status.st_ino
            if stamp != self._stamp:
                self._stamp, self._on_disk = stamp, None
                if stat.S_ISREG(status.st_mode) and status.st_size <= _MAX_FILE_BYTES:
                    self._on_disk = plain(webencodings.decode(self.path.read_bytes(), "utf-8")[0])
        except OSError:
            self._stamp = self._on_disk = None


class Documents(dict[str, Document]):
    """By URI."""

    def at(self, path: str) -> Document | None:
        """A file can be open under several names. The one with typing in it counts, and then the one asked for."""
        real = os.path.realpath(path)
        same = [document for document in self.values() if Path(document.real_path) == Path(real)]
        if len(same) < 2:
            return next(iter(same), None)
        return max(same, key=lambda document: (document.dirty, document.path == Path(path)))

    def context(self) -> IdeContext:
        """LSP does not tell of focus, so the active file is the one last opened, typed in or pointed at."""
        recent = sorted(self.values(), key=lambda document: document.used_at, reverse=True)
        files = [_described(it, active=it is recent[0]) for it in recent[: protocol.MAX_RECENT_FILES]]
        return IdeContext(workspace_state=WorkspaceState(open_files=files))


def sendable(text: str) -> str:
    """Half a surrogate pair has no UTF-8."""
    return text if text.isascii() else text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _described(document: Document, *, active: bool) -> OpenFile:
    cursor = document.cursor if active else None
    return OpenFile(
        path=sendable(str(document.path)),
        timestamp=int(document.used_at * 1000),
        is_active=active or None,
        cursor=cursor and Cursor(line=cursor[0] + 1, character=cursor[1] + 1),
        selected_text=sendable(document.selection) if active and document.selection else None,
    )
