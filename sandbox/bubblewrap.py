"""bubblewrap: the host's files read-only, in namespaces of the command's own."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sandbox import mounts
from sandbox.mounts import Access, Mount
from sandbox.spec import Confinement, Wrapped

# No --die-with-parent: it would end `server &` as soon as the shell exits. The caller ends the process tree.
_ISOLATION = ("--unshare-all", "--new-session", "--cap-drop", "ALL")
# What a command moved into a /dev or /dev/shm of its own would be gone when it ended.
_SYSTEM = ("--dev", "/dev", "--bind-try", "/dev/shm", "/dev/shm", "--proc", "/proc")
_DEVICES = Path("/dev")


@dataclass(frozen=True)
class Bubblewrap:
    program: str

    name = "bubblewrap"
    can_go_offline = True
    can_overlay = True
    shortcomings = (
        *mounts.SHORTCOMINGS,
        "Unix sockets that are not hidden can be reached, and so can abstract ones while the network is on.",
    )

    def wrap(self, confinement: Confinement, argv: Sequence[str], env: Mapping[str, str]) -> Wrapped:
        plan = mounts.plan(mounts.extended(confinement), shows_host=True)
        line = [self.program, *_ISOLATION, *(["--share-net"] if confinement.network else [])]
        line += ["--ro-bind", "/", "/", *_SYSTEM]
        for mount in plan:
            line += _options(mount)
            if not mount.target.name:
                line += _SYSTEM  # which a mount on / has just covered
        if not any(mount.target == _DEVICES for mount in plan):
            line += ["--remount-ro", str(_DEVICES)]
        for mount in plan:
            # Last, because the mount points of what is granted inside have to be made first.
            if mount.access is Access.NONE and mount.is_folder:
                line += ["--remount-ro", str(mount.target)]
        return Wrapped([*line, "--chdir", str(mounts.real_path(confinement.cwd)), "--", *argv], dict(env))


def _options(mount: Mount) -> list[str]:
    match mount.access:
        case Access.WRITE if layers := mount.layers:
            lower = [word for folder in (mount.source, *layers.lower) for word in ("--overlay-src", str(folder))]
            return [*lower, "--overlay", str(layers.upper), str(layers.work), str(mount.target)]
        case Access.WRITE if mount.target.is_relative_to(_DEVICES):
            return ["--dev-bind", str(mount.source), str(mount.target)]
        case Access.WRITE:
            return ["--bind", str(mount.source), str(mount.target)]
        case Access.READ:
            return ["--ro-bind", str(mount.source), str(mount.target)]
        case Access.NONE if mount.is_folder:
            return ["--tmpfs", str(mount.target)]
        case Access.NONE:
            # Devices do not work on such a mount, so opening it is refused.
            return ["--ro-bind", os.devnull, str(mount.target)]
