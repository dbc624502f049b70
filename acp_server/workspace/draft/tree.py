"""Which paths exist, and what they are, with a draft over the disk."""

import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path

from acp_server.workspace.folders import Tree
from acp_server.workspace.ports import DraftRecord


class DraftTree(Tree):
    """As of one moment of the draft, so a thread can use it. A link that only the draft has is not followed."""

    def __init__(self, records: Mapping[Path, DraftRecord]) -> None:
        self.records = records
        self._is_no_folder: dict[Path, bool] = {}
        self._children: dict[Path, set[str]] = {}
        for path in (path for path, record in records.items() if record.now):
            for child in chain([path], path.parents):
                if not child.name or child.name in (names := self._children.setdefault(child.parent, set())):
                    break
                names.add(child.name)

    def lexists(self, path: Path) -> bool:
        return self._kind(path) is not None

    def is_link(self, path: Path) -> bool:
        return self._kind(path) == stat.S_IFLNK

    def is_dir(self, path: Path) -> bool:
        return self._followed_kind(path) == stat.S_IFDIR

    def is_file(self, path: Path) -> bool:
        return self._followed_kind(path) == stat.S_IFREG

    def names(self, folder: Path) -> list[str]:
        on_disk = os.listdir(folder) if os.path.isdir(folder) else ()
        return sorted(name for name in {*on_disk, *self._children.get(folder, ())} if self.lexists(folder / name))

    def contents(self, top: Path) -> Iterator[Path]:
        yield top
        if self._kind(top) == stat.S_IFDIR:
            for name in self.names(top):
                yield from self.contents(top / name)

    def files_among(self, folder: Path, names: Iterable[str]) -> list[str]:
        replaced = (
            path.relative_to(folder).as_posix()
            for path, record in self.records.items()
            if folder in path.parents and (record.now is None or stat.S_IFMT(record.now.mode))
        )
        gone = set(replaced)
        return [name for name in names if name not in gone]

    def is_beneath_a_file(self, path: Path) -> bool:
        """Whether the draft has put something else in the place of one of its folders, or removed a link there."""
        if (parent := path.parent) == path:
            return False
        if parent not in self._is_no_folder:
            base, now = (record.base, record.now) if (record := self.records.get(parent)) else (None, None)
            is_replaced = (now and not stat.S_ISDIR(now.mode)) or (base and stat.S_ISLNK(base.mode))
            self._is_no_folder[parent] = bool(is_replaced) or self.is_beneath_a_file(parent)
        return self._is_no_folder[parent]

    def _followed_kind(self, path: Path) -> int | None:
        kind = self._kind(path)
        return self._kind(Path(os.path.realpath(path))) if kind == stat.S_IFLNK and path not in self.records else kind

    def _kind(self, path: Path) -> int | None:
        record = self.records.get(path)
        if record and record.now:
            return stat.S_IFMT(record.now.mode) or stat.S_IFREG
        if path in self._children and (record or not os.path.lexists(path)):
            return stat.S_IFDIR
        try:
            kind = None if self.is_beneath_a_file(path) else stat.S_IFMT(os.lstat(path).st_mode)
            # A folder that the draft removes stays for whatever else it holds.
            return kind if not record or (kind == stat.S_IFDIR and self.names(path)) else None
        except (OSError, ValueError):
            return None
