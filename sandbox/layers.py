"""Whether layers can be mounted over a folder here, and the marks by which a layer takes something away."""

import os
import stat
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from sandbox import trial
from sandbox.bubblewrap import Bubblewrap
from sandbox.mounts import host_disks
from sandbox.spec import Backend, Confinement, Layers, SandboxError

_OPAQUE = "user.overlay.opaque"


def can_layer(backend: Backend | None, folders: Sequence[Path], place: Path, env: Mapping[str, str]) -> bool:
    """Tries it, with layers kept in `place`: it depends on bubblewrap, the kernel and both file systems. Blocks."""
    if not isinstance(backend, Bubblewrap) or not all(map(_is_ours_alone, folders)):
        return False
    with tempfile.TemporaryDirectory(prefix="trial-", dir=place) as scratch:
        stand_ins = {}
        for number, folder in enumerate(folders):
            lower, upper, work = (Path(scratch, f"{name}{number}") for name in ("lower", "upper", "work"))
            for each in (lower, upper, work):
                each.mkdir()
            stand_ins[folder] = Layers([lower], upper, work)
        wrapped = backend.wrap(Confinement(cwd=folders[0], stand_ins=stand_ins), ["/bin/sh", "-c", ":"], env)
        try:
            make_whiteout(Path(scratch, "whiteout"))
            make_opaque(Path(scratch))
            trial.run(wrapped.argv, wrapped.env)
        except (OSError, SandboxError):
            return False
    return True


def _is_ours_alone(folder: Path) -> bool:
    """Layers leave out a disk that is mounted inside, and cannot copy up the files of another user or group."""
    status = folder.stat()
    is_ours = sys.platform == "linux" and (status.st_uid, status.st_gid) == (os.geteuid(), os.getegid())
    return is_ours and not any(folder in disk.parents for disk in host_disks())


def is_whiteout(status: os.stat_result) -> bool:
    """Whether the entry says that there is nothing of its name, whatever the layers beneath hold."""
    return sys.platform == "linux" and stat.S_ISCHR(status.st_mode) and status.st_rdev == 0


def make_whiteout(path: Path) -> None:
    if sys.platform == "linux":
        os.mknod(path, stat.S_IFCHR, 0)


def is_opaque(folder: Path) -> bool:
    """Whether the folder hides what the layers beneath hold in it."""
    if sys.platform == "linux":
        return _OPAQUE in os.listxattr(folder) and os.getxattr(folder, _OPAQUE) == b"y"
    return False


def make_opaque(folder: Path) -> None:
    if sys.platform == "linux":
        os.setxattr(folder, _OPAQUE, b"y")
