"""The files of a draft. All that it holds is in its log, and nothing here changes a buffer or the project.

A drafted file is read as its change merged into what the user has now, so typing shows through it.
"""

import os
import stat
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from acp_server.base.threads import run_by_size
from acp_server.config.paths import real_path
from acp_server.workspace import disk, encoding
from acp_server.workspace.draft.rebasing import Drafted, is_exactly, rebased, saved_of, with_text
from acp_server.workspace.errors import BinaryFileError, FileError
from acp_server.workspace.folders import Folders
from acp_server.workspace.ignoring import without_links
from acp_server.workspace.ports import DraftCause, DraftLog, DraftRecord
from acp_server.workspace.reading import FileReader, lock_for
from acp_server.workspace.sources import Snapshot
from acp_server.workspace.staleness import BufferState
from acp_server.workspace.versions import Saved, Version

_NOT_ON_DISK = disk.Stamp(0, 0, 0, 0)


class Draft:
    """Paths are absolute, spelt from the workspace's root, and have no link among their folders."""

    def __init__(
        self, folders: Folders, live: FileReader, log: DraftLog, folder: Path, on_change: Callable[[], None]
    ) -> None:
        """`live` reads the user's own files."""
        self._folders, self._reader, self.log, self._on_change = folders, live, log, on_change
        #: Private to this draft, for commands' layers and ignored output. Whoever needs it first makes it.
        self.folder = folder
        self.conflicts: dict[Path, str] = {}  # as of each file's last read
        self._last_read: dict[Path, tuple[DraftRecord, Version | None, Drafted]] = {}
        self._recording = anyio.Lock(fast_acquire=True)

    @property
    def paths(self) -> list[Path]:
        """What the draft changes, makes or deletes, in order. No I/O."""
        return sorted(self.log.records)

    def covers(self, path: Path) -> bool:
        """Whether a change to this path goes to the draft. One outside the workspace's folders is made for real."""
        real = real_path(path)
        return self.place(path) in self.log.records or any(
            real.is_relative_to(real_path(root)) for root in self._folders.roots()
        )

    def place(self, path: Path) -> Path:
        """The name under which the draft holds a file's content: links on disk are followed, unless it has them."""
        records = self.log.records
        if any(each in records and os.path.islink(each) for each in path.parents):
            return path
        entry = self._folders.entry(path)
        return entry if entry in records else without_links(self._folders.root, path)

    async def files(self, paths: Iterable[Path] | None = None) -> dict[Path, Drafted]:
        """These drafted files, or all, brought up to date with what the user has typed or saved. Raises `FileError`."""
        found = {}
        for path in self.paths if paths is None else paths:
            async with lock_for(real_path(path)), self._recording:
                if record := self.log.records.get(path):
                    file = await self._read(record)
                    if not is_exactly(file.base, await self.log.load(record.base)):
                        await self._keep({path: file}, "typing")
                    if not file.is_unchanged:
                        found[path] = file
        return found

    async def record(self, path: Path, content: Saved | None, began_from: Saved | None) -> None:
        """Take in what a command made of `began_from`, which is what it saw at the path. None is no file."""
        await self.record_all({path: (content, began_from)})

    async def record_all(self, changes: Mapping[Path, tuple[Saved | None, Saved | None]]) -> None:
        """`record` each content and what it began from, as one entry of the log."""
        async with self._recording:
            files = {}
            for path, sides in changes.items():
                now, seen = [await _version(side) for side in sides]
                files[path] = await self._following(path, Drafted(seen, now))
            await self._keep(files, "command")

    async def put(self, files: Mapping[Path, Drafted], cause: DraftCause = "edit") -> None:
        """Make these the draft's files, as one entry of the log. One that is unchanged leaves the draft."""
        async with self._recording:
            await self._keep(files, cause)

    def drop(self, paths: Iterable[Path], cause: DraftCause = "discard") -> None:
        self._append([DraftRecord(path, None, None) for path in paths], cause)

    async def file(self, path: Path) -> Drafted:
        """What is at this path, drafted or not, without following a link. The caller holds its lock."""
        if record := self.log.records.get(path):
            return await self._read(record)
        theirs = None if self.is_beneath_a_file(path) else await self.theirs(path)
        return Drafted(theirs, theirs)

    async def theirs(self, path: Path) -> Version | None:
        """What the user has at this path, unsaved text included. The caller holds its lock."""
        if self._folders.entry(path) != path:  # beneath a link, which the draft has made a folder
            return None
        version = await _version(await disk.read_saved(path, self._folders.display(path)))
        if version and version.text is None:
            return version
        text = (await self._reader.load(path, real_path(path))).text
        return None if text is None else await run_by_size(len(text), partial(with_text, version, text))

    def is_beneath_a_file(self, path: Path) -> bool:
        """Whether the draft has put something else in the place of one of its folders, or removed a link there."""
        above = filter(None, map(self.log.records.get, path.parents))
        return any(
            (each.now and not stat.S_ISDIR(each.now.mode)) or (each.base and stat.S_ISLNK(each.base.mode))
            for each in above
        )

    async def content(self, path: Path, name: str) -> Version | None:
        """The content of a file that the draft `hides`. The caller holds its lock. Raises `FileError`."""
        place = self.place(path)
        for record in filter(None, map(self.log.records.get, (place, *place.parents))):
            # The policy judges a path by the links on disk, so it could not tell where this one leads.
            if record.now and stat.S_ISLNK(record.now.mode) and (link := await self.log.load(record.now)):
                target, at = os.fsdecode(saved_of(link).data), self._folders.display(record.path)
                raise FileError(f"{at} is a link in the draft, to {target}. Use the path that it leads to.")
        now = (await self.file(place)).now
        if now and saved_of(now).kind:
            raise FileError(f"{name} is a folder, not a file. Use list_directory to see what it holds.")
        return now

    def hides(self, path: Path) -> bool:
        """Whether the draft, and not the user's file, says what is at this path."""
        return bool(self.log.records) and ((at := self.place(path)) in self.log.records or self.is_beneath_a_file(at))

    async def snapshot(self, path: Path, name: str) -> Snapshot:
        """`content`, as text."""
        if (now := await self.content(path, name)) is None:
            return Snapshot(path, name, BufferState.MISSING, None, None)
        if now.text is None or not (decoded := encoding.decode(saved_of(now).data)):
            raise BinaryFileError(f"{name} is a binary file, not text. Inspect it with a shell command.")
        return Snapshot(path, name, BufferState.DRAFTED, now.text, disk.DiskFile(now.text, *decoded, _NOT_ON_DISK))

    async def write(self, snapshot: Snapshot, text: str, style: str) -> str | None:
        """Replace the text of `snapshot`, whose lock is still held, and give the text as it is kept."""
        path = self.place(snapshot.path)
        if path in self.log.records and path in self._last_read:
            file = self._last_read[path][2]
        else:  # not read again: the edit was placed in this text, and any typing since must stay the user's
            saved = None if snapshot.text is None else await disk.read_saved(path, snapshot.name)
            theirs = None if snapshot.text is None else with_text(await _version(saved), snapshot.text)
            file = Drafted(theirs, theirs)
        now = await run_by_size(len(text), partial(with_text, file.now, text, style))
        await self.put({path: replace(file, now=now)})
        return now.text

    async def _read(self, record: DraftRecord) -> Drafted:
        path, theirs = record.path, await self.theirs(record.path)
        if (last := self._last_read.get(path)) and last[0] is record and is_exactly(last[1], theirs):
            file = last[2]
        else:
            held = Drafted(await self.log.load(record.base), await self.log.load(record.now))
            file = await run_by_size(len(saved_of(theirs).data) if theirs else 0, partial(rebased, held, theirs))
            self._last_read[path] = (record, theirs, file)
        self.conflicts.pop(path, None)
        if file.conflict:
            self.conflicts[path] = file.conflict
        return file

    async def _following(self, path: Path, change: Drafted) -> Drafted:
        """The file after a command's change, although the draft may have moved on while the command ran."""
        if not (record := self.log.records.get(path)):
            return change
        merged = rebased(change, await self.log.load(record.now))
        if not merged.conflict:
            return Drafted(await self.log.load(record.base), merged.now)
        # The last writer wins, as on a disk. It takes its own base along, or applying it would undo the user's typing.
        for earlier in reversed(self.log.history(path)):
            if earlier.base != earlier.now and is_exactly(await self.log.load(earlier.now), change.base):
                return Drafted(await self.log.load(earlier.base), change.now)
        return change

    async def _keep(self, files: Mapping[Path, Drafted], cause: DraftCause) -> None:
        records = []
        for path, file in files.items():
            if not file.is_unchanged:
                records.append(DraftRecord(path, await self.log.store(file.base), await self.log.store(file.now)))
            elif path in self.log.records:
                records.append(DraftRecord(path, None, None))
        self._append(records, cause)

    def _append(self, records: list[DraftRecord], cause: DraftCause) -> None:
        if records:
            self.log.append(records, cause)
            self._on_change()
        for record in records:
            self._last_read.pop(record.path, None)
            if record.base == record.now:
                self.conflicts.pop(record.path, None)


async def _version(saved: Saved | None) -> Version | None:
    return await run_by_size(len(saved.data), partial(Version.of, saved)) if saved else None
