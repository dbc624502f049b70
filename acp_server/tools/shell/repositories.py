"""What git must write in order to commit, and the parts of that from which it would run code."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from acp_server.values import value_type

_CONTROLS = ("hooks", "config", "config.worktree", "commondir", "gitdir")
_MAX_POINTER_BYTES = 4096


@value_type
class Repository:
    marker: Path  # `.git`: the store itself, or a file that points to it
    store: Path | None  # shared by all its worktrees; None if the pointer is not to be believed

    def controls(self, roots: Sequence[Path]) -> list[Path]:
        """Another worktree within `roots` is left out, so that it can be removed. Its `.git` is writable anyway."""
        found = [] if self.marker.is_dir() else [self.marker]
        for folder in _git_folders(self.store) if self.store else ():
            checkout = _pointer(folder / "gitdir")
            if checkout is None or checkout == self.marker or not any(map(checkout.is_relative_to, roots)):
                found += [folder / name for name in _CONTROLS]
        return found


def repository_of(folder: Path) -> Repository | None:
    """`folder` has no symbolic links in it."""
    for parent in (folder, *folder.parents):
        marker = parent / ".git"
        if os.path.isfile(marker):
            return Repository(marker, _store_named_by(marker))
        if os.path.isfile(marker / "HEAD"):
            return Repository(marker, None if marker.is_symlink() else marker)
    return None


def _store_named_by(marker: Path) -> Path | None:
    """A command can write such a pointer, so it counts only if the other side agrees."""
    target = _pointer(marker)
    if target is None or not os.path.isfile(target / "HEAD"):
        return None
    if target.parent.name == "worktrees" and _pointer(target / "gitdir") == marker:
        return target.parent.parent
    is_submodule = any(target.is_relative_to(above / ".git" / "modules") for above in marker.parent.parents)
    return target if is_submodule else None


def _pointer(file: Path) -> Path | None:
    with suppress(OSError, ValueError):
        if file.is_file() and file.stat().st_size <= _MAX_POINTER_BYTES:
            named = os.fsdecode(file.read_bytes()).removeprefix("gitdir:").strip()
            return Path(os.path.realpath(file.parent / named))
    return None


def _git_folders(store: Path) -> list[Path]:
    """The store, and those of its worktrees and submodules."""
    found = [store]
    for kind in ("worktrees", "modules"):
        for folder, children, files in os.walk(store / kind):
            if "HEAD" in files:
                children.clear()
                found += _git_folders(Path(folder))
    return found
