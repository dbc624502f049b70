"""Finding a folder's git repository without running git, which could run the repository's own programs."""

import os
from contextlib import suppress
from pathlib import Path

from acp_server.base.values import value_type

_MAX_POINTER_BYTES = 4096


@value_type
class Repository:
    tree: Path  # the top of the work tree, or the store of a bare repository
    store: Path  # shared by all its worktrees
    #: A command can write a `.git` that points anywhere, so a pointer is believed only if the other side agrees.
    believed: bool = True


def repository_of(folder: Path) -> Repository | None:
    """`folder` has no symbolic links in it."""
    return next(filter(None, map(repository_at, (folder, *folder.parents))), None)


def repository_at(folder: Path) -> Repository | None:
    """The one whose top this is."""
    marker = folder / ".git"
    if os.path.isfile(marker / "HEAD"):
        return Repository(folder, Path(os.path.realpath(marker)), believed=not marker.is_symlink())
    if (target := _pointer(marker)) and os.path.isfile(target / "HEAD"):
        if target.parent.name == "worktrees":
            return Repository(folder, target.parent.parent, believed=_pointer(target / "gitdir") == marker)
        return Repository(folder, target, believed=_is_submodule(folder, target))
    is_bare = folder.name != ".git" and os.path.isfile(folder / "HEAD") and os.path.isdir(folder / "objects")
    return Repository(folder, folder) if is_bare else None


def own_git_folder(tree: Path) -> Path:
    """Where a work tree's HEAD and index are."""
    return _pointer(tree / ".git") or tree / ".git"


def git_folders(store: Path) -> list[Path]:
    """The store, and those of its worktrees and submodules."""
    found = [store]
    for kind in ("worktrees", "modules"):
        for folder, children, files in os.walk(store / kind):
            if "HEAD" in files:
                children.clear()
                found += git_folders(Path(folder))
    return found


def linked_trees(store: Path) -> list[Path]:
    """The work trees that `git worktree add` has made."""
    return [marker.parent for marker in map(_pointer, store.glob("worktrees/*/gitdir")) if marker]


def _is_submodule(folder: Path, store: Path) -> bool:
    above = repository_of(folder.parent) if folder.parent != folder else None
    return bool(above and above.believed and store.is_relative_to(above.store) and "modules" in store.parts)


def _pointer(file: Path) -> Path | None:
    with suppress(OSError, ValueError):
        if file.is_file() and file.stat().st_size <= _MAX_POINTER_BYTES:
            named = os.fsdecode(file.read_bytes()).removeprefix("gitdir:").strip()
            return Path(os.path.realpath(file.parent / named))
    return None
