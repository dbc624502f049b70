"""Model names, from `models.toml`."""

import functools
import re
import tomllib
from pathlib import Path
from typing import Any

from acp_server.config.files import ConfigError

_MODEL_ID = re.compile(r"[\w@:.-]+(/[\w@:.-]+)*", re.ASCII)


@functools.cache
def _catalog() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("models.toml").read_text(encoding="utf-8"))


def resolve_model(name: str | None) -> str:
    """The id for an alias or an id; the default for nothing or `auto`."""
    name = (name or "").strip()
    if name.lower() in ("", "auto") or name.startswith("auto-gemini-"):  # Gemini CLI saves these in its settings
        name = _catalog()["default"]
    aliases: dict[str, str] = _catalog()["aliases"]
    if not _MODEL_ID.fullmatch(name) or ".." in name:  # it becomes part of a URL
        raise ConfigError(f"{name!r} is not a model id. Use an id, or one of: {', '.join(aliases)}.")
    return aliases.get(name.lower(), name)
