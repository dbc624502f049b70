"""The files of one session as the user sees them."""

import os
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

import anyio

from acp_server.base.markdown import some_of
from acp_server.base.values import value_type
from acp_server.config.paths import real_path
from acp_server.config.secret_files import SecretFiles
from acp_server.config.watching import WATCHER
from acp_server.workspace import disk, encoding
from acp_server.workspace.errors import FileError, MissingFileError, OvertakenError, UnreadBufferError
from acp_server.workspace.formatting import is_formatting
from acp_server.workspace.ignoring import IgnoreOptions, without_links
from acp_server.workspace.locks import lock_for
from acp_server.workspace.named_files import named_files
from acp_server.workspace.ports import ChangeRecorder, Companion, EditorFiles, unheard
from acp_server.workspace.seen import ShownText, Texts, digest
from acp_server.workspace.sources import RELOAD_SECONDS, FileSources, Snapshot
from acp_server.workspace.staleness import BufferState
from acp_server.workspace.threads import run_by_size
from acp_server.workspace.versions import Saved

MAX_SUSPECTS = 128  # the files last used in the conversation; those known to be unsaved are checked besides
MAX_WATCHED_FOR_TYPING = 16
PARALLEL_READS = 16
MAX_SAVE_ATTEMPTS = 4
MAX_FILES_NAMED = 20

_NOT_UTF8 = "The file is not UTF-8."
_NOTES = {
    BufferState.MERGED: (
        "A command changed the file on disk while it had unsaved changes in the editor. This text has both."
    ),
    BufferState.OVERRULED: (
        "The file changed on disk, but the editor still shows other text. This is the editor's text."
    ),
    BufferState.CONFLICT: (
        "A command changed the file on disk in lines that have unsaved changes in the editor. This is the editor's "
        "text. It cannot be edited until the user saves or reloads it."
    ),
    BufferState.ORPHANED: "The file was deleted from the disk. This is unsaved text that the editor still holds.",
}


@value_type
class Document:
    text: str  # LF line ends, no BOM; bytes that are not UTF-8 are lone surrogates
    unsaved: bool = False
    note: str = ""  # for the model


@value_type
class Unsaved:
    files: Mapping[Path, Snapshot]
    unread: Sequence[Path] = ()  # the editor failed to give these, so they may be unsaved too

    @property
    def texts(self) -> dict[Path, str]:
        return {path: file.text or "" for path, file in self.files.items()}


