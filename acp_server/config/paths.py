"""Our own folders, which are private to the user, and Gemini CLI's, which we read where they are."""

import functools
import os
import sys
from collections.abc import Iterable
from pathlib import Path

import platformdirs

from acp_server import NAME

MCP_FILE = ".mcp.json"  # Claude Code's list of a project's servers
WORKTREES = ".gemini/worktrees"  # where `-w` puts them, in a project


@functools.lru_cache(maxsize=64)
def checkout_around(root: Path) -> Path | None:
    """The user's own folder, if `root` is in one of the worktrees that `-w` makes there. No I/O."""
    return next((folder.parents[1] for folder in root.parents if folder.match(WORKTREES)), None)


def state_dir() -> Path:
    """The folder of credentials, approvals and conversations."""
    return platformdirs.user_data_path(NAME, appauthor=False)


def log_dir() -> Path:
    return platformdirs.user_log_path(NAME, appauthor=False)


def gemini_dir() -> Path:
    """The user's `.gemini` folder. `GEMINI_CLI_HOME` names its parent."""
    return Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"


def system_dir() -> Path:
    """Where an administrator puts settings and policies."""
    folders = {"darwin": "/Library/Application Support/GeminiCli", "win32": r"C:\ProgramData\gemini-cli"}
    return Path(folders.get(sys.platform, "/etc/gemini-cli"))


def system_settings_path() -> Path:
    return _named_by("GEMINI_CLI_SYSTEM_SETTINGS_PATH", system_dir() / "settings.json")


def system_defaults_path() -> Path:
    return _named_by("GEMINI_CLI_SYSTEM_DEFAULTS_PATH", system_settings_path().parent / "system-defaults.json")


def trusted_folders_path() -> Path:
    return _named_by("GEMINI_CLI_TRUSTED_FOLDERS_PATH", gemini_dir() / "trustedFolders.json")


def real_path(path: Path) -> Path:
    """The path with every link followed. A name that no file can have stays: using it will say what is wrong."""
    try:
        real = os.path.realpath(path)
    except (OSError, ValueError):
        return path
    return path if real == str(path) else Path(real)  # a new path would be parsed, and later joined, all over again


def is_within(path: Path, folder: Path) -> bool:
    """`path.is_relative_to(folder)` for absolute paths, in a third of the time: each call of a tool asks it often."""
    return os.path.join(os.path.normcase(path), "").startswith(os.path.join(os.path.normcase(folder), ""))


def is_within_any(path: Path, folders: Iterable[Path]) -> bool:
    return any(is_within(path, folder) for folder in folders)


def is_home(folder: Path) -> bool:
    """Whether this folder's `.gemini` is the user's own, and so not a project's."""
    return os.path.realpath(folder) == os.path.realpath(gemini_dir().parent)


def _named_by(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)
