"""The files of a draft. All that it holds is in its log, and nothing here changes a buffer or the project.

A drafted file is read as its change merged into what the user has now, so typing shows through it.
"""

import os
import stat
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import anyio

from acp_server.base.threads import run_by_size
from acp_server.config.paths import real_path
from acp_server.workspace import disk, encoding
from acp_server.workspace.draft.beneath import MAX_FILES_ASKED_ABOUT, UsersFiles, version_of
from acp_server.workspace.draft.rebasing import Drafted, is_exactly, rebased, saved_of, with_text
from acp_server.workspace.draft.tree import DraftTree
from acp_server.workspace.errors import BinaryFileError, FileError
from acp_server.workspace.folders import Folders
from acp_server.workspace.ignoring import without_links
from acp_server.workspace.many_files import read_each
from acp_server.workspace.ports import DraftCause, DraftLog, DraftRecord
from acp_server.workspace.reading import FileReader, lock_for
from acp_server.workspace.sources import Snapshot
from acp_server.workspace.staleness import BufferState
from acp_server.workspace.versions import Saved, Version

_SPENT = "spent"
_NOT_ON_DISK = disk.Stamp(0, 0, 0, 0)


class Draft:
    """Paths are absolute, spelt from the workspace's root, and have no link among their folders."""

    def __init__(
        self,
        folders: Folders,
        live: FileReader,
        log: DraftLog,
        folder: Path,
        on_change: Callable[[Sequence[Path], DraftCause], None],
    ) -> None:
        """`live` reads the user's own files."""
        self._folders, self.log, self._on_change = folders, log, on_change
        self.beneath = UsersFiles(folders, live)
        #: Private to this draft, for commands' layers and ignored output. Whoever needs it first makes it.
        self.folder = folder
        #: Where an ignored file or folder is kept that a command wrote. It is no part of the draft, and is only read.
        self.locate_output: Callable[[Path], Path | None] = lambda path: None
        self.closers: list[Callable[[], Awaitable[None]]] = []  # for the end of a subagent's, whose jobs may still run
        self.conflicts: dict[Path, str] = {}  # as of each file's last read
        self._last_read: dict[Path, tuple[DraftRecord, Version | None, Drafted]] = {}
        self._tree = DraftTree({})
        self._recording = anyio.Lock(fast_acquire=True)

    @property
    def paths(self) -> list[Path]:
        """What the draft changes, makes or deletes, in order. No I/O."""
        return sorted(self.log.records)

    @property
    def tree(self) -> DraftTree:
        if (records := self.log.records) is not self._tree.records:
            self._tree = DraftTree(records)
        return self._tree

    @property
    def has_spent_output(self) -> bool:
        """Whether `folder` is from before the draft was last emptied. What it holds would hide the user's files."""
        return os.path.exists(self.folder / _SPENT)

    def give_up_output(self) -> None:
        """Call after an apply or a discard. Commands may be running, so the shell clears the folder when it can."""
        if not self.log.records:
            with suppress(OSError):
                (self.folder / _SPENT).touch()

    def note_output_cleared(self) -> None:
        (self.folder / _SPENT).unlink(missing_ok=True)

    def covers(self, path: Path) -> bool:
        """Whether a change to this path goes to the draft. One outside the workspace's folders is made for real."""
        return self.hides(path) or self._is_inside(real_path(path))

    def covers_entry(self, path: Path) -> bool:
        """The same for a move or a deletion, which takes a link itself."""
        return path in self.log.records or self._is_inside(real_path(path.parent) / path.name)

    def _is_inside(self, real: Path) -> bool:
        return any(real.is_relative_to(real_path(root)) for root in self._folders.roots())

    def place(self, path: Path) -> Path:
        """The name under which the draft holds a file's content: links on disk are followed, unless it has them."""
        records = self.log.records
        if any(each in records and os.path.islink(each) for each in path.parents):
            return path
        entry = self._folders.entry(path)
        return entry if entry in records else without_links(self._folders.root, path)

    async def files(
        self,
        paths: Iterable[Path] | None = None,
        on_error: Callable[[Path, FileError], None] | None = None,
        *,
        asks_about_all: bool = False,
    ) -> dict[Path, Drafted]:
        """These drafted files, or all, brought up to date with what the user has typed or saved.

        Without `on_error`, one that cannot be read raises `FileError`. In a large draft, the editor is asked only about
        the latest files, those known to be unsaved and those that have changed on disk, unless `asks_about_all`.
        """
        wanted, records, found = self.paths if paths is None else list(paths), self.log.records, {}
        latest = [path for path, record in records.items() if record.base][-MAX_FILES_ASKED_ABOUT:]
        asked = {*(wanted if asks_about_all else latest), *await self.beneath.known_unsaved()}
        moved = {path: None for path in wanted if path in records and records[path].moved_to}

        async def catch_up(path: Path) -> FileError | None:
            try:
                if (file := await self._catch_up(path, asks=path in asked)) and not file.is_unchanged:
                    found[path] = file
            except FileError as error:
                if on_error is None:
                    raise
                return error
            return None

        for group in (list(moved), [path for path in wanted if path not in moved]):  # typing follows a move
            for path, error in zip(group, await read_each(catch_up, group), strict=True):
                if error and on_error:
                    on_error(path, error)
        return {path: found[path] for path in wanted if path in found}

    async def record(self, path: Path, content: Saved | None, began_from: Saved | None) -> None:
        """Take in what a command made of `began_from`, which is what it saw at the path. None is no file."""
        await self.record_all({path: (content, began_from)})

    async def record_all(self, changes: Mapping[Path, tuple[Saved | None, Saved | None]]) -> None:
        """`record` each content and what it began from, as one entry of the log."""
        async with self._recording:
            files, left, arrived = {}, {}, {}
            for path, sides in changes.items():
                now, seen = [await version_of(side) for side in sides]
                files[path] = await self._following(path, Drafted(seen, now))
                if now and not seen and now.text:
                    arrived[now.text] = path
                elif seen and not now and seen.text:
                    left[path] = seen.text
            for path, text in left.items():  # which `mv` will have done
                files[path] = replace(files[path], moved_to=arrived.pop(text, None))
            await self._keep(files, "command")

    async def put(self, files: Mapping[Path, Drafted], cause: DraftCause = "edit") -> None:
        """Make these the draft's files, as one entry of the log. One that is unchanged leaves the draft."""
        async with self._recording:
            await self._keep(files, cause)

    def drop(self, paths: Iterable[Path], cause: DraftCause = "discard") -> None:
        self._append([DraftRecord(path, None, None) for path in paths], cause)

    def restore(self, earlier: Mapping[Path, DraftRecord], tops: Sequence[Path]) -> None:
        """Take what is at or under these paths back to an earlier `log.records`."""
        now = self.log.records
        paths = (path for path in {*earlier, *now} if any(map(path.is_relative_to, tops)))
        changed = sorted(path for path in paths if earlier.get(path) is not now.get(path))
        self._append([earlier.get(path) or DraftRecord(path, None, None) for path in changed], "edit")

    async def file(self, path: Path) -> Drafted:
        """What is at this path, drafted or not, without following a link. The caller holds its lock."""
        if record := self.log.records.get(path):
            return await self._over(record, await self._theirs(record))
        theirs = None if self.tree.is_beneath_a_file(path) else await self.beneath.read(path)
        return Drafted(theirs, theirs)

    async def content(self, path: Path, name: str) -> Version | None:
        """The content of a file that the draft `hides`. The caller holds its lock. Raises `FileError`."""
        place = self.place(path)
        for record in filter(None, map(self.log.records.get, (place, *place.parents))):
            # The policy judges a path by the links on disk, so it could not tell where this one leads.
            if record.now and stat.S_ISLNK(record.now.mode) and (link := await self.log.load(record.now)):
                target, at = os.fsdecode(saved_of(link).data), self._folders.display(record.path)
                raise FileError(f"{at} is a link in the draft, to {target}. Use the path that it leads to.")
        is_deleted = place in self.log.records and self.log.records[place].now is None
        now = None if is_deleted else (await self.file(place)).now
        if now and saved_of(now).kind:
            raise FileError(f"{name} is a folder, not a file. Use list_directory to see what it holds.")
        return now

    def hides(self, path: Path) -> bool:
        """Whether the draft, and not the user's file, says what is at this path."""
        return bool(self.log.records) and (
            (at := self.place(path)) in self.log.records or self.tree.is_beneath_a_file(at)
        )

    async def snapshot(self, path: Path, name: str) -> Snapshot:
        """`content`, as text."""
        if (now := await self.content(path, name)) is None:
            return Snapshot(path, name, BufferState.MISSING, None, None)
        if now.text is None or not (decoded := encoding.decode(saved_of(now).data)):
            raise BinaryFileError(f"{name} is a binary file, not text. Inspect it with a shell command.")
        return Snapshot(
            path,
            name,
            BufferState.DRAFTED,
            now.text,
            disk.DiskFile(now.text, *decoded, disk.stamp(path) or _NOT_ON_DISK),
        )

    async def write(self, snapshot: Snapshot, text: str, style: str) -> str:
        """Replace the text of `snapshot`, whose lock is still held, and give the text as it is kept."""
        path, tree = self.place(snapshot.path), self.tree
        if tree.is_dir(path):
            raise FileError(f"{snapshot.name} is a folder, not a file.")
        if not tree.is_dir(next(filter(tree.lexists, path.parents))):
            raise FileError(f"{snapshot.name} cannot be created: part of its path is a file, not a folder.")
        file = await self._as_read(path, snapshot)
        now = await run_by_size(len(text), partial(with_text, file.now, text, style))
        await self.put({path: Drafted(file.base, now)})
        return now.text or ""

    async def remove(self, path: Path, snapshot: Snapshot | None) -> None:
        """Delete a file, link or empty folder, whose lock is held. `snapshot` is its text, if it has any."""
        file = await (self._as_read(path, snapshot) if snapshot else self.file(path))
        await self.put({path: Drafted(file.base, None)})

    async def _as_read(self, path: Path, snapshot: Snapshot) -> Drafted:
        """It is not read again: the change was planned on this text, and any typing since must stay the user's."""
        if path in self.log.records:
            return self._last_read[path][2] if path in self._last_read else await self.file(path)
        if snapshot.text is None:
            return Drafted(None, None)
        theirs = with_text(await version_of(await disk.read_saved(path, snapshot.name)), snapshot.text)
        return Drafted(theirs, theirs)

    async def _catch_up(self, path: Path, *, asks: bool) -> Drafted | None:
        async with lock_for(real_path(path)):
            while record := self.log.records.get(path):
                theirs = await self._theirs(record, asks=asks)  # which other files need not wait for
                async with self._recording:
                    if self.log.records.get(path) is record:
                        return await self._take_typing(record, theirs)
        return None

    async def _take_typing(self, record: DraftRecord, theirs: Version | None) -> Drafted:
        path, file = record.path, await self._over(record, theirs)
        changed = {path: file}
        if file.conflict and not file.now and (heir := self.log.records.get(file.moved_to or path)) and heir.now:
            carried = rebased(Drafted(file.base, await self.log.load(heir.now)), theirs)
            if not carried.conflict:
                file = changed[path] = Drafted(theirs, None, moved_to=heir.path)
                changed[heir.path] = Drafted(await self.log.load(heir.base), carried.now)
                self.conflicts.pop(path, None)
        if not is_exactly(file.base, await self.log.load(record.base)):
            await self._keep(changed, "typing")
        return file

    async def _theirs(self, record: DraftRecord, *, asks: bool = True) -> Version | None:
        """What the user has beneath a drafted file."""
        if record.base is None:
            return await self.beneath.in_the_way(record.path)
        if not asks and is_exactly(saved := await self.beneath.saved(record.path), await self.log.load(record.base)):
            return saved
        return await self.beneath.read(record.path)

    async def _over(self, record: DraftRecord, theirs: Version | None) -> Drafted:
        path = record.path
        if (last := self._last_read.get(path)) and last[0] is record and is_exactly(last[1], theirs):
            file = last[2]
        else:
            held = Drafted(await self.log.load(record.base), await self.log.load(record.now), moved_to=record.moved_to)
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
                records.append(
                    DraftRecord(path, await self.log.store(file.base), await self.log.store(file.now), file.moved_to)
                )
            elif path in self.log.records:
                records.append(DraftRecord(path, None, None))
        self._append(records, cause)

    def _append(self, records: list[DraftRecord], cause: DraftCause) -> None:
        if records:
            self.log.append(records, cause)
            self._on_change([record.path for record in records], cause)
        for record in records:
            self._last_read.pop(record.path, None)
            if record.base == record.now:
                self.conflicts.pop(record.path, None)
