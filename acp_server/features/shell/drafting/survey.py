"""Walks a real folder, and decides what its copy holds, what is lent to it, and what is left out."""

import os
from pathlib import Path

from acp_server.features.shell.drafting.dependencies import is_dependencies
from acp_server.features.shell.drafting.entries import is_entry, status_of
from acp_server.features.shell.drafting.harvest import TooMuchError
from acp_server.features.shell.drafting.output import OutputRules, Tracked
from acp_server.workspace.ignoring import VERSION_CONTROL
from acp_server.workspace.tree_scan import BUILD_FOLDERS

MAX_COPIED_FILES = 500_000
MAX_COPIED_BYTES = 10_000_000_000
#: An ignored folder past either of these is not copied.
_LARGE_FILES, _LARGE_BYTES = 2_000, 50_000_000

Stamp = tuple[int, int, int, int]


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_mode


class Survey:
    def __init__(self, tracked: Tracked, large: dict[str, bool], private: Path) -> None:
        """`large` remembers which ignored folders are. Raises `TooMuchError`."""
        self.files: dict[str, Stamp] = {}
        self.folders: set[str] = set()
        self.to_lend: list[str] = []
        self.stores: list[Path] = []  # of version control
        root = self._root = tracked.root
        self._large, self._private, self._bytes = large, str(private), 0
        self._rules = OutputRules(tracked, lambda name: root / name if os.path.exists(f"{root}/{name}") else None)
        pending = [("", False)]
        while pending:
            pending += self._list(*pending.pop())
            if len(self.files) > MAX_COPIED_FILES:
                raise TooMuchError(f"more than {MAX_COPIED_FILES:,} files")
            if self._bytes > MAX_COPIED_BYTES:
                raise TooMuchError(f"more than {MAX_COPIED_BYTES // 10**6:,} MB of files")

    def _list(self, inside: str, is_ignored: bool) -> list[tuple[str, bool]]:
        """Gives the folders to enter, and whether each is ignored."""
        try:
            entries = list(os.scandir(self._root / inside))
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            if inside:
                return []
            raise
        folders = []
        for entry in entries:
            name = inside + entry.name
            if entry.name in VERSION_CONTROL:
                self.stores.append(Path(entry.path))
            elif not entry.is_dir(follow_symlinks=False):
                if (status := status_of(entry.path)) and is_entry(status):
                    self.files[name] = stamp_of(status)
                    self._bytes += status.st_size
            elif entry.path != self._private and entry.name != "__pycache__":
                is_output = is_ignored or self._rules.covers(name, True)
                if is_ignored or not is_output or self._is_copied(name):
                    folders.append((name, is_output))
        self.folders.update(name for name, _ in folders)
        return [(f"{name}/", ignored) for name, ignored in folders]

    def _is_copied(self, name: str) -> bool:
        """Of an ignored folder. If not, it is lent, or else left to be built afresh."""
        is_lent = is_dependencies(folder := self._root / name)
        if not (is_lent or self._is_large(name)):
            return True
        if is_lent or folder.name not in BUILD_FOLDERS:
            self.to_lend.append(name)
        return False

    def _is_large(self, name: str) -> bool:
        if name not in self._large:
            count = size = 0
            for folder, _, files in os.walk(self._root / name):
                count += len(files)
                size += sum(each.st_size for file in files[:_LARGE_FILES] if (each := status_of(f"{folder}/{file}")))
                if count > _LARGE_FILES or size > _LARGE_BYTES:
                    break
            self._large[name] = count > _LARGE_FILES or size > _LARGE_BYTES
        return self._large[name]
