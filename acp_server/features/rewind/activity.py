"""Which entries of a tree were touched since last asked, so that a snapshot need not look at the rest.

Linux queues an inotify event before the call that caused it returns, so the answer is whole the moment a command ends.
Other systems report late or not at all, and there every entry is looked at.
"""

import os
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

#: On a network share or a folder from a virtual machine's host, what the other side writes raises no event.
_LOCAL_FILE_SYSTEMS = {"bcachefs", "btrfs", "ext2", "ext3", "ext4", "f2fs", "overlay", "tmpfs", "xfs", "zfs"}
_WATCHES_ALLOWED = Path("/proc/sys/fs/inotify/max_user_watches")
_OUR_SHARE = 8  # an eighth: the editor and other sessions draw on the same allowance

Touched = dict[str, set[str]]  # the names, by folder


class Activity:
    def __init__(self, root: str) -> None:
        self._root = root
        self._inotify: Any = None
        self._most_watches = 0
        self._folders: dict[int, str] = {}  # by watch
        self._local: dict[int, bool] = {}  # by device
        self._touched: Touched | None = {}
        if sys.platform == "linux":
            from inotify_simple import INotify

            with suppress(OSError):
                self._most_watches = int(_WATCHES_ALLOWED.read_text()) // _OUR_SHARE
                self._inotify = INotify()

    def watch(self, folder: str, device: int) -> int | None:
        """A number that stays the same while this is the same folder, or None if it cannot be watched."""
        if self._inotify is None or len(self._folders) >= self._most_watches or not self._is_local(folder, device):
            return None
        from inotify_simple import flags, masks

        changes = flags.CREATE | flags.DELETE | masks.MOVE | flags.MODIFY | flags.CLOSE_WRITE | flags.ATTRIB
        try:
            watch: int = self._inotify.add_watch(folder, changes | flags.ONLYDIR | flags.DONT_FOLLOW)
        except OSError:
            return None
        self._folders[watch] = folder
        return watch

    def touched(self) -> Touched | None:
        """What was touched since `clear`, with the folders that lead to it. None if it was too much."""
        if self._inotify is None:
            return None
        from inotify_simple import flags

        for event in self._inotify.read(timeout=0):
            if event.mask & flags.Q_OVERFLOW:
                self._touched = None
            elif event.mask & flags.IGNORED:
                self._note(self._folders.pop(event.wd, ""))
            elif folder := self._folders.get(event.wd):
                self._note(os.path.join(folder, event.name) if event.name else folder)
        return self._touched

    def clear(self) -> None:
        self._touched = {}

    def close(self) -> None:
        if self._inotify:
            self._inotify.close()

    def _note(self, path: str) -> None:
        while self._touched is not None and len(path) > len(self._root):
            path, name = os.path.split(path)
            self._touched.setdefault(path, set()).add(name)

    def _is_local(self, folder: str, device: int) -> bool:
        if device not in self._local:
            mount = next((place for place in (Path(folder), *Path(folder).parents) if place in self._mounts), Path())
            self._local[device] = self._mounts.get(mount) in _LOCAL_FILE_SYSTEMS
        return self._local[device]

    @cached_property
    def _mounts(self) -> dict[Path, str]:
        import psutil

        return {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
