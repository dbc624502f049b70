"""The servers that the user has disabled, in the file that Gemini CLI keeps for that."""

from pathlib import Path

from acp_server.config.documents import write_json
from acp_server.config.files import read_json_object
from acp_server.config.paths import gemini_dir


def switches_path() -> Path:
    return gemini_dir() / "mcp-server-enablement.json"


def disabled_servers() -> set[str]:
    """Their names, in lower case. Raises `ConfigError`."""
    entries = (read_json_object(switches_path()) or {}).items()
    return {name.lower() for name, entry in entries if isinstance(entry, dict) and entry.get("enabled") is False}


def switch(name: str, *, on: bool) -> None:
    path, key = switches_path(), name.lower()
    entries = {other: entry for other, entry in (read_json_object(path) or {}).items() if other.lower() != key}
    if not on:
        entries[key] = {"enabled": False}
    write_json(path, entries)
