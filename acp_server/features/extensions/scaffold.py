"""Starting a new extension from a template."""

import re
from pathlib import Path
from typing import Any

from acp_server.config.documents import write_json, write_text
from acp_server.config.files import ConfigError, packaged_table
from acp_server.features.extensions.layout import MANIFEST
from acp_server.features.extensions.manifest import MAX_NAME_LENGTH


def templates() -> dict[str, Any]:
    return packaged_table(__file__, "templates.toml")


def create(folder: Path, template: str | None) -> None:
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise ConfigError(f"{folder} already exists. Name a new folder, or an empty one.")
    chosen = templates()[template] if template else {}
    name = re.sub(r"[^a-z0-9]+", "-", folder.resolve().name.lower()).strip("-")[:MAX_NAME_LENGTH] or "extension"
    write_json(folder / MANIFEST, {"name": name, "version": "0.1.0", **chosen.get("manifest", {})})
    for path, text in chosen.get("files", {}).items():
        write_text(folder / path, text)
