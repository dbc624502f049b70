"""Files on disk. Anything that is not a regular file of a sensible size is refused before it is opened."""

import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import anyio.to_thread

from acp_server.base.private_files import PRIVATE_FOLDER, write_atomically
from acp_server.base.threads import run_by_size
from acp_server.base.values import value_type
from acp_server.config.paths import real_path, state_dir
from acp_server.workspace import encoding
from acp_server.workspace.errors import BinaryFileError, FileError, OvertakenError
from acp_server.workspace.versions import Saved

MAX_TEXT_BYTES = 20 * 1024 * 1024
_LOCK_FILES = 64  # which all files share, so that they need no clearing up
_LOCK_SECONDS = 10


class Stamp(NamedTuple):
    """A file's metadata, which differs whenever its content may."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int

    @property
    def changed_at(self) -> float:
        return self.changed_ns / 1e9


@value_type
class DiskFile:
    text: str
    raw: str  # with its BOM and line ends
    codec: str
    stamp: Stamp


def stamp(path: Path) -> Stamp | None:
    try:
        return _stamp(os.stat(path))
    except (OSError, ValueError):
        return None


def changed_ns(path: Path) -> int | None:
    return found.changed_ns if (found := stamp(path)) else None


async def read_text(path: Path, name: str) -> DiskFile | None:
    """The file as text, or None if there is none. `name` is what errors call it."""
    status = _regular_file(path, name, MAX_TEXT_BYTES)
    if status is None:
        return None

    def load() -> DiskFile | None:
        data = _read(path, name, MAX_TEXT_BYTES)
        if data is None:
            return None
        decoded = encoding.decode(data)
        if decoded is None:
            raise BinaryFileError(f"{name} is a binary file, not text. Inspect it with a shell command.")
        raw, codec = decoded
        return DiskFile(encoding.normalise(raw), raw, codec, _stamp(status))

    return await run_by_size(status.st_size, load)


async def read_bytes(path: Path, name: str, limit: int) -> bytes | None:
    status = _regular_file(path, name, limit)
    return None if status is None else await run_by_size(status.st_size, lambda: _read(path, name, limit))


async def write_text(path: Path, name: str, raw: str, before: DiskFile | None) -> None:
    """Replace the file, in the encoding of `before`. Raises `OvertakenError` if it no longer holds that."""
    codec = before.codec if before else "utf-8"

    def write() -> None:
        with _locked_against_other_servers(path):
            if _read(path, name, MAX_TEXT_BYTES) != (before.raw.encode(codec, "surrogateescape") if before else None):
                raise OvertakenError(f"{name} was not changed: another program keeps changing it. Try again.")
            write_atomically(path, raw.encode(codec, "surrogateescape"))

    # Replacing a file needs no permission on the file itself, so ask.
    if os.access(path, os.F_OK) and not os.access(path, os.W_OK):
        raise FileError(f"{name} is read-only, so it was not changed. Ask the user whether to make it writable.")
    try:
        await anyio.to_thread.run_sync(write)
    except (FileExistsError, NotADirectoryError) as error:
        raise FileError(f"{name} cannot be created: part of its path is a file, not a folder.") from error
    except OSError as error:
        raise FileError(f"{name} could not be written: {_cause(error)}. It is unchanged.") from error


@contextmanager
def _locked_against_other_servers(path: Path) -> Iterator[None]:
    """Lock the file. Where no lock can be had, the comparison still leaves only an instant open."""
    from filelock import FileLock

    lock = FileLock(state_dir() / "locks" / str(zlib.crc32(os.fsencode(real_path(path))) % _LOCK_FILES))
    with suppress(OSError, NotImplementedError):
        state_dir().mkdir(mode=PRIVATE_FOLDER, parents=True, exist_ok=True)
        lock.acquire(_LOCK_SECONDS, poll_interval=0.002)
    try:
        yield
    finally:
        lock.release()


async def read_saved(path: Path, name: str) -> Saved | None:
    """What is at the path, without following a link."""
    with suppress(OSError):
        if os.path.islink(path) or os.path.isdir(path):
            return Saved(os.fsencode(os.readlink(path)) if path.is_symlink() else b"", path.lstat().st_mode)
    status = _regular_file(path, name, MAX_TEXT_BYTES)
    data = await read_bytes(path, name, MAX_TEXT_BYTES)
    return None if status is None or data is None else Saved(data, stat.S_IMODE(status.st_mode))


async def put(path: Path, name: str, before: Saved | None, after: Saved | None) -> None:
    """Turn `before`, which is there, into `after`. None is nothing. A folder goes only if it is empty."""
    try:
        await anyio.to_thread.run_sync(_put, path, before, after)
    except OSError as error:
        raise FileError(f"{name} could not be changed: {_cause(error)}.") from error


def _cause(error: OSError) -> str | None:
    may_be_open = os.name == "nt" and isinstance(error, PermissionError)
    return f"{error.strerror}, as when another program has it open" if may_be_open else error.strerror


def _put(path: Path, before: Saved | None, after: Saved | None) -> None:
    if before and (not after or after.kind != before.kind or stat.S_ISLNK(before.mode)):
        if os.name == "nt" and not before.kind:
            path.chmod(stat.S_IWRITE)  # or a read-only file could not be removed
        (os.rmdir if stat.S_ISDIR(before.mode) else os.unlink)(path)
        before = None
    if after is None:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if stat.S_ISLNK(after.mode):
        path.symlink_to(os.fsdecode(after.data))
    elif stat.S_ISDIR(after.mode):
        path.mkdir(exist_ok=True)
        path.chmod(stat.S_IMODE(after.mode) | (0 if before else stat.S_IRWXU))  # its files are still to come
    else:
        if not before or before.data != after.data:
            write_atomically(path, after.data, private=not before)
        path.chmod(after.mode)


def too_large(name: str, limit: int) -> FileError:
    return FileError(
        f"{name} is larger than the limit of {limit / 2**20:.3g} MB. Work on a part of it with a shell command."
    )


def _regular_file(path: Path, name: str, limit: int) -> os.stat_result | None:
    try:
        status = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise FileError(f"{name} cannot be read: {error.strerror}.") from error
    except ValueError as error:
        raise FileError(f"{name!r} is not a valid file name: it holds a character that no path can.") from error
    if stat.S_ISDIR(status.st_mode):
        raise FileError(f"{name} is a folder, not a file. Use list_directory to see what it holds.")
    if not stat.S_ISREG(status.st_mode):
        raise FileError(f"{name} is a pipe, socket or device, not a regular file. Only a shell command can use it.")
    if status.st_size > limit:
        raise too_large(name, limit)
    return status


def _read(path: Path, name: str, limit: int) -> bytes | None:
    try:
        with open(path, "rb") as file:
            # Asking for the whole limit at once would allocate it. A file may also be longer than it claims.
            expected = os.fstat(file.fileno()).st_size
            data = file.read(expected + 1)
            if len(data) > expected:
                data += file.read(limit)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise FileError(f"{name} cannot be read: {error.strerror}.") from error
    if len(data) > limit:
        raise too_large(name, limit)
    return data


def _stamp(status: os.stat_result) -> Stamp:
    changed = status.st_mtime_ns if os.name == "nt" else status.st_ctime_ns  # on Windows, ctime is the creation
    return Stamp(status.st_ino, status.st_size, status.st_mtime_ns, changed)
