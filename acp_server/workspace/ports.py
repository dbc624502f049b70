"""What the workspace needs from an editor."""

from pathlib import Path
from typing import Protocol


class EditorError(Exception):
    """The editor could not read or write a file. This never means that the file is empty or missing."""


class EditorFiles(Protocol):
    @property
    def can_read(self) -> bool: ...

    @property
    def can_write(self) -> bool: ...

    async def read(self, path: Path) -> str | None:
        """The buffer's whole text, or None if the editor has no such file. Raises `EditorError`."""
        ...

    async def write(self, path: Path, text: str) -> None:
        """Raises `EditorError`."""
        ...
