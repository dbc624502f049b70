"""Giving a file, link or folder another name on disk, and never one that is taken. These calls block."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from acp_server.workspace.ignoring import DEPENDENCIES, VERSION_CONTROL

_TAKEN_WHOLE = frozenset({*VERSION_CONTROL, *DEPENDENCIES, "__pycache__"})


def is_folder(path: Path) -> bool:
    """Whether it is a folder, and not a link to one."""
    return os.path.isdir(path) and not os.path.islink(path)


def is_taken(destination: Path, source: Path) -> bool:
    """Whether the name is in use.

    Where the file system ignores case, another spelling of the source's own name is free.
    """
    try:
        is_same = os.path.samestat(destination.lstat(), source.lstat())
        return not is_same or destination.name in os.listdir(destination.parent)
    except (OSError, ValueError):
        return os.path.lexists(destination)


def contents(top: Path) -> Iterator[Path]:
    """The path itself and all that it holds, but not the insides of repositories' stores and installed packages."""
    yield top
    for folder, folders, files in os.walk(top) if is_folder(top) else ():
        yield from (Path(folder, name) for name in sorted(folders + files))
        folders[:] = [n for n in folders if n not in _TAKEN_WHOLE and not os.path.lexists(f"{folder}/{n}/pyvenv.cfg")]


def missing_parents(path: Path) -> list[Path]:
    """The folders above the path that do not exist, from the inside out."""
    return [folder for folder in path.parents if not os.path.lexists(folder)]


def remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def remove_if_hollow(folder: Path) -> None:
    """Remove a folder that holds nothing but folders."""
    if all(map(is_folder, contents(folder))):
        remove_if_empty(list(contents(folder))[::-1])


def rename(source: Path, destination: Path) -> None:
    """Rename it.

    Raises `OSError`. If the destination is there after that, the source is a copy that could not be removed.
    """
    made = missing_parents(destination)
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        try:
            _rename_to_a_free_name(source, destination)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            _copy_across(source, destination)
    except OSError:
        remove_if_empty(made)
        raise


def _rename_to_a_free_name(source: Path, destination: Path) -> None:
    if is_taken(destination, source):
        raise FileExistsError(errno.EEXIST, "the new name is taken")
    source.rename(destination)


def _copy_across(source: Path, destination: Path) -> None:
    """Copy to another file system. The copy gets its name only once it is whole."""
    if not os.access(source.parent, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
    draft = destination.with_name(f".{secrets.token_hex(6)}.tmp")
    try:
        if is_folder(source):
            shutil.copytree(source, draft, symlinks=True)
        else:
            shutil.copy2(source, draft, follow_symlinks=False)
        _rename_to_a_free_name(draft, destination)
    except OSError:
        with suppress(OSError):
            _remove(draft)
        raise
    _remove(source)


def _remove(path: Path) -> None:
    if is_folder(path):
        shutil.rmtree(path)
    else:
        path.unlink()
