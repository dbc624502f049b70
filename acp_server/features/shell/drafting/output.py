"""Tells a command's output, which stays in the draft's folder, from its changes to the project. Looks at the disk."""

import bisect
import os
from collections.abc import Callable, Collection, Sequence
from functools import cached_property
from pathlib import Path

from acp_server.config.files import ConfigError
from acp_server.config.git_config import plain_git
from acp_server.features.shell.drafting.entries import status_of
from acp_server.features.shell.git.repositories import own_git_folder, repository_of
from acp_server.workspace.ignoring import VERSION_CONTROL, IgnoreOptions, Ignores

#: A folder that holds one of these is a virtual environment or a cache, whether or not git ignores it.
_MARKERS = ("pyvenv.cfg", "CACHEDIR.TAG")
_NEVER_SOURCE = (*VERSION_CONTROL, "__pycache__")


class Tracked:
    """The files under a folder that git tracks, listed again when its index changes."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._listed: tuple[object, list[str]] = None, []

    def names(self) -> Sequence[str]:
        """Sorted."""
        repository = repository_of(self.root)
        index = status_of(own_git_folder(repository.tree) / "index") if repository else None
        if not index:
            return []
        if self._listed[0] != (stamp := (index.st_ino, index.st_mtime_ns, index.st_size)):
            try:
                listed = os.fsdecode(plain_git("ls-files", "-z", "--recurse-submodules", cwd=self.root))
            except ConfigError:
                listed = ""
            self._listed = stamp, sorted(listed.split("\0"))
        return self._listed[1]


class OutputRules:
    """Output is what git ignores and does not track. Names are relative to the root, with slashes."""

    def __init__(self, tracked: Tracked, locate: Callable[[str], Path | None], drafted: Collection[str] = ()) -> None:
        """`locate` finds a file as the command left it. The files that are `drafted` are never output."""
        self._root, self._git, self._locate, self._drafted = tracked.root, tracked, locate, sorted(drafted)
        self._inside = self._root.as_posix().rstrip("/") + "/"
        self._marked: dict[str, bool] = {"": False}

    def covers(self, name: str, is_folder: bool) -> bool:
        """For a folder, whether all that it can hold is output."""
        is_marked = self._is_marked(name if is_folder else name.rpartition("/")[0])
        if not (is_marked or name.rpartition("/")[2] in VERSION_CONTROL or self._ignores.hides(name, is_folder)):
            return False
        return not (_holds(self._drafted, name) or (status_of(self._root / name) and _holds(self._tracked, name)))

    def _is_marked(self, folder: str) -> bool:
        if folder not in self._marked:
            parent, _, last = folder.rpartition("/")
            self._marked[folder] = (
                last in _NEVER_SOURCE
                or self._is_marked(parent)
                or any(self._locate(f"{folder}/{marker}") for marker in _MARKERS)
            )
        return self._marked[folder]

    @cached_property
    def _tracked(self) -> Sequence[str]:
        return self._git.names()

    @cached_property
    def _ignores(self) -> Ignores:
        def locate(path: str) -> str:
            if not path.startswith(self._inside) or "/.git/" in path:
                return path
            found = self._locate(path.removeprefix(self._inside))
            return str(found) if found and found.is_file() and not found.is_symlink() else ""  # as git has it

        return Ignores(self._root, self._root, IgnoreOptions(gemini_ignore=False), locate)


def _holds(names: Sequence[str], name: str) -> bool:
    """Whether sorted names have this one, or one inside it."""
    at, inside = bisect.bisect_left(names, name), bisect.bisect_left(names, f"{name}/")
    return name in names[at : at + 1] or any(each.startswith(f"{name}/") for each in names[inside : inside + 1])
