"""What one model history has seen of the workspace, and the edits that it may therefore make."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from acp_server.workspace.workspace import Workspace


@dataclass(frozen=True)
class Applied:
    before: str | None
    after: str
    note: str  # for the model


class Edit:
    path: Path
    before: str | None
    after: str

    async def apply(self) -> Applied:
        raise NotImplementedError


class View:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace

    def saw(self, path: Path, text: str, lines: Iterable[int] | None = None) -> None:
        """These 0-based lines (None: all) of this whole text were shown to the model."""

    async def saw_excerpt(self, path: Path, excerpt: str, first_line: int | None) -> None:
        """A prompt quoted the file, from this 0-based line."""

    def forget(self) -> None:
        """Everything counts as unread."""

    async def plan_write(self, path: Path, content: str) -> Edit:
        raise NotImplementedError

    async def plan_edit(self, path: Path, change: Callable[[str], str]) -> Edit:
        raise NotImplementedError

    async def changes(self, thorough: bool) -> str:
        """A notice of seen files that someone else changed, or an empty string."""
        return ""
