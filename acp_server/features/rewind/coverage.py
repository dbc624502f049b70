"""Which of a project's files and folders a checkpoint holds. These calls block."""

import os
import stat
from enum import Enum
from functools import cached_property
from pathlib import Path

from acp_server.features.rewind.repository import tracked_folders
from acp_server.workspace.disk import MAX_TEXT_BYTES
from acp_server.workspace.ignoring import VERSION_CONTROL, IgnoreOptions, Ignores

MAX_IGNORED_BYTES = 2**20

_GIT_RULES_ONLY = IgnoreOptions(gemini_ignore=False)


class Gap(Enum):
    """Why no checkpoint holds something."""

    HISTORY = "a repository's history"
    IGNORED = "an ignored folder"
    CACHE = "a cache"
    LARGE = "a large file"
    UNREADABLE = "unreadable"
    OUTSIDE = "outside the project"
    UNSEARCHED = "too many files to check"


class Coverage:
    def __init__(self, root: str) -> None:
        """`root` has no links in it."""
        self._root = root
        self._tracked: dict[str, frozenset[str]] = {}  # by repository

    def reread_rules(self) -> None:
        vars(self).pop("_ignores", None)

    def gap(self, path: str, status: os.stat_result) -> Gap | None:
        """Why an entry of a held folder is left out."""
        if stat.S_ISDIR(status.st_mode):
            return self._folder_gap(path)
        if status.st_size > MAX_TEXT_BYTES or (status.st_size > MAX_IGNORED_BYTES and self._is_ignored(path, False)):
            return Gap.LARGE
        return None

    def _folder_gap(self, path: str) -> Gap | None:
        name = os.path.basename(path)
        if name in VERSION_CONTROL:
            return Gap.HISTORY
        # A virtual environment or a cache often ignores itself, from within.
        if os.path.lexists(f"{path}/pyvenv.cfg"):
            gap = Gap.IGNORED
        elif name == "__pycache__" or os.path.lexists(f"{path}/CACHEDIR.TAG"):
            gap = Gap.CACHE
        elif self._is_ignored(path, True):
            gap = Gap.IGNORED
        else:
            return None
        return None if self._holds_tracked_files(path) else gap

    def _is_ignored(self, path: str, is_folder: bool) -> bool:
        return self._ignores.hides(path[len(self._root) + 1 :].replace(os.sep, "/"), is_folder)

    @cached_property
    def _ignores(self) -> Ignores:
        return Ignores(Path(self._root), Path(self._root), _GIT_RULES_ONLY)

    def _holds_tracked_files(self, path: str) -> bool:
        """Git follows a file that it was made to add, whatever the rules say. Each repository is asked once."""
        top = next((str(above) for above in Path(path).parents if os.path.lexists(above / ".git")), None)
        if top and top not in self._tracked:
            self._tracked[top] = tracked_folders(Path(top))
        return bool(top and path in self._tracked[top])
