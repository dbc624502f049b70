"""Snapshots of one folder and all that is in it. What has not changed is shared with the snapshot before.

These calls block, one at a time, and raise `FileError` or `OSError`.
"""

import os
import stat
import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from acp_server.features.rewind.activity import Activity, Touched
from acp_server.features.rewind.blobs import ByteRange, Pack
from acp_server.features.rewind.coverage import Coverage, Gap
from acp_server.features.rewind.pace import Pace
from acp_server.workspace.disk import MAX_TEXT_BYTES
from acp_server.workspace.errors import FileError

MAX_NEW_FILES = 100_000  # and folders, in one snapshot
MAX_BYTES = 2 * 2**30

#: A second write within one tick of the file system's clock leaves the same times.
_TICK_NS = 20_000_000
_COARSE_TICK_NS = 2_000_000_000
_RULES = ".gitignore"
#: Should the name have become a link or a pipe since it was looked at.
_CAREFULLY = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)


class TooLargeError(FileError):
    pass


class Stamp(NamedTuple):
    mode: int
    inode: int
    size: int
    modified_ns: int
    changed_ns: int


@dataclass(slots=True, eq=False)
class File:
    """Or a link, whose content is its target."""

    stamp: Stamp
    is_fresh: bool  # so lately written that the stamp may miss the next write
    has_other_names: bool
    content: ByteRange | None = None  # None if it could not be read


@dataclass(slots=True, eq=False)
class Unheld:
    stamp: Stamp
    gap: Gap


@dataclass(slots=True, eq=False)
class Folder:
    stamp: Stamp
    entries: Mapping[str, "Node"]
    watch: int | None
    restless: frozenset[str]  # the entries that can change with no event here
    is_leaving: bool = False  # it has become ignored, and is held only to the end of the command


Node = File | Unheld | Folder


class Tree:
    def __init__(self, root: str, packs: Path, closing: threading.Event, pace: Pace | None = None) -> None:
        """`root` has no links in it. `packs` is in our state folder, which is never stored."""
        self.root = root
        self.pack = Pack(packs)
        self.latest: Folder | None = None
        self._state = os.path.realpath(packs.parent)
        self._closing, self._pace = closing, pace or Pace()
        self._coverage = Coverage(root)
        self._activity = Activity(root)
        self._touched: Touched | None = None
        self._to_copy: list[tuple[str, File, Node | None]] = []
        self._count = 0
        self._ends_a_command = False

    def snapshot(self, *, ends_a_command: bool = False) -> Folder:
        """Counts before it copies, so that a folder past the limits costs no space."""
        self._ends_a_command = ends_a_command
        self._coverage.reread_rules()
        self._touched, self._count = self._activity.touched(), 0
        try:
            top = self._folder(self.root, os.lstat(self.root), self.latest, new_rules=False)
            self._copy()
        except RecursionError:
            raise TooLargeError("The project's folders are nested too deeply.") from None
        finally:
            self._to_copy = []
        self._activity.clear()
        self.latest = top
        return top

    def close(self) -> None:
        self._activity.close()
        self.pack.close()

    def _folder(self, path: str, status: os.stat_result, old: Folder | None, *, new_rules: bool) -> Folder:
        self._pause_or_stop()
        watch = self._activity.watch(path, status.st_dev)  # first, so that nothing slips in after the listing
        known = old.entries if old else {}
        if old and not new_rules:
            new_rules = (known[_RULES].stamp if _RULES in known else None) != _stamp_at(os.path.join(path, _RULES))
        names: Iterable[str]
        if old and watch and watch == old.watch and self._touched is not None and not new_rules:
            entries, names = dict(known), old.restless.union(self._touched.get(path, ()))
        else:
            entries, names = {}, os.listdir(path)
        restless = []
        prefix = os.path.join(path, "")
        for name in names:
            if node := self._entry(prefix + name, known.get(name), new_rules):
                entries[name] = node
                if _is_restless(node):
                    restless.append(name)
            else:
                entries.pop(name, None)
        folder = Folder(_stamp(status), entries, watch, frozenset(restless))
        is_as_before = old and (old.stamp, old.watch, old.entries) == (folder.stamp, watch, entries)
        return old if old and is_as_before and not old.is_leaving else folder

    def _entry(self, path: str, old: Node | None, new_rules: bool) -> Node | None:
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:
            return Unheld(Stamp(0, 0, 0, 0, 0), Gap.UNREADABLE)
        stamp = (status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if isinstance(old, File) and old.stamp == stamp and not old.is_fresh:
            return old
        if isinstance(old, Unheld) and old.stamp == stamp and not new_rules:
            return old
        is_folder = stat.S_ISDIR(status.st_mode)
        if path == self._state or not (is_folder or stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
            return None
        held = old if is_folder and isinstance(old, Folder) else None
        is_settled = held and held.stamp == stamp and not (new_rules or held.is_leaving)
        gap = None if is_settled else self._coverage.gap(path, status)
        if gap and not (held and self._ends_a_command):  # or a command could ignore a folder and then empty it
            return Unheld(_stamp(status), gap)
        self._count += old is None
        if self._count > MAX_NEW_FILES:
            raise TooLargeError(f"The project has over {MAX_NEW_FILES:,} files to store. Put some in .gitignore.")
        if not is_folder:
            file = File(_stamp(status), _is_fresh(status), status.st_nlink > 1)
            self._to_copy.append((path, file, old))
            return file
        try:
            folder = self._folder(path, status, held, new_rules=new_rules)
        except OSError:
            return Unheld(_stamp(status), Gap.UNREADABLE)
        return replace(folder, is_leaving=True) if gap else folder

    def _copy(self) -> None:
        size = sum(file.stamp.size for _, file, old in self._to_copy if not old or old.stamp != file.stamp)
        if size > MAX_BYTES:
            raise TooLargeError(f"The project has over {MAX_BYTES // 2**30} GB to store. Put some in .gitignore.")
        self.pack.check_room(size)
        for path, file, old in self._to_copy:
            self._pause_or_stop()
            if (data := _read(path, file)) is not None:
                kept = old.content if isinstance(old, File) else None
                is_kept = kept and kept.size == len(data) and self.pack.read(kept) == data
                file.content = kept if is_kept else self.pack.add(data)

    def _pause_or_stop(self) -> None:
        self._pace.give_way()
        if self._closing.is_set():
            raise FileError("The session is closing.")


def _is_restless(node: Node) -> bool:
    match node:
        case File():
            return node.has_other_names
        case Folder():
            return node.watch is None or node.is_leaving or bool(node.restless)
    return False


def _stamp(status: os.stat_result) -> Stamp:
    return Stamp(status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _stamp_at(path: str) -> Stamp | None:
    try:
        return _stamp(os.lstat(path))
    except OSError:
        return None


def _is_fresh(status: os.stat_result) -> bool:
    written = status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns  # on Windows, ctime is the creation
    return time.time_ns() - written < (_TICK_NS if written % 10**9 else _COARSE_TICK_NS)


def _read(path: str, file: File) -> bytes | None:
    try:
        if stat.S_ISLNK(file.stamp.mode):
            return os.fsencode(os.readlink(path))
        if not file.stamp.size:  # in /proc and its like, reading such a file can wait for ever
            return b""
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | _CAREFULLY)) as opened:
            data = opened.read(file.stamp.size + 1)
            if len(data) > file.stamp.size:
                data += opened.read(MAX_TEXT_BYTES)
    except OSError:
        return None
    return data if len(data) <= MAX_TEXT_BYTES else None
