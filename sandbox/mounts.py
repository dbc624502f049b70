"""A confinement as a list of mounts, for the back ends that build a file system for the command."""

import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import TypeVar

from sandbox.spec import Confinement, Layers

_T = TypeVar("_T")

SHORTCOMINGS = (
    "A protected or hidden path that does not exist yet can be created, if its folder is writable.",
    "A protected symbolic link can be replaced; what it points to cannot.",
)


class Access(Enum):
    READ = auto()
    WRITE = auto()
    NONE = auto()


@dataclass(frozen=True)
class Mount:
    target: Path
    access: Access
    source: Path
    is_folder: bool
    layers: Layers | None = None  # over `source`


def existing(paths: Iterable[Path]) -> list[Path]:
    """Without symbolic links, since a rule holds for the file, by whatever name it is reached."""
    found, folders = list[Path](), dict[str, bool]()
    for path in paths:
        if _is_plain(str(path), folders):
            found.append(path)
        elif os.path.exists(real := real_path(path)):
            found.append(real)
    return list(dict.fromkeys(found))


def _is_plain(path: str, known: dict[str, bool]) -> bool:
    """Whether it exists, and is surely its own real path. Most share their folders, which are looked at once."""
    if path not in known:
        folder, slash, name = path.rpartition("/")
        try:
            is_plain = sys.platform != "win32" and bool(slash) and name not in ("", "..")
            known[path] = (
                is_plain and not stat.S_ISLNK(os.lstat(path).st_mode) and (not folder or _is_plain(folder, known))
            )
        except OSError:
            known[path] = False
    return known[path]


def real_path(path: Path) -> Path:
    real = os.path.realpath(path)
    return path if real == str(path) else Path(real)


def extended(confinement: Confinement) -> Confinement:
    """With each extensible folder as a writable one whose present entries are protected."""
    if not confinement.extensible:
        return confinement
    writable, by_path, entries = existing(confinement.writable), rules(confinement), []
    folders = [folder for folder in existing(confinement.extensible) if access_to(folder, by_path) is Access.READ]
    for folder in list(folders):
        try:
            entries += [entry for entry in folder.iterdir() if not entry.is_symlink() and entry not in writable]
        except OSError:
            folders.remove(folder)
    return replace(confinement, writable=[*writable, *folders], protected=[*confinement.protected, *entries])


def plan(confinement: Confinement, *, shows_host: bool) -> list[Mount]:
    """Parents come before children. `shows_host` says that they go on top of the host's own files, read-only."""
    table = _Table(shows_host)
    for path, access in sorted(rules(confinement).items()):
        around = table.access(path)
        if access is not around and (around or access is not Access.NONE):
            table.add(path, access)
    for folder in confinement.stand_ins:
        table.add(folder, Access.WRITE)
    for guarded in list(table.mounts.values()):
        if guarded.access is Access.WRITE and guarded.target not in confinement.stand_ins:
            continue
        # A mount point cannot be renamed. Otherwise `mv .git old` would make room for a .git with other hooks.
        for parent in guarded.target.parents:
            if table.nearest(parent) is None:
                break
            if table.access(parent) is Access.WRITE:
                table.add(parent, Access.WRITE)
    table.overlay(confinement.overlays)
    for folder, stand_in in confinement.stand_ins.items():
        table.stand_in(folder, stand_in)
    table.hide_in_stand_ins(confinement.hidden_in_stand_ins)
    return sorted(table.mounts.values(), key=lambda mount: mount.target)


