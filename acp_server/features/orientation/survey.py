"""A quick look at a project's folder and its repository. Blocks, and runs none of the repository's programs."""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.config.files import ConfigError
from acp_server.config.git_config import own_powers, plain_git
from acp_server.config.paths import real_path
from acp_server.workspace.errors import FileError
from acp_server.workspace.ignoring import VERSION_CONTROL, Ignores
from acp_server.workspace.workspace import Workspace

_MAX_LOOKED_AT = 500
_GIT_SECONDS = 2


@value_type
class Item:
    path: Path
    is_folder: bool
    state: str = ""  # as `git status --short` has it


@value_type
class Items:
    items: Sequence[Item] = ()
    is_whole: bool = True


def top_of_tree(workspace: Workspace) -> Items:
    try:
        with os.scandir(workspace.root) as entries:
            found = [Item(Path(each.path), os.path.isdir(each)) for each in itertools.islice(entries, _MAX_LOOKED_AT)]
    except OSError:
        return Items()
    found.sort(key=lambda item: (not item.is_folder, item.path.name.startswith("."), item.path.name.casefold()))
    return _visible(workspace, found)


def _work_tree(root: Path) -> Path | None:
    real = real_path(root)
    return next((place for place in (real, *real.parents) if os.path.lexists(place / ".git")), None)


def branch(workspace: Workspace) -> str:
    """Empty if git does not say."""
    if not (top := _work_tree(workspace.root)):
        return ""
    try:
        return _git(top, top, "branch", "--show-current").strip() or "none (detached HEAD)"
    except ConfigError:
        return ""


def changes(workspace: Workspace) -> Items | None:
    """None if git does not say in time, or could run a program that the repository names."""
    if not (top := _work_tree(real := real_path(workspace.root))):
        return None
    try:
        if own_powers(_git(top, real, "config", "--list", "--show-scope", "-z")):
            return None
        flags = ("--porcelain", "-z", "--no-renames", "--ignore-submodules=all", "--untracked-files=normal")
        lines = _git(top, real, "status", *flags, "--", ".").split("\0")[:-1]
    except ConfigError:
        return None
    inside = (line for line in lines[:_MAX_LOOKED_AT] if (top / line[3:]).is_relative_to(real))
    found = [Item(workspace.root / (top / line[3:]).relative_to(real), line.endswith("/"), line[:2]) for line in inside]
    return Items(_visible(workspace, found).items, len(lines) < _MAX_LOOKED_AT)


def _git(top: Path, folder: Path, *words: str) -> str:
    # With no optional locks the index is not written, so no hook runs and the user's own git is not held up.
    options = ("--no-optional-locks", f"--work-tree={top}")
    return os.fsdecode(plain_git(*options, *words, cwd=folder, seconds=_GIT_SECONDS))


def _visible(workspace: Workspace, found: Sequence[Item]) -> Items:
    root = workspace.root
    try:
        ignores = Ignores(root, root, workspace.ignoring)
    except FileError:  # so it is not known what is off limits
        return Items(is_whole=False)
    kept = [
        item
        for item in found
        if item.path.name not in VERSION_CONTROL
        and not ignores.hides(item.path.relative_to(root).as_posix(), item.is_folder)
        and not workspace.secret_files.of_entry(item.path)
    ]
    return Items(kept, len(found) < _MAX_LOOKED_AT)
