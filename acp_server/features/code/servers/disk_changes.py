"""What has changed on disk since a server last heard. Servers leave watching to their client. Blocks."""

import contextlib
import os
from collections.abc import Iterable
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
        return [FileEvent(path.as_uri(), kind) for path, kind in kinds.items()]

    def has_new_dependencies(self) -> bool:
        return self._dependency_stamps() != self._dependencies

    def _dependency_stamps(self) -> _Stamps:
        return _stamps(path for pattern in self._spec.dependencies for path in self._root.glob(pattern))


def _stamps(paths: Iterable[Path]) -> _Stamps:
    stamps = {}
    for path in paths:
        with contextlib.suppress(OSError):
            status = os.stat(path)
            stamps[path] = status.st_mtime_ns, status.st_size, status.st_ino
    return stamps
