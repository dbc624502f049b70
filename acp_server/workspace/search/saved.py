"""The text that a search reads from the disk, and the bytes that an engine is given."""

from pathlib import Path

from acp_server.config.files import ConfigError, read_text
from acp_server.workspace.disk import MAX_TEXT_BYTES


def saved_text(path: Path) -> str:
    """A file's text, or nothing if it is binary, too large, unreadable or gone."""
    try:
        text = read_text(path, limit=MAX_TEXT_BYTES) or ""
    except ConfigError:
        return ""
    return "" if "\0" in text else text


def as_bytes(text: str) -> bytes:
    return text.encode(errors="replace")
