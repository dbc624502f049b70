"""What is in each folder, kept between searches and checked against the disk at every use. Blocks.

Nothing is watched, so there is no event to miss or to wait for. Making, deleting or renaming an entry sets its folder's
change time before the call returns, and no program can set that time back. A kept listing is used only if one `stat`
shows the same folder with the same change time. Where that would prove nothing, the folder is listed again.
"""

import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from acp_server.workspace.ignoring import VERSION_CONTROL

MAX_KEPT_BYTES = 64 * 2**20

#: These keep a folder's change time. FAT does not, and a network or FUSE mount may answer from a cache.
_LOCAL_FILE_SYSTEMS = frozenset(
    {"apfs", "bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "hfs", "overlay", "tmpfs", "xfs", "zfs"}
)
_SECOND_NS = 1_000_000_000
_TICK_NS = 50_000_000  # a kernel stamps files from a clock that moves every 10 ms or sooner
_BYTES_PER_FOLDER = 600  # for the record, and the folder's place in its parent's
_NAME_SURROGATE = 0x20000000  # marks the reparse tags of Windows that stand for another path

_Stamp = tuple[int, int, int, int]


@dataclass(slots=True)
class FolderListing:
    """Regular files and real folders, less those of version control."""

    stamp: _Stamp | None  # None if an equal stamp would not show that the folder is unchanged
    files: str  # joined by slashes, which takes a fifth of a list's memory and can be searched at once
    folders: Sequence[str]
    has_git_rules: bool
    #: Some ignore rules, and the folders that they leave.
    visible: tuple[object, Sequence[str]] = (None, ())


#: Gives a folder's present listing, or None if it is gone or closed. The path ends in a slash.
Lister = Callable[[str], FolderListing | None]


class Listings:
    """Searches in several threads can share one."""

    def __init__(self, max_bytes: int = MAX_KEPT_BYTES) -> None:
        self._max_bytes = max_bytes
        self._kept: dict[str, FolderListing] = {}
        self._lock = threading.Lock()
        self.kept_bytes = 0

    def lister(self) -> Lister:
        """For one walk."""
        is_local: dict[int, bool] = {}  # by device; not kept, as another disk can take the number

        def listing(folder: str) -> FolderListing | None:
            try:
                now, status = time.time_ns(), os.stat(folder)
                stamp = (status.st_dev, status.st_ino, status.st_ctime_ns, status.st_mtime_ns)
                if (known := self._kept.get(folder)) and known.stamp == stamp:
                    return known
                if status.st_dev not in is_local:
                    is_local[status.st_dev] = _keeps_change_times(folder)
                found = _list(folder, stamp if is_local[status.st_dev] and _is_past(status.st_ctime_ns, now) else None)
            except OSError:
                return None
            if known and known.folders == found.folders:
                found.visible = known.visible
            self._keep(folder, found)
            return found

        return listing

    def _keep(self, folder: str, listing: FolderListing) -> None:
        size = _size(folder, listing)
        with self._lock:
            if old := self._kept.pop(folder, None):
                self.kept_bytes -= _size(folder, old)
            if self.kept_bytes + size > self._max_bytes:  # starting again also forgets the folders that have gone
                self._kept.clear()
                self.kept_bytes = 0
            if size <= self._max_bytes:
                self._kept[folder] = listing
                self.kept_bytes += size


def _size(folder: str, listing: FolderListing) -> int:
    return _BYTES_PER_FOLDER + len(folder) + sys.getsizeof(listing.files)


def _is_past(changed_ns: int, now_ns: int) -> bool:
    """Whether the clock has moved on, so that another change would get another time. Some disks keep whole seconds."""
    return now_ns - changed_ns > (_TICK_NS if changed_ns % _SECOND_NS else 2 * _SECOND_NS)


def _keeps_change_times(folder: str) -> bool:
    if sys.platform == "win32":  # `stat` has no change time there, and archivers set a folder's other times back
        return False
    import psutil

    try:
        # In any letter case, as macOS takes a path.
        mounts = [(mount.mountpoint.casefold(), mount.fstype) for mount in psutil.disk_partitions(all=True)]
    except (OSError, psutil.Error):
        return False
    real = Path(os.path.realpath(folder))
    places = (str(place).casefold() for place in (real, *real.parents))
    mount = next((place for place in places if any(place == point for point, _ in mounts)), None)
    return mount is not None and all(kind in _LOCAL_FILE_SYSTEMS for point, kind in mounts if point == mount)


def _list(folder: str, stamp: _Stamp | None) -> FolderListing:
    files, folders, has_git_rules = [], [], False
    with os.scandir(folder) as entries:
        for entry in entries:
            if (name := entry.name)[0] == ".":
                has_git_rules |= name.casefold() in (".git", ".gitignore")
                if name in VERSION_CONTROL:
                    continue
            if entry.is_file(follow_symlinks=False):
                files.append(name)
            elif entry.is_dir(follow_symlinks=False) and not _is_junction(entry):
                folders.append(name)
    return FolderListing(stamp, "/".join(files), tuple(folders), has_git_rules)


def _is_junction(entry: os.DirEntry[str]) -> bool:
    if sys.platform == "win32":
        return bool(entry.stat(follow_symlinks=False).st_reparse_tag & _NAME_SURROGATE)
    return False
