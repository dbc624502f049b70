"""Files and links in the folders that commands write. A command can leave a link anywhere, so none is followed."""

import os
import shutil
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_TICK_SECONDS = 0.02  # by which the clock of file times can lag
_FICLONE = 0x40049409


class Entry(NamedTuple):
    """A file, a link or a folder, as the workspace's `Saved` has it."""

    data: bytes  # of a link, where it points
    mode: int  # with the type's bits, but for a file

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


def status_of(path: Path | str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def is_folder(path: Path | str) -> bool:
    return bool((status := status_of(path)) and stat.S_ISDIR(status.st_mode))


def is_entry(status: os.stat_result | None) -> bool:
    """Whether it is a file or a link."""
    return bool(status and (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)))


def read_entry(path: Path) -> Entry | None:
    if not (status := status_of(path)):
        return None
    if stat.S_ISREG(status.st_mode):
        return Entry(path.read_bytes(), stat.S_IMODE(status.st_mode))
    if stat.S_ISLNK(status.st_mode):
        return Entry(os.fsencode(os.readlink(path)), status.st_mode)
    return Entry(b"", status.st_mode) if stat.S_ISDIR(status.st_mode) else None


def write_entry(path: Path, entry: Entry, real: Path) -> None:
    """Put a file or a link in a folder that is there. `real` is what it stands in for."""
    for earlier in (status_of(path), status_of(real)) if path.suffix == ".py" else ():
        _outwait(earlier, len(entry.data))
    remove(path)
    if entry.is_link:
        path.symlink_to(os.fsdecode(entry.data))
        return
    with open(path, "xb") as file:
        file.write(entry.data)
    path.chmod(entry.mode | stat.S_IRUSR)


def make_folders(top: Path, name: str, like: Path) -> Path:
    """Make the folder `name` under `top`, in place of anything else. New ones get their modes from under `like`."""
    for part in filter(None, name.split("/")):
        top, like = top / part, like / part
        if not is_folder(top):
            remove(top)
            top.mkdir()
            if is_folder(like):
                top.chmod(stat.S_IMODE(like.stat().st_mode) | stat.S_IRWXU)
    return top


def folders_of(name: str) -> Iterator[str]:
    """The innermost first."""
    while name := name.rpartition("/")[0]:
        yield name


def open_up(folder: Path | str) -> None:
    """Let us list and change a folder, whatever mode a command gave it."""
    if (mode := os.lstat(folder).st_mode) & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(folder, stat.S_IMODE(mode) | stat.S_IRWXU)


def remove(path: Path | str) -> None:
    if not (status := status_of(path)):
        return
    # A junction, as npm and pnpm make, passes for a folder, and what it leads to is not ours.
    is_junction = sys.platform == "win32" and status.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT
    if is_junction or not stat.S_ISDIR(status.st_mode):
        if sys.platform == "win32" and stat.S_ISREG(status.st_mode):
            os.chmod(path, stat.S_IWRITE)
        os.unlink(path)
        return
    open_up(path)
    for name in os.listdir(path):
        remove(os.path.join(path, name))
    os.rmdir(path)


def clone(source: Path | str, target: Path | str) -> None:
    """Copy a file or a link, with its mode and times, sharing its blocks where the file system can."""
    if os.path.islink(source):
        os.symlink(os.readlink(source), target)
        return
    if not _share_blocks(source, target):
        shutil.copyfile(source, target)
    status = os.stat(source)
    os.chmod(target, stat.S_IMODE(status.st_mode))
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))


def _share_blocks(source: Path | str, target: Path | str) -> bool:
    if sys.platform == "darwin":
        import ctypes

        return bool(ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0) == 0)
    if sys.platform == "linux":
        import fcntl

        with open(source, "rb", 0) as old, open(target, "xb", 0) as new, suppress(OSError):
            fcntl.ioctl(new, _FICLONE, old.fileno())
            return True
    return False


def _outwait(earlier: os.stat_result | None, size: int) -> None:
    """Python's bytecode cache takes two texts of one size from one second to be the same text."""
    if earlier and earlier.st_size == size and 0 < (wait := int(earlier.st_mtime) + 1 - time.time()) <= 1:
        time.sleep(wait + _TICK_SECONDS)
