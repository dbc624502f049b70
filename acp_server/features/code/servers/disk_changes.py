"""What has changed on disk since a server last heard. Servers leave watching to their client. Blocks."""

import contextlib
import os
from collections.abc import Iterable, Set
from pathlib import Path

from lsprotocol.types import FileChangeType, FileEvent

from acp_server.features.code.servers.table import Installed
from acp_server.workspace.tree_scan import TreeScan

MAX_FOLDERS_SCANNED = 10_000

_Stamps = dict[Path, tuple[int, int, int]]


class DiskChanges:
    """Compares stamps when asked, since a watcher's events could arrive after the question that needs them."""

    def __init__(self, server: Installed) -> None:
        self._root, self._spec = server.root, server.spec
        endings = (*server.spec.languages, *server.spec.watched)
        self._scan = TreeScan(lambda entry: entry.name.endswith(endings) and entry.is_file(), MAX_FOLDERS_SCANNED)
        self.files = _stamps(self._scan.found([self._root]))
        self._dependencies = self._dependency_stamps()

    def events(self) -> list[FileEvent]:
        old, self.files = self.files, (new := _stamps(self._scan.found([self._root])))
        kinds = dict.fromkeys(old.keys() - new.keys(), FileChangeType.Deleted)
        for path in (path for path, stamp in new.items() if old.get(path) != stamp):
            kinds[path] = FileChangeType.Changed if path in old else FileChangeType.Created
        folders = _folder_events(old.keys(), new.keys()) if old.keys() != new.keys() else {}
        return [
            FileEvent(path.as_uri(), kind)
            for path, kind in (folders | kinds).items()
            if path.is_relative_to(self._root)
        ]

    def has_new_dependencies(self) -> bool:
        return self._dependency_stamps() != self._dependencies

    def _dependency_stamps(self) -> _Stamps:
        return _stamps(path for pattern in self._spec.dependencies for path in self._root.glob(pattern))


def _folder_events(old: Set[Path], new: Set[Path]) -> dict[Path, FileChangeType]:
    """ty finds a new folder, or a new file that it had open, only if the folder is said to have been created."""
    had, has = _folders_of(old), _folders_of(new)
    created = (has - had) | {path.parent for path in new - old}
    gone = (folder for folder in had - has if not os.path.exists(folder))
    return dict.fromkeys(gone, FileChangeType.Deleted) | dict.fromkeys(sorted(created), FileChangeType.Created)


def _folders_of(files: Iterable[Path]) -> set[Path]:
    parents = set(map(Path, set(map(os.path.dirname, files))))
    return parents.union(*(folder.parents for folder in parents))


def _stamps(paths: Iterable[Path]) -> _Stamps:
    stamps = {}
    for path in paths:
        with contextlib.suppress(OSError):
            status = os.stat(path)
            stamps[path] = status.st_mtime_ns, status.st_size, status.st_ino
    return stamps