def rules(confinement: Confinement) -> dict[Path, Access]:
    """One for each real path. Where they nest, the deepest holds."""
    writable, hidden = existing(confinement.writable), existing(confinement.hidden)
    grants = dict.fromkeys(writable, Access.WRITE) | dict.fromkeys(hidden, Access.NONE)
    by_parts = {path.parts: access for path, access in grants.items()}

    def granted(path: Path) -> Access | None:
        return _nearest(by_parts, path)

    # These take no right away, and uncover only what `readable` names inside a hidden folder.
    readable = [path for path in existing([*confinement.readable, confinement.cwd]) if granted(path) is None]
    readable += [path for path in existing(confinement.readable) if granted(path) is Access.NONE and path not in hidden]
    protected = [path for path in existing(confinement.protected) if granted(path) is Access.WRITE]
    return grants | dict.fromkeys([*readable, *protected], Access.READ)


def access_to(path: Path, by_path: Mapping[Path, Access]) -> Access:
    """What `rules` allow at a real path of the host."""
    return next((by_path[each] for each in (path, *path.parents) if each in by_path), Access.READ)


def host_disks() -> list[Path]:
    """The host's mount points, none of which is touched here: a lost network drive would never answer."""
    rows = Path("/proc/self/mountinfo").read_bytes().splitlines() if sys.platform == "linux" else []
    names = (re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), row.split(b" ")[4]) for row in rows)
    return sorted({Path(os.fsdecode(name)) for name in names})


def read_only_disks(shown: Sequence[Mount]) -> Iterator[Mount]:
    """A mount for each of the host's disks that is seen through a read-only folder."""
    by_parts = {mount.target.parts: mount for mount in shown}
    folders = [mount for mount in shown if mount.access is Access.READ and mount.is_folder]
    for disk in host_disks():
        for folder in folders:
            if folder.source in disk.parents:
                target = folder.target / disk.relative_to(folder.source)
                if _nearest(by_parts, target) is folder and os.path.exists(disk):
                    yield Mount(target, Access.READ, disk, os.path.isdir(disk))


def _nearest(by_parts: Mapping[tuple[str, ...], _T], path: Path) -> _T | None:
    """What is kept for the path, or else for its closest parent. Parts are much quicker to look up than paths."""
    parts = path.parts
    return next((by_parts[parts[:size]] for size in range(len(parts), 0, -1) if parts[:size] in by_parts), None)


class _Table:
    def __init__(self, shows_host: bool) -> None:
        self._beneath = Access.READ if shows_host else None
        self.mounts: dict[tuple[str, ...], Mount] = {}

    def add(self, target: Path, access: Access, source: Path | None = None) -> None:
        source = source or target
        self.mounts[target.parts] = Mount(target, access, source, os.path.isdir(source))

    def nearest(self, path: Path) -> Mount | None:
        return _nearest(self.mounts, path)

    def access(self, path: Path) -> Access | None:
        """To the host's file at `path`, under the mounts so far. None where something else is seen there."""
        if mount := self.nearest(path):
            return mount.access if mount.source == mount.target else None
        return self._beneath

    def stand_in(self, folder: Path, stand_in: Path | Layers) -> None:
        """Every mount through which the folder could be written is pointed elsewhere, or taken out."""
        for parts, mount in list(self.mounts.items()):
            if mount.access is not Access.WRITE or parts[: len(folder.parts)] != folder.parts:
                continue
            del self.mounts[parts]
            if isinstance(stand_in, Layers):
                if mount.target == folder:
                    self.mounts[parts] = replace(mount, layers=stand_in)
            elif (source := stand_in / mount.target.relative_to(folder)).exists() and real_path(source) == source:
                self.add(mount.target, Access.WRITE, source)

    def hide_in_stand_ins(self, files: Iterable[Path]) -> None:
        for path in files:
            if (around := self.nearest(path)) and around.access is Access.WRITE:  # or the stand-in is not seen there
                self.add(path, Access.NONE)

    def overlay(self, copies: Mapping[Path, Path]) -> None:
        for path, copy in copies.items():
            # Mounting over a missing file would leave an empty one on the disk.
            if os.path.isfile(real := real_path(path)) and (access := self.access(real)) in (Access.READ, Access.WRITE):
                self.add(real, access, real_path(copy))
