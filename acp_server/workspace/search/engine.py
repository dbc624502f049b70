"""What a search engine does, the walk that it is asked to make, and the text that it is given."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from acp_server.base.values import value_type
from acp_server.config.files import ConfigError, read_text
from acp_server.workspace.disk import MAX_TEXT_BYTES
from acp_server.workspace.errors import FileError
from acp_server.workspace.search.regex import Regex

MAX_FILES = 1_000_000


@value_type
class Walk:
    """An engine prunes with this for speed alone, and may return too much: the caller has the last word."""

    folder: Path
    git_ignore: bool
    in_repository: bool  # if not, a .gitignore above the folder may be a stranger's
    pruning: Sequence[str]  # folders to stay out of, as globs like `!name/`
    endings: Sequence[str]  # lower case; none means any
    depth: int | None


def check_count(folder: Path, count: int) -> None:
    if count > MAX_FILES:
        raise FileError(f"{folder} gives more than {MAX_FILES:,} files. Search one of its folders.")


class Engine(Protocol):
    async def files(self, walk: Walk, containing: Regex) -> list[str]:
        """Regular files with a match, relative to the folder, with slashes and in any order. Links are not followed."""
        ...

    async def locate(self, regex: Regex, text: bytes) -> dict[int, int]:
        """For each line with a match, counted from 0, the byte of that line at which the first one starts."""
        ...


def saved_text(path: Path) -> str:
    """A file's text, or nothing if it is binary, too large, unreadable or gone."""
    try:
        text = read_text(path, limit=MAX_TEXT_BYTES) or ""
    except ConfigError:
        return ""
    return "" if "\0" in text else text


def as_bytes(text: str) -> bytes:
    return text.encode(errors="replace")
