"""Questions to the user's own repository. Nothing is written there, and none of its programs runs. These block."""

import os
from pathlib import Path

from acp_server.config.files import ConfigError
from acp_server.config.git_config import plain_git
from acp_server.conversations.checkpoints import Head

# A partial clone fetches an object that it lacks, through a program that its configuration can name.
_NO_FETCHING = [
    word
    for name in ("", "ext.", "file.", "git.", "http.", "https.", "ssh.")
    for word in ("-c", f"protocol.{name}allow=never")
]


def git_output(folder: Path, *arguments: str) -> bytes:
    """Raises `ConfigError`."""
    return plain_git("--no-optional-locks", *_NO_FETCHING, *arguments, cwd=folder)


def ask_git(folder: Path, *arguments: str) -> str:
    """Empty where there is no git, no repository or no answer."""
    try:
        return os.fsdecode(git_output(folder, *arguments))
    except (ConfigError, ValueError):
        return ""


def tracked_folders(top: Path) -> frozenset[str]:
    """Each folder that has a tracked file somewhere in it."""
    names = {name.rpartition("/")[0] for name in ask_git(top, "ls-files", "-z").split("\0")}
    return frozenset(str(top / folder) for name in names for folder in (Path(name), *Path(name).parents))


def head_of(folder: Path) -> Head | None:
    """None before the first commit."""
    match ask_git(folder, "rev-parse", "--show-toplevel", "HEAD", "--symbolic-full-name", "HEAD").splitlines():
        case [top, commit, name]:
            return Head(Path(top), commit, "" if name == "HEAD" else name.removeprefix("refs/heads/"))
    return None


def has_staged_changes(folder: Path) -> bool:
    return bool(ask_git(folder, "diff-index", "--cached", "--name-only", "--ignore-submodules", "HEAD", "--"))
