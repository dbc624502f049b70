"""The files of one session as the user sees them."""

import os
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path

from acp_server.workspace.ports import EditorFiles


@dataclass(frozen=True)
class Document:
    text: str  # LF line ends, no BOM; bytes that are not UTF-8 are lone surrogates
    unsaved: bool = False
    note: str = ""  # for the model


class Workspace:
    def __init__(self, root: Path, editor: EditorFiles | None) -> None:
        self.root = root

    def resolve(self, name: str) -> Path:
        """An absolute, normalised path. No I/O."""
        return Path(os.path.normpath(self.root / os.path.expanduser(name)))

    def display(self, path: Path) -> str:
        """Relative to the root where it is inside."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    async def read(self, path: Path) -> Document:
        """What the user sees. Raises `MissingFileError`, `BinaryFileError` or another `FileError`."""
        raise NotImplementedError

    async def read_bytes(self, path: Path, limit: int) -> bytes:
        """Media, from the disk."""
        raise NotImplementedError

    async def unsaved(self, also: Iterable[Path] = ()) -> dict[Path, str]:
        """The text of each file that differs from the disk, among the suspects and `also`."""
        raise NotImplementedError

    async def buffer_only(self) -> list[Path]:
        """Files that exist in the editor but not on disk."""
        raise NotImplementedError

    def command(self, line: str, cwd: Path) -> AbstractAsyncContextManager[dict[Path, str]]:
        """Wraps one of our commands, and yields the unsaved files from just before it."""
        raise NotImplementedError

    def close(self) -> None:
        """Stop watching the disk."""
