"""The files of one session as the user sees them: `reader` reads, `writer` changes, `unsaved` finds typing."""

import copy
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from acp_server.base.threads import run_by_size
from acp_server.base.values import value_type
from acp_server.config.paths import real_path
from acp_server.config.secret_files import SecretFiles
from acp_server.config.watching import WATCHER
from acp_server.workspace import disk, encoding
from acp_server.workspace.authorship import Authorship
from acp_server.workspace.errors import MissingFileError
from acp_server.workspace.folders import DISK, Folders, Tree
from acp_server.workspace.ignoring import IgnoreOptions
from acp_server.workspace.many_files import FAR_SECONDS, Distance
from acp_server.workspace.ports import ChangeRecorder, Companion, EditorFiles
from acp_server.workspace.reading import FileReader, lock_for
from acp_server.workspace.seen import ShownText, Texts, digest
from acp_server.workspace.sources import RELOAD_SECONDS, FileSources
from acp_server.workspace.staleness import BufferState
from acp_server.workspace.unsaved import Unsaved, UnsavedFiles
from acp_server.workspace.writing import FileWriter

if TYPE_CHECKING:
    from acp_server.workspace.draft.draft import Draft
    from acp_server.workspace.search.listings import Listings

PAUSE_SECONDS = 2.0  # in typing, after which a line counts as finished

_NOT_UTF8 = "The file is not UTF-8."
_OUTPUT = "A command wrote this ignored file in the draft. It is never applied, and only a command can change it."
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
    is_output: bool = False  # of a command in a draft, so that no edit can begin from it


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
        draft: "Callable[[], Draft | None]" = lambda: None,
        reload_seconds: float = RELOAD_SECONDS,
        pause_seconds: float = PAUSE_SECONDS,
        far_seconds: float = FAR_SECONDS,
    ) -> None:
        """What can change during a session is given as a function."""
        super().__init__(root, roots)
        self.editor, self.companion = editor, companion
        self.secret_files = secret_files or SecretFiles()
        self._ignoring, self._draft = ignoring, draft
        self.texts = Texts()
        self._distance = Distance(far_seconds)
        self._sources = sources = FileSources(root, editor, companion, reload_seconds, self._distance)
        self.reader = FileReader(self, sources, draft)
        self.authorship, self.pause_seconds = self.reader.authorship, pause_seconds
        self.unsaved = UnsavedFiles(self, sources, self.reader)
        self.writer = FileWriter(self, sources, self.reader, self.unsaved.suspect, journal)

    @property
    def draft(self) -> "Draft | None":
        """The layer that reads see first and that changes go to, in the mode `draft`."""
        return self._draft()

    @property
    def tree(self) -> Tree:
        return draft.tree if (draft := self.draft) else DISK

    def draft_for(self, path: Path) -> "Draft | None":
        """The draft, if a write to this path goes there."""
        return draft if (draft := self.draft) and draft.covers(path) else None

    def draft_for_entry(self, path: Path) -> "Draft | None":
        """The draft, if a move or a deletion of this path is made there."""
        return draft if (draft := self.draft) and draft.covers_entry(path) else None

    @cached_property
    def listings(self) -> "Listings":
        """What searches have listed of the disk."""
        from acp_server.workspace.search.listings import Listings

        return Listings()

    @cached_property
    def live(self) -> "Workspace":
        """The user's own buffers and disk, beneath any draft."""
        return self.with_draft(lambda: None)

    def unrecorded(self) -> "Workspace":
        """For a file that is the user's own work: it goes to no draft, and no rewind takes it back."""
        other = self.with_draft(lambda: None)
        other.writer = other.writer.without_journal()
        return other

    def with_draft(self, draft: "Callable[[], Draft | None]") -> "Workspace":
        """The same buffers and disk, and all that is known of them, beneath another draft."""
        other = copy.copy(self)
        other.reader = copy.copy(self.reader)
        other._draft = other.reader.draft = draft
        other.authorship = other.reader.authorship = Authorship()  # its files hold other texts
        other.unsaved, other.writer = self.unsaved.through(other.reader), self.writer.through(other.reader)
        return other

    @property
    def ignoring(self) -> IgnoreOptions:
        return self._ignoring()

    @property
    def has_buffers(self) -> bool:
        return self._sources.has_buffers

    @property
    def disk_changes(self) -> int:
        return self._sources.history.changes

    def changes_at_once(self) -> int:
        """How many files to change without waiting for each in turn."""
        return self._distance.changes_at_once()

    async def read(self, path: Path) -> Document:
        """What the user sees. Raises `MissingFileError`, `BinaryFileError` or another `FileError`."""
        if (output := self._output_at(path)) and (file := await disk.read_text(output, self.display(path))):
            return Document(file.text, note=_OUTPUT, is_output=True)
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
        """A media file's bytes, from the draft or the disk."""
        if (draft := self.draft) and draft.hides(path):
            async with lock_for(real_path(path)):
                content = await draft.content(path, self.display(path))
            data = content.saved.data if content and content.saved else None
            if data and len(data) > limit:
                raise disk.too_large(self.display(path), limit)
        else:
            data = await disk.read_bytes(self._output_at(path) or path, self.display(path), limit)
        if data is None:
            raise self.missing(path)
        return data

    def _output_at(self, path: Path) -> Path | None:
        found = draft.locate_output(path) if (draft := self.draft) and not draft.hides(path) else None
        return found if found and found.is_file() else None

    def only_in_output(self, path: Path) -> MissingFileError | None:
        """For a tool that finds nothing at a path where the draft's commands do."""
        if not ((draft := self.draft) and not draft.hides(path) and draft.locate_output(path)):
            return None
        return MissingFileError(
            f"{self.display(path)} is ignored output of a command in the draft. read_file can read such a file, "
            "but only a command can list, search or change it."
        )

    def missing(self, path: Path) -> MissingFileError:
        if error := self.only_in_output(path):
            return error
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
