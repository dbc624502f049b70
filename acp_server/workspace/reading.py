"""Reads files as the user sees them, each under its lock. Text comes from `FileSources.load` alone."""

import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Protocol
from weakref import WeakValueDictionary

import anyio

from acp_server.config.paths import real_path
from acp_server.workspace.authorship import Authorship
from acp_server.workspace.errors import FileError, UnreadBufferError
from acp_server.workspace.folders import Folders
from acp_server.workspace.many_files import read_each
from acp_server.workspace.sources import FileSources, Snapshot

_locks: WeakValueDictionary[Path, anyio.Lock] = WeakValueDictionary()


def lock_for(real: Path) -> anyio.Lock:
    """One per file for the whole process, since sessions and subagents share the editor's buffers.

    Reads take it too: Zed applies a write as the difference from the last read, whoever made that read.
    """
    lock = _locks.get(real)
    if lock is None:
        lock = _locks[real] = anyio.Lock(fast_acquire=True)
    return lock


class DraftLayer(Protocol):
    """What reads and writes need of a `Draft`, which itself reads the user's files through a `FileReader`."""

    @property
    def paths(self) -> Sequence[Path]: ...

    def covers(self, path: Path) -> bool: ...

    def hides(self, path: Path) -> bool: ...

    async def snapshot(self, path: Path, name: str) -> Snapshot: ...

    async def write(self, snapshot: Snapshot, text: str, style: str) -> str: ...


class FileReader:
    def __init__(self, folders: Folders, sources: FileSources, draft: Callable[[], DraftLayer | None]) -> None:
        self._folders, self._sources, self.draft = folders, sources, draft
        self.authorship = Authorship()
        self._links: dict[Path, dict[Path, None]] = {}  # the other names by which a real path has been reached

    async def snapshot(self, path: Path, *, patient: bool = False) -> Snapshot:
        real = real_path(path)
        async with lock_for(real):
            return await self.load(path, real, patient=patient)

    async def text_snapshot(self, path: Path) -> Snapshot | None:
        """The file's snapshot, or None for what we cannot take as text. Raises `UnreadBufferError`."""
        try:
            return await self.snapshot(path)
        except UnreadBufferError:
            raise
        except FileError:
            return None

    async def snapshots(
        self,
        paths: Iterable[Path],
        *,
        patient: bool = False,
        on_unread: Callable[[Path], None] | None = None,
    ) -> dict[Path, Snapshot]:
        """Several files at once, in the order given, without those that cannot be read."""

        async def read(path: Path) -> Snapshot | None:
            try:
                return await self.snapshot(path, patient=patient)
            except FileError as error:
                if on_unread and isinstance(error, UnreadBufferError):
                    on_unread(path)
                return None

        wanted = dict.fromkeys(paths)
        return {path: file for path, file in zip(wanted, await read_each(read, wanted), strict=True) if file}

    async def known_unsaved(self) -> set[Path]:
        """The files that were unsaved when last read, and those that a companion lists."""
        return {*self._sources.unsaved, *(await self._sources.companion.dirty() if self._sources.companion else ())}

    async def let_buffers_follow(self, changed: Iterable[Path]) -> None:
        """Wait for buffers to load these changes. What one does after that is the user's, an undo included."""
        if self._sources.has_buffers:
            await self.snapshots(changed, patient=True)

    async def load(self, path: Path, real: Path, *, patient: bool = False) -> Snapshot:
        """Read a file whose lock is held. An editor has a buffer for each of its names: the one with typing counts."""
        found = await self._load(path, real, patient)
        self.authorship.found(real, found)
        return found

    async def _load(self, path: Path, real: Path, patient: bool) -> Snapshot:
        if sys.platform == "win32" and (root := self._folders.root_of(path)):
            path = root / path.relative_to(root)  # a real path has the disk's letter case, and a buffer the editor's
        name = self._folders.display(path)
        self._folders.check_root(path)  # a write would make it again
        if (draft := self.draft()) and draft.hides(path):
            return await draft.snapshot(path, name)
        aliases = self.names(path, real)[1:]  # always, since this is also how a link becomes known
        first = await self._sources.load(path, name, patient=patient)
        if first.unsaved or not self._sources.has_buffers:
            return first
        for alias in aliases:
            other = await self._sources.load(alias, name, patient=patient)
            if other.unsaved or (first.buffer is None and other.buffer is not None):
                return other
        return first

    def names(self, path: Path, real: Path) -> list[Path]:
        """`path`, then the file's other known names."""
        canonical = self._folders.under_root(real)
        if canonical == path and real not in self._links:
            return [path]
        if path != canonical:
            self._links.setdefault(real, {})[path] = None
        links = (link for link in self._links.get(real, ()) if real_path(link) == real)
        return list(dict.fromkeys([path, canonical, *links]))
