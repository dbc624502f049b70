"""Log entries that let the agent's changes be undone."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class FileChanged:
    """The file as the user saw it just before and just after one of the agent's changes. None is no file."""

    path: Path
    before: str | None
    after: str | None
    type: Literal["file_changed"] = "file_changed"


Checkpoint = FileChanged
