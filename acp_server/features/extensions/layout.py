"""Where an extension's files are, and where our records of it are."""

import os
from pathlib import Path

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
