"""What the workspace needs from an editor, and from whoever keeps its checkpoints."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Literal, Protocol

from acp_server.base.values import value_type
from acp_server.workspace.versions import Saved, Version


class EditorError(Exception):
    """The editor could not read or write a file. This never means that the file is empty or missing."""


class EditorFiles(Protocol):
    @property
    def can_read(self) -> bool: ...

    @property
    def can_write(self) -> bool: ...

    @property
    def may_trim(self) -> bool:
        """Whether a read may lack the buffer's last newline, as when an editor joins its lines."""
        ...

    async def read(self, path: Path) -> str | None:
        """The buffer's whole text, or None if the editor has no such file. Raises `EditorError`."""
        ...

    async def write(self, path: Path, text: str) -> None:
        """Replace the buffer's text. Raises `EditorError`."""
        ...


@value_type
class Buffer:
    text: str  # LF line ends, no BOM
    version: int
    dirty: bool


class Companion(Protocol):
    """Knows every open buffer. It comes and goes, and so does what it can do."""

    @property
    def can_read(self) -> bool: ...

    @property
    def can_write(self) -> bool: ...

    @property
    def can_save(self) -> bool: ...

    @property
    def is_the_client(self) -> bool:
        """Whether its buffers are certain to be the ones behind `EditorFiles`."""
        ...

    @property
    def copies_the_client(self) -> bool:
        """Whether it holds copies of the buffers behind `EditorFiles`, which may be older but never newer."""
        ...

    async def dirty(self) -> list[Path]: ...

    async def read(self, path: Path) -> Buffer | None:
        """The file's buffer, or None if it is not open. Raises `EditorError`."""
        ...

    async def write(self, path: Path, version: int, text: str) -> bool:
        """Replace the buffer's text. False if the buffer has left that version. Raises `EditorError`."""
        ...

    async def save(self, path: Path, version: int) -> bool:
        """Have the editor save the buffer.

        The editor may format it. False if the buffer has left that version. Raises `EditorError`.
        """
        ...

    async def errors(self, path: Path, wait_ms: int) -> list[tuple[int, str]] | None:
        """The editor's errors in the file, each a line from 1 and a message, or None if it does not tell.

        It waits up to `wait_ms` for them to change after the last edit.
        """
        ...


#: Takes whether a change was made, or None if that is not known. It never waits, so a cancel cannot lose it.
Outcome = Callable[[bool | None], None]


def unheard(landed: bool | None) -> None:
    """The `Outcome` where there is no journal."""


class ChangeRecorder(Protocol):
    """Hears of each of the agent's changes before it is made, and of its outcome after. None is no file."""

    async def writing(self, path: Path, before: str | None, after: str, *, discards: bool = False) -> Outcome:
        """Record a write.

        With `discards` nothing is written: the file is about to go, and `before` is its unsaved text.
        """
        ...

    async def swapping(self, path: Path, before: Saved | None, after: Saved | None) -> Outcome: ...

    def moving(self, source: Path, destination: Path, made: Sequence[Path], undoes: int | None) -> Outcome: ...

    def lost(self, path: Path) -> None:
        """Record that a file was deleted with no copy."""
        ...

    def left_behind(self, digests: Mapping[Path, str]) -> None:
        """The texts that the editor may still hold for files that have gone."""
        ...

    async def keep(self, path: Path, data: bytes) -> Path:
        """Store a saved version that is about to be overwritten, and return where it is. Raises `FileError`."""
        ...

    def command(self, line: str, cwd: Path, may_write: Sequence[Path]) -> AbstractAsyncContextManager[set[Path]]:
        """Record what a command changes. Yields a set, to which the caller adds the files that hold unsaved text."""
        ...


@value_type
class StoredFile:
    blob: str  # the hash of its bytes
    mode: int  # as in `Saved`


@value_type
class DraftRecord:
    """What a path began from, and what it is in the draft. None is no file, so with two the path leaves the draft."""

    path: Path
    base: StoredFile | None
    now: StoredFile | None
    moved_to: Path | None = None  # where the user's later typing in this file goes


#: "typing" brings a file up to date with the user's changes.
DraftCause = Literal["edit", "command", "typing", "apply", "discard", "rewind"]


class DraftLog(Protocol):
    """Where a draft is kept. `store` and `load` raise `FileError`."""

    @property
    def records(self) -> Mapping[Path, DraftRecord]:
        """The latest record of each path that is in the draft. A change gives a new mapping."""
        ...

    def history(self, path: Path) -> Sequence[DraftRecord]: ...

    def append(self, records: Sequence[DraftRecord], cause: DraftCause) -> None: ...

    async def store(self, version: Version | None) -> StoredFile | None: ...

    async def load(self, stored: StoredFile | None) -> Version | None: ...
