"""Starting a new extension from a template."""

import re
import tomllib
from importlib import resources
from pathlib import Path
from typing import Any

from acp_server.config.documents import write_json, write_text
from acp_server.config.files import ConfigError
from acp_server.features.extensions.layout import MANIFEST
from acp_server.features.extensions.manifest import MAX_NAME_LENGTH


def templates() -> dict[str, Any]:
    return tomllib.loads((resources.files(__package__) / "templates.toml").read_text(encoding="utf-8"))


def create(folder: Path, template: str | None) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise ConfigError(f"{folder} already exists. Name a new folder, or an empty one.")
    chosen = templates()[template] if template else {}
    name = re.sub(r"[^a-z0-9]+", "-", folder.resolve().name.lower()).strip("-")[:MAX_NAME_LENGTH] or "extension"
    write_json(folder / MANIFEST, {"name": name, "version": "0.1.0", **chosen.get("manifest", {})})
    for path, text in chosen.get("files", {}).items():
        write_text(folder / path, text)
