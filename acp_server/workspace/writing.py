"""Changes files, and tells the journal of each change before it is made and of its outcome after.

Text goes to `FileSources.store`, and exact bytes to `disk.put`.
"""

import copy
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from acp_server.base.threads import run_by_size
from acp_server.config.paths import real_path
from acp_server.workspace import disk, encoding
from acp_server.workspace.errors import FileError, OvertakenError
from acp_server.workspace.folders import Folders
from acp_server.workspace.formatting import is_formatting
from acp_server.workspace.ports import ChangeRecorder, unheard
from acp_server.workspace.reading import DraftLayer, FileReader, lock_for
from acp_server.workspace.seen import digest
from acp_server.workspace.sources import FileSources, Snapshot
from acp_server.workspace.staleness import BufferState
from acp_server.workspace.versions import Saved

MAX_SAVE_ATTEMPTS = 4


class FileWriter:
    def __init__(
        self,
        folders: Folders,
        sources: FileSources,
        reader: FileReader,
        suspect: Callable[[Path], None],
        journal: Callable[[], ChangeRecorder | None],
    ) -> None:
        self._folders, self._sources, self._reader = folders, sources, reader
        self._suspect, self._journal = suspect, journal
        self._kept: dict[Path, disk.Stamp] = {}  # the versions on disk of which there is a copy

    def through(self, reader: FileReader) -> "FileWriter":
        """One that shares all that this knows, and reads with another reader."""
        other = copy.copy(self)
        other._reader = reader
        return other

    def without_journal(self) -> "FileWriter":
        other = copy.copy(self)
        other._journal = lambda: None
        return other

    @property
    def journal(self) -> ChangeRecorder | None:
        return self._journal()

    def _draft_for(self, path: Path) -> DraftLayer | None:
        """The draft, if a change to this path goes there."""
        return draft if (draft := self._reader.draft()) and draft.covers(path) else None

    def check_writable(self, snapshot: Snapshot) -> None:
        if not self._draft_for(snapshot.path):
            self._sources.check_writable(snapshot)

    def check_encodable(self, snapshot: Snapshot, text: str) -> None:
        self._sources.check_encodable(snapshot, text)

    @asynccontextmanager
    async def locked(self, path: Path) -> AsyncIterator[Snapshot]:
        """Lock the file and read it afresh. Only inside this block may it be passed to `write`."""
        self._suspect(path)
        real = real_path(path)
        async with lock_for(real):
            yield await self._reader.load(path, real, patient=True)

    async def write(self, snapshot: Snapshot, text: str, style: str = "") -> str | None:
        """Write once, and return what the file then holds, or None if it cannot be read back."""
        if draft := self._draft_for(snapshot.path):
            kept = await draft.write(snapshot, text, style)
            self._reader.authorship.drafted(real_path(snapshot.path), kept)
            return kept
        outcome = await self.journal.writing(snapshot.path, snapshot.text, text) if self.journal else unheard
        landed, real = None, real_path(snapshot.path)
        self._reader.authorship.writing(real, text)
        try:
            try:
                await self._sources.store(snapshot, text, style)
            except OvertakenError:
                landed = False
                raise
            except FileError:  # an editor may have changed its buffer, and failed only to save it
                if (now := await self._read_back(snapshot)) and now.text == snapshot.text:
                    landed = False
                raise
            landed = True
            self.changed_on_disk([snapshot.path], but=snapshot.path)
            if (now := await self._read_back(snapshot)) and now.text == snapshot.text:
                landed = None  # the editor dropped the write, or has yet to make it
        finally:
            outcome(landed)
            if landed is False:
                self._reader.authorship.writing(real, None)
        if now and landed:
            self._reader.authorship.wrote(real, snapshot, text, now)
            await self._log_formatting(snapshot, snapshot.text or "", text, now)
        return now.text if now else None

    async def save(self, path: Path, *, with_typing: bool = True) -> Path | None:
        """Put a file's unsaved text on disk. Gives what `keep_overruled` does, and raises `FileError`.

        A deleted file stays deleted. Without `with_typing`, a buffer in which the user has typed is left alone.
        """
        for attempt in range(1, MAX_SAVE_ATTEMPTS + 1):
            async with self.locked(path) as now:
                if not now.unsaved or now.is_deleted or (now.typed and not with_typing) or self._draft_for(path):
                    return None
                kept = await self.keep_overruled(now)
                try:
                    await self._sources.save(now)
                except OvertakenError:
                    if attempt == MAX_SAVE_ATTEMPTS:
                        raise
                    continue
                self._sources.history.changes += 1
                after = await self._sources.load(now.path, now.name)
                self._reader.authorship.wrote(real_path(path), now, now.text or "", after)
                if now.saved and now.text is not None and not now.typed:
                    await self._log_formatting(now, now.saved.text, now.text, after)
                if after.unsaved and now.state is BufferState.MERGED:
                    continue  # that brought the buffer up to date, and the next round saves it
                return kept
        return None

    async def keep_overruled(self, snapshot: Snapshot) -> Path | None:
        """Copy a version on disk that we cannot account for, before the buffer replaces it. Says where, once."""
        saved = snapshot.saved
        if (
            not (saved and self.journal and snapshot.state is BufferState.OVERRULED)
            or self._kept.get(snapshot.path) == saved.stamp
            or self._draft_for(snapshot.path)
        ):
            return None
        kept = await self.journal.keep(snapshot.path, saved.raw.encode(saved.codec, "surrogateescape"))
        self._kept[snapshot.path] = saved.stamp
        return kept

    async def swap(self, path: Path, before: Saved | None, after: Saved | None) -> None:
        """Put exact bytes on the disk, or remove the file. The caller holds its lock, and has seen nothing unsaved."""
        outcome = await self.journal.swapping(path, before, after) if self.journal else unheard
        landed = None
        try:
            await disk.put(path, self._folders.display(path), before, after)
            landed = True
        except (FileError, anyio.get_cancelled_exc_class()):
            with suppress(FileError), anyio.CancelScope(shield=True):
                landed = False if await disk.read_saved(path, self._folders.display(path)) == before else None
            raise
        finally:
            outcome(landed)
        self.changed_on_disk([path])
        if after is None:
            self._reader.authorship.removed(real_path(path))

    def changed_on_disk(self, paths: Iterable[Path], but: Path | None = None) -> None:
        """Note that we have changed these on the disk, under each of their names."""
        self._sources.history.changes += 1
        for path in paths:
            for name in self._reader.names(path, real_path(path)):
                if name != but:
                    self._sources.history.claim(name)

    def leave_behind(self, files: Iterable[Snapshot]) -> None:
        """Note that these were moved or deleted with their text, so the buffers that remain are no files."""
        digests = {file.path: digest(encoding.normalise(file.buffer)) for file in files if file.buffer}
        for path, text in digests.items():
            self._sources.leave_behind(path, text)
        if digests and self.journal:
            self.journal.left_behind(digests)

    def is_left_behind(self, path: Path, text: str) -> bool:
        return self._sources.left_behind(path) == digest(text)

    async def came_back(self, path: Path) -> None:
        """Note that the file is on disk again, under a buffer that outlived it."""
        saved = await disk.read_text(path, self._folders.display(path))
        self._sources.grew_from(path, saved.text if saved else None)

    def will_follow_the_disk(self, file: Snapshot) -> bool:
        """Not a buffer that outlived its file, or that the editor takes for unsaved."""
        return file.text is not None and (file.unsaved or file.path not in self._sources.held_back)

    async def show(self, path: Path, text: str, held: Snapshot | None, *, typed: bool = False) -> None:
        """Have the editor show this text of a file that has just arrived on disk. `held` is from just before."""
        old = encoding.normalise(held.buffer or "") if held else ""
        if old and old != text:  # a buffer with nothing unsaved will follow the disk by itself
            self._sources.grew_from(path, old)
            await self._reader.snapshot(path, patient=True)
        if old:
            await self.came_back(path)
        async with self.locked(path) as now:
            is_newer = now.unsaved and now.text != old  # the editor has renamed its buffer, and the user types on
            if now.text != text and not is_newer:
                self._reader.authorship.writing(real_path(path), text)
                await self._sources.store(replace(now, typed=typed), text)
                if (await self._sources.load(now.path, now.name)).text == now.text:
                    raise FileError(f"The editor did not take the text of {now.name}.")

    async def _read_back(self, written: Snapshot) -> Snapshot | None:
        with suppress(FileError):
            return await self._sources.load(written.path, written.name)
        return None

    async def _log_formatting(self, before: Snapshot, old: str, sent: str, now: Snapshot) -> None:
        """What a formatter did as the editor saved our text is a part of our change. Unsaved text is never its work."""
        saved = now.saved.text if now.saved and now.saved != before.saved else sent
        if self.journal and saved != sent:  # noqa: SIM102
            if await run_by_size(len(saved), partial(is_formatting, old, sent, saved)):
                (await self.journal.writing(before.path, sent, saved))(True)