class Workspace:
    def __init__(
        self,
        root: Path,
        editor: EditorFiles | None,
        *,
        companion: Companion | None = None,
        roots: Callable[[], Sequence[Path]] | None = None,
        ignoring: Callable[[], IgnoreOptions] = IgnoreOptions,
        secret_files: SecretFiles | None = None,
        journal: Callable[[], ChangeRecorder | None] = lambda: None,
        reload_seconds: float = RELOAD_SECONDS,
    ) -> None:
        """What can change during a session is given as a function."""
        self.root = root
        self.roots = roots or (lambda: [root])  # the root, and then any added folders
        self.secret_files = secret_files or SecretFiles()
        self._ignoring, self._journal = ignoring, journal
        self.texts = Texts()
        self.disk_changes = 0  # counts our own commands and writes
        self._real_root = real_path(root)
        self._sources = FileSources(root, editor, companion, reload_seconds)
        self._suspects: dict[Path, None] = {}  # an ordered set, oldest first
        self._kept: dict[Path, disk.Stamp] = {}  # the versions on disk of which there is a copy
        self._links: dict[Path, dict[Path, None]] = {}  # the other names by which a real path has been reached

    @property
    def ignoring(self) -> IgnoreOptions:
        return self._ignoring()

    @property
    def journal(self) -> ChangeRecorder | None:
        return self._journal()

    @property
    def editor(self) -> EditorFiles | None:
        return self._sources.editor

    @property
    def companion(self) -> Companion | None:
        return self._sources.companion

    @property
    def has_buffers(self) -> bool:
        return self._sources.has_buffers

    @property
    def sources(self) -> FileSources:
        """For this package's own modules."""
        return self._sources

    def entry(self, path: Path) -> Path:
        """The path with the links among its folders followed. It may be a link itself."""
        return path if path == self.root else without_links(self.root, path.parent) / path.name

    def resolve(self, name: str) -> Path:
        """An absolute, normalised path, spelt as the editor spells the root. No I/O."""
        with suppress(ValueError):  # reading it will say what is wrong with the name
            name = os.path.expanduser(name)
        return self.under_root(Path(os.path.normpath(self.root / name)))

    def root_of(self, path: Path) -> Path | None:
        """The first of the workspace's folders that holds the path."""
        return next(filter(path.is_relative_to, self.roots()), None)

    def check_root(self, path: Path) -> None:
        """Raise `FileError` if the workspace folder that holds the path has gone."""
        if (root := self.root_of(path)) and not os.path.isdir(root):
            raise FileError(f"The workspace folder {root} has been moved or deleted. Ask the user to open it again.")

    def display(self, path: Path) -> str:
        """The path for a message: relative to the root where it is inside."""
        try:
            return str(path.relative_to(self.root))
        except ValueError:
            return str(path)

    def display_all(self, paths: Iterable[Path], mark: Callable[[str], str] = str) -> str:
        """A list for a sentence, of bounded length."""
        return some_of(sorted(map(self.display, paths)), MAX_FILES_NAMED, mark)

    async def read(self, path: Path) -> Document:
        """What the user sees. Raises `MissingFileError`, `BinaryFileError` or another `FileError`."""
        snapshot = await self.snapshot(path)
        self.suspect(path)
        if snapshot.text is None:
            raise self.missing(path)
        notes = [_NOTES[snapshot.state]] if snapshot.state in _NOTES else []
        if encoding.surrogates(snapshot.text):
            notes.append(f"{_NOT_UTF8} Each {encoding.REPLACEMENT} stands for a byte: edit around them, in ASCII.")
        elif snapshot.saved and encoding.surrogates(snapshot.saved.text):
            notes.append(f"{_NOT_UTF8} This is how the editor reads it.")
        return Document(snapshot.text, snapshot.unsaved, " ".join(notes))

    async def read_bytes(self, path: Path, limit: int) -> bytes:
        """A media file's bytes, from the disk."""
        data = await disk.read_bytes(path, self.display(path), limit)
        if data is None:
            raise self.missing(path)
        return data

    def missing(self, path: Path) -> MissingFileError:
        return MissingFileError(f"{self.display(path)} does not exist. Use glob or list_directory to find the file.")

    async def name_text(self, text: str, *, keep: bool = True) -> str:
        """The text's digest, by which `texts` then gives it back."""
        name = await run_by_size(len(text), lambda: digest(text))
        if keep:
            self.texts.keep(name, text)
        return name

    async def shown_text(self, path: Path, text: str, lines: Sequence[tuple[int, int]] | None = None) -> ShownText:
        """The record that a result or a prompt shows these lines of the text, or all of it."""
        self.suspect(path)
        self.watch(real := real_path(path))
        return ShownText(real, await self.name_text(text), lines, disk.changed_ns(path))

    def gone(self, path: Path) -> ShownText:
        return ShownText(real_path(path), None)

    def recall(self, path: Path, last_text: str = "") -> None:
        """Note that an earlier server knew this file on disk, and perhaps the digest of its last text."""
        self._sources.recall(self.under_root(path), last_text)

    def suspect(self, path: Path) -> None:
        """Have searches and commands look for unsaved text in this file, which came up in the conversation."""
        path = self.under_root(path)
        self._suspects.pop(path, None)
        self._suspects[path] = None
        if len(self._suspects) > MAX_SUSPECTS:
            del self._suspects[next(iter(self._suspects))]

    async def unsaved_files(self, also: Iterable[Path] = (), only: Callable[[Path], bool] | None = None) -> Unsaved:
        """The files that differ from the disk, among the suspects and `also`."""
        if not self._sources.has_buffers:
            return Unsaved({})
        unread = list[Path]()
        found = await self.snapshots(filter(only, await self._candidates(also)), on_unread=unread.append)
        return Unsaved({path: file for path, file in found.items() if file.unsaved and file.text is not None}, unread)

    async def being_typed_in(self) -> list[Path]:
        """Files whose buffer has moved on while the disk has not: a companion's dirty ones, or of the last used."""
        if self.companion and self.companion.can_read:
            found = await self.snapshots(filter(self.root_of, await self.companion.dirty()))
        else:
            found = await self.snapshots(list(self._suspects)[-MAX_WATCHED_FOR_TYPING:] if self.editor else ())
        return [path for path, file in found.items() if file.state is BufferState.UNSAVED]

    async def buffer_only(self) -> list[Path]:
        """Files that exist in the editor but not on disk."""
        if not self._sources.has_buffers:
            return []
        found = await self.snapshots(path for path in await self._candidates() if disk.stamp(path) is None)
        return [path for path, file in found.items() if file.text is not None]

    def suspect_named(self, line: str, cwd: Path) -> None:
        """`suspect` each file that a command line names."""
        if self._sources.has_buffers:
            for path in named_files(line, cwd):
                if real_path(path).is_relative_to(self._real_root) or self.root_of(path):
                    self.suspect(path)

    @asynccontextmanager
    async def command(self, line: str, cwd: Path, may_write: Sequence[Path]) -> AsyncIterator[Unsaved]:
        """Wraps one of our commands, and yields the unsaved files from just before it.

        Save files before this, or the checkpoint takes their text for the command's work.
        """
        self.suspect_named(line, cwd)
        async with self.journal.command(line, cwd, may_write) if self.journal else nullcontext(set[Path]()) as typed_in:
            unsaved = await self.unsaved_files()
            typed_in.update(unsaved.files)
            try:
                with self._sources.history.command() as changed:
                    yield unsaved
            finally:
                self.disk_changes += 1
        await self.let_buffers_follow(changed)

    async def snapshot(self, path: Path, *, patient: bool = False) -> Snapshot:
        real = real_path(path)
        async with lock_for(real):
            return await self._load(path, real, patient=patient)

    async def text_snapshot(self, path: Path) -> Snapshot | None:
        """The file's snapshot, or None for what we cannot take as text. Raises `UnreadBufferError`."""
        try:
            return await self.snapshot(path)
        except UnreadBufferError:
            raise
        except FileError:
            return None

    async def let_buffers_follow(self, changed: Iterable[Path]) -> None:
        """Wait for buffers to load these changes. What one does after that is the user's, an undo included."""
        if self._sources.has_buffers:
            await self.snapshots(changed, patient=True)

    async def snapshots(
        self, paths: Iterable[Path], *, patient: bool = False, on_unread: Callable[[Path], None] | None = None
    ) -> dict[Path, Snapshot]:
        """Several files at once, in the order given, without those that cannot be read."""
        if not (wanted := dict.fromkeys(paths)):
            return {}
        waiting = iter(wanted)
        found: dict[Path, Snapshot] = {}

        async def work() -> None:
            for path in waiting:
                try:
                    found[path] = await self.snapshot(path, patient=patient)
                except FileError as error:
                    if on_unread and isinstance(error, UnreadBufferError):
                        on_unread(path)

        async with anyio.create_task_group() as readers:
            for _ in range(min(len(wanted), PARALLEL_READS)):
                readers.start_soon(work)
        return {path: found[path] for path in wanted if path in found}

    def check_writable(self, snapshot: Snapshot) -> None:
        self._sources.check_writable(snapshot)

    def check_encodable(self, snapshot: Snapshot, text: str) -> None:
        self._sources.check_encodable(snapshot, text)

    @asynccontextmanager
    async def writing(self, path: Path) -> AsyncIterator[Snapshot]:
        """Lock the file and read it afresh. Only inside this block may it be passed to `write`."""
        self.suspect(path)
        real = real_path(path)
        async with lock_for(real):
            yield await self._load(path, real, patient=True)

    async def write(self, snapshot: Snapshot, text: str, style: str = "") -> str | None:
        """Write once, and return what the file then holds, or None if it cannot be read back."""
        outcome = await self.journal.writing(snapshot.path, snapshot.text, text) if self.journal else unheard
        landed = None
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
        if now and landed:
            await self._log_formatting(snapshot, snapshot.text or "", text, now)
        return now.text if now else None

    async def save(self, path: Path, *, with_typing: bool = True) -> Path | None:
        """Put a file's unsaved text on disk. Gives what `keep_overruled` does, and raises `FileError`.

        A deleted file stays deleted. Without `with_typing`, a buffer in which the user has typed is left alone.
        """
        for attempt in range(1, MAX_SAVE_ATTEMPTS + 1):
            async with self.writing(path) as now:
                if not now.unsaved or now.is_deleted or (now.typed and not with_typing):
                    return None
                kept = await self.keep_overruled(now)
                try:
                    await self._sources.save(now)
                except OvertakenError:
                    if attempt == MAX_SAVE_ATTEMPTS:
                        raise
                    continue
                self.disk_changes += 1
                after = await self._sources.load(now.path, now.name)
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
        ):
            return None
        copy = await self.journal.keep(snapshot.path, saved.raw.encode(saved.codec, "surrogateescape"))
        self._kept[snapshot.path] = saved.stamp
        return copy

    async def swap(self, path: Path, before: Saved | None, after: Saved | None) -> None:
        """Put exact bytes on the disk, or remove the file. The caller holds its lock, and has seen nothing unsaved."""
        outcome = await self.journal.swapping(path, before, after) if self.journal else unheard
        landed = None
        try:
            await disk.put(path, self.display(path), before, after)
            landed = True
        except FileError:
            with suppress(FileError):
                landed = False if await disk.read_saved(path, self.display(path)) == before else None
            raise
        finally:
            outcome(landed)
        self.changed_on_disk([path])

    def leave_behind(self, files: Iterable[Snapshot]) -> None:
        """Note that these were moved or deleted with their text, so the buffers that remain are no files."""
        digests = {file.path: digest(encoding.normalise(file.buffer)) for file in files if file.buffer}
        for path, text in digests.items():
            self._sources.leave_behind(path, text)
        if digests and self.journal:
            self.journal.left_behind(digests)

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

    def changed_on_disk(self, paths: Iterable[Path], but: Path | None = None) -> None:
        """Note that we have changed these on the disk, under each of their names."""
        self.disk_changes += 1
        for path in paths:
            for name in self._names(path, real_path(path)):
                if name != but:
                    self._sources.history.claim(name)

    def watch(self, real: Path) -> None:
        WATCHER.watch(self, real)

    def close(self) -> None:
        """Stop watching the disk."""
        WATCHER.release(self)

    async def _candidates(self, also: Iterable[Path] = ()) -> list[Path]:
        """Every file that may be unsaved. ACP cannot list them, so its client is asked about each suspect."""
        listed = await self.companion.dirty() if self.companion else []
        suspects = [*self._suspects, *also]
        dirty = {real_path(path) for path in listed}
        if not (self.editor and self.editor.can_read):
            suspects = [path for path in suspects if dirty and real_path(path) in dirty]
        # What the user has open elsewhere is none of this session's business.
        inside = filter(self.root_of, listed)
        return [*self._sources.unsaved, *inside, *suspects]

    async def _load(self, path: Path, real: Path, *, patient: bool = False) -> Snapshot:
        """An editor keeps one buffer for each name of a file, and the one with typing in it counts."""
        name = self.display(path)
        self.check_root(path)  # a write would make it again
        aliases = self._names(path, real)[1:]  # always, since this is also how a link becomes known
        first = await self._sources.load(path, name, patient=patient)
        if first.unsaved or not self._sources.has_buffers:
            return first
        for alias in aliases:
            other = await self._sources.load(alias, name, patient=patient)
            if other.unsaved or (first.buffer is None and other.buffer is not None):
                return other
        return first

    def _names(self, path: Path, real: Path) -> list[Path]:
        """`path`, then the file's other known names."""
        canonical = self.under_root(real)
        if canonical == path and real not in self._links:
            return [path]
        if path != canonical:
            self._links.setdefault(real, {})[path] = None
        links = (link for link in self._links.get(real, ()) if real_path(link) == real)
        return list(dict.fromkeys([path, canonical, *links]))

    def under_root(self, path: Path) -> Path:
        """A real path, such as commands print, spelt from a root that is a link: the editor's buffers go by that."""
        if self._real_root == self.root or path.is_relative_to(self.root) or not path.is_relative_to(self._real_root):
            return path
        return self.root / path.relative_to(self._real_root)
