"""LXC: an application container over the host's own files, through `lxc-execute`."""

import os
import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sandbox import mounts
from sandbox.mounts import Access, Mount
from sandbox.spec import Confinement, Wrapped

_SETTINGS = (
    "lxc.rootfs.path=/",
    "lxc.mount.auto=proc:mixed",
    "lxc.autodev=1",
    "lxc.pty.max=256",
    "lxc.tty.max=0",
    "lxc.console.path=none",
    "lxc.cap.keep=none",
    "lxc.no_new_privs=1",
    "lxc.apparmor.profile=unchanged",
    "lxc.mount.entry=tmpfs dev/shm tmpfs create=dir 0 0",
)
_REPLACED = (Path("/proc"), Path("/dev"))


@dataclass(frozen=True)
class Lxc:
    program: str
    user: tuple[int, int]

    name = "lxc"
    can_overlay = True
    shortcomings = (
        *mounts.SHORTCOMINGS,
        "Unix sockets that are not hidden can be reached, and so can abstract ones while the network is on.",
        "A process left behind with & ends as soon as the command does.",
    )

    def wrap(self, confinement: Confinement, argv: Sequence[str], env: Mapping[str, str]) -> Wrapped:
        plan = mounts.plan(confinement, shows_host=True)
        settings = [*_SETTINGS, f"lxc.net.0.type={'none' if confinement.network else 'empty'}", *self._identity()]
        entries = [_read_only(point) for point in _host_mount_points()]
        entries += [_entry(mount) for mount in plan]
        entries += [_remount(mount) for mount in plan if mount.access is Access.NONE and mount.is_folder]
        settings += [f"lxc.mount.entry={entry} 0 0" for entry in entries]
        # Given a name alone, LXC takes the value from its own environment.
        settings += [f"lxc.environment={name}" for name in env]
        line = [self.program, "--name", f"acp-server-{uuid.uuid4().hex}", "--rcfile", os.devnull]
        for setting in settings:
            line += ["--define", setting]
        # lxc.init.cwd would lose the blanks and quotes at a name's end.
        enter = ["/bin/sh", "-c", 'cd "$0" && exec "$@"', str(mounts.real_path(confinement.cwd))]
        return Wrapped([*line, "--", *enter, *argv], dict(env))

    def _identity(self) -> list[str]:
        uid, gid = self.user
        if uid == 0:
            return []
        return [
            f"lxc.idmap=u {uid} {uid} 1",
            f"lxc.idmap=g {gid} {gid} 1",
            f"lxc.init.uid={uid}",
            f"lxc.init.gid={gid}",
        ]


def _host_mount_points() -> list[Path]:
    """Those that the user can reach. LXC makes one mount read-only at a time."""
    rows = Path("/proc/self/mountinfo").read_bytes().splitlines()
    names = (re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), row.split(b" ")[4]) for row in rows)
    points = sorted({Path(os.fsdecode(name)) for name in names})
    return [point for point in points if os.path.exists(point) and not any(map(point.is_relative_to, _REPLACED))]


def _read_only(point: Path) -> str:
    # The source is where LXC looks for flags such as nosuid, which an ordinary user may not drop.
    return f"{_escape(point)} {_inside(point)} none remount,bind,ro"


def _remount(mount: Mount) -> str:
    return f"none {_inside(mount.target)} none remount,bind,ro"


def _entry(mount: Mount) -> str:
    target = _inside(mount.target)
    if mount.access is Access.NONE:
        return f"tmpfs {target} tmpfs defaults" if mount.is_folder else f"{os.devnull} {target} none bind,ro,nodev"
    mode = "rw" if mount.access is Access.WRITE else "ro"
    return f"{_escape(mount.source)} {target} none rbind,{mode},create={'dir' if mount.is_folder else 'file'}"


def _inside(path: Path) -> str:
    return _escape(path.relative_to("/"))


def _escape(path: Path) -> str:
    """As in fstab."""
    return re.sub(r"[ \t\n\\]", lambda found: f"\\{ord(found[0]):03o}", str(path))
