"""The files of one session as the user sees them: `reader` reads, `writer` changes, `unsaved` finds typing."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path

from acp_server.base.threads import run_by_size
from acp_server.base.values import value_type
from acp_server.config.paths import real_path
from acp_server.config.secret_files import SecretFiles
from acp_server.config.watching import WATCHER
from acp_server.workspace import disk, encoding
from acp_server.workspace.errors import MissingFileError
from acp_server.workspace.folders import Folders
from acp_server.workspace.ignoring import IgnoreOptions
from acp_server.workspace.ports import ChangeRecorder, Companion, EditorFiles
from acp_server.workspace.reading import FileReader
from acp_server.workspace.seen import ShownText, Texts, digest
from acp_server.workspace.sources import RELOAD_SECONDS, FileSources
from acp_server.workspace.staleness import BufferState
from acp_server.workspace.unsaved import Unsaved, UnsavedFiles
from acp_server.workspace.writing import FileWriter

PAUSE_SECONDS = 2.0  # in typing, after which a line counts as finished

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


class Workspace(Folders):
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
        pause_seconds: float = PAUSE_SECONDS,
    ) -> None:
        """What can change during a session is given as a function."""
        super().__init__(root, roots)
        self.editor, self.companion = editor, companion
        self.secret_files = secret_files or SecretFiles()
        self._ignoring = ignoring
        self.texts = Texts()
        self._sources = sources = FileSources(root, editor, companion, reload_seconds)
        self.reader = FileReader(self, sources)
        self.authorship, self.pause_seconds = self.reader.authorship, pause_seconds
        self.unsaved = UnsavedFiles(self, sources, self.reader)
        self.writer = FileWriter(self, sources, self.reader, self.unsaved.suspect, journal)

    @property
    def ignoring(self) -> IgnoreOptions:
        return self._ignoring()

    @property
    def has_buffers(self) -> bool:
        return self._sources.has_buffers

    @property
    def disk_changes(self) -> int:
        return self._sources.history.changes

    async def read(self, path: Path) -> Document:
        """What the user sees. Raises `MissingFileError`, `BinaryFileError` or another `FileError`."""
        snapshot = await self.reader.snapshot(path)
        self.unsaved.suspect(path)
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
        self.unsaved.suspect(path)
        self.watch(real := real_path(path))
        self.authorship.pin(real, text)
        return ShownText(real, await self.name_text(text), lines, disk.changed_ns(path))

    def gone(self, path: Path) -> ShownText:
        return ShownText(real_path(path), None)

    def recall(self, path: Path, last_text: str = "") -> None:
        """Note that an earlier server knew this file on disk, and perhaps the digest of its last text."""
        self._sources.recall(self.under_root(path), last_text)

    @asynccontextmanager
    async def command(self, line: str, cwd: Path, may_write: Sequence[Path]) -> AsyncIterator[Unsaved]:
        """Wraps one of our commands, and yields the unsaved files from just before it.

        Save files before this, or the checkpoint takes their text for the command's work.
        """
        self.unsaved.suspect_named(line, cwd)
        journal = self.writer.journal
        async with journal.command(line, cwd, may_write) if journal else nullcontext(set[Path]()) as typed_in:
            unsaved = await self.unsaved.find()
            typed_in.update(unsaved.files)
            async with self.program():
                with self._sources.history.command() as changed:
                    yield unsaved
        await self.reader.let_buffers_follow(changed)

    @asynccontextmanager
    async def program(self) -> AsyncIterator[None]:
        """Wraps a command, a hook or an MCP tool, so that no model takes what it writes for the user's work."""
        await self.reader.snapshots(map(self.under_root, self.authorship.changed_on_disk()))
        with self.authorship.program():
            yield

    def watch(self, real: Path) -> None:
        WATCHER.watch(self, real)

    def close(self) -> None:
        """Stop watching the disk."""
        WATCHER.release(self)
