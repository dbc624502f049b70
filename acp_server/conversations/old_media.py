"""Moves images and other media out of memory once they have left the model's history.

The log still holds them, for a rewind, a replay or a saved chat, and reads them back from a nameless file.
"""

import contextlib
import dataclasses
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any

from acp_server.conversations.entries import CallFinished, Entry, Prompted, Replied

_WORTH_MOVING = 50_000  # characters


class BlobOnDisk(Mapping[str, Any]):
    def __init__(self, rest: dict[str, Any], read_data: Callable[[], str]) -> None:
        self._rest, self._read_data = rest, read_data

    def __getitem__(self, key: str) -> Any:
        return self._read_data() if key == "data" else self._rest[key]

    def __iter__(self) -> Iterator[str]:
        return iter([*self._rest, "data"])

    def __len__(self) -> int:
        return len(self._rest) + 1


class OldMedia:
    def __init__(self, folder: Path) -> None:
        """`folder` is on a disk. The system's temporary one may be memory."""
        self._folder = folder
        self._file: IO[bytes] | None = None
        self._seeking = threading.Lock()

    def move_out(self, entries: list[Entry], in_use: set[int]) -> None:
        """Replace each entry that has large media, other than the data with these ids."""

        def moved(blob: Any) -> Any:
            data = blob.get("data") if isinstance(blob, dict) else None
            if not isinstance(data, str) or len(data) < _WORTH_MOVING or id(data) in in_use:
                return blob
            return BlobOnDisk({key: blob[key] for key in blob if key != "data"}, self._write(data))

        with contextlib.suppress(OSError):  # on a full disk the rest stay where they are
            for place, entry in enumerate(entries):
                entries[place] = _with_blobs(entry, moved)

    def _write(self, data: str) -> Callable[[], str]:
        if not self._file:
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115 (it lives as long as any blob)
            weakref.finalize(self, _close, self._file)
        with self._seeking:
            start = self._file.seek(0, os.SEEK_END)
            size = self._file.write(data.encode(errors="surrogatepass"))
            self._file.flush()
        return partial(self._read, self._file, start, size)

    def _read(self, file: IO[bytes], start: int, size: int) -> str:
        with self._seeking:
            file.seek(start)
            return file.read(size).decode(errors="surrogatepass")


def _close(file: IO[bytes]) -> None:
    with contextlib.suppress(OSError):  # it tries a failed write again
        file.close()


def in_memory(entry: Entry) -> Entry:
    """The entry with its media read back, if any was moved out."""
    return _with_blobs(entry, lambda blob: dict(blob) if isinstance(blob, BlobOnDisk) else blob)


def _with_blobs(entry: Entry, change: Callable[[Any], Any]) -> Entry:
    """The same object, unless a blob changes."""
    match entry:
        case CallFinished(media=media) if media:
            changed = [change(blob) for blob in media]
            if any(new is not old for new, old in zip(changed, media, strict=True)):
                return dataclasses.replace(entry, media=changed)
        case Prompted(parts=parts) | Replied(parts=parts):
            blobs = {at: change(part["inlineData"]) for at, part in enumerate(parts) if "inlineData" in part}
            if any(blob is not parts[at]["inlineData"] for at, blob in blobs.items()):
                parts = [part | {"inlineData": blobs[at]} if at in blobs else part for at, part in enumerate(parts)]
                return dataclasses.replace(entry, parts=parts)
    return entry
