"""One folder of `~/.gemini/extensions` as it was found, where its files are, and where our records of it are."""

import os
from collections.abc import Sequence
from dataclasses import field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from acp_server.base.values import value_type
from acp_server.config.extension import Extension
from acp_server.config.paths import gemini_dir, state_dir

MANIFEST = "gemini-extension.json"
ORIGIN = ".gemini-extension-install.json"
HOOKS = "hooks/hooks.json"
VALUES = ".env"
#: A file that appears in one of these takes effect with no change to any other.
LOADED_FOLDERS = ("agents", "commands", "hooks", "policies", "skills")


def extensions_dir() -> Path:
    return gemini_dir() / "extensions"


def enablement_path() -> Path:
    return extensions_dir() / "extension-enablement.json"


def records_dir() -> Path:
    return state_dir() / "extensions"


def installed_folders() -> list[Path]:
    """All but the installs under way: ours are hidden, and Gemini CLI's end in `.lock`."""
    try:
        names = sorted(os.listdir(extensions_dir()))
    except OSError:
        return []
    folders = (extensions_dir() / name for name in names if not name.startswith(".") and not name.endswith(".lock"))
    return [folder for folder in folders if os.path.isdir(folder) or os.path.islink(folder)]


if TYPE_CHECKING:
    from acp_server.features.extensions.manifest import Manifest, Origin


class State(StrEnum):
    ON = "on"
    OFF = "off"
    HELD = "held"  # until the user looks at it, it only restricts
    BLOCKED = "blocked"
    BROKEN = "broken"


@value_type
class Entry:
    folder: Path
    state: State
    origin: "Origin | None" = None
    manifest: "Manifest | None" = None
    extension: Extension | None = None  # if it is on or held
    problems: Sequence[str] = ()  # the user is told unasked
    remarks: Sequence[str] = ()  # only listed
    secrets: Sequence[str] = field(default=(), repr=False)

    @property
    def name(self) -> str:
        return self.manifest.name if self.manifest else self.folder.name

    @property
    def version(self) -> str:
        return self.manifest.version if self.manifest else ""

    @property
    def path(self) -> Path:
        """Where its files are."""
        return Path(self.origin.source) if self.origin and self.origin.type == "link" else self.folder
