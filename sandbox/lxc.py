"""LXC: an application container over the host's own files, through `lxc-execute`."""

import os
import shlex
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sandbox import mounts
from sandbox.mounts import Access, Mount
from sandbox.spec import Confinement, Wrapped

_MOUNTS = "ACP_SANDBOX_MOUNTS"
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
    # A hook, because lxc.mount.entry can neither cover a socket nor make an existing mount read-only.
    f'lxc.hook.mount=/bin/sh -ec "${_MOUNTS}"',
)
# The hook sees the host's files at / and the container's at $LXC_ROOTFS_MOUNT. `place` makes a mount point, and
# refuses one behind a link that an earlier command left in /tmp. `seal_disk` passes over one of the host's mounts
# that has gone since it was listed: 32 is how `mountpoint` says that nothing is mounted there.
_PRELUDE = """
PATH=/usr/bin:/bin:/usr/sbin:/sbin:$PATH
root=$(realpath "$LXC_ROOTFS_MOUNT")
seal() { mount -n -o remount,bind,ro "$root$1"; }
seal_disk() { seal "$1" || [ ! -e "$root$1" ] || [ "$(mountpoint -q "$root$1" || echo $?)" = 32 ]; }
place() {
    at=$root${1%/}
    [ "$(realpath -m "$at")" = "$at" ]
    if [ -e "$at" ]; then :; elif [ "$2" = folder ]; then mkdir -p "$at"; else mkdir -p "${at%/*}"; : >"$at"; fi
}
"""
# Drops two complaints that an ordinary user gets at every start. The command's own stderr goes round, as descriptor 9.
_QUIETLY = """
exec 8>&1 9>&2
said=$("$0" "$@" 2>&1 >&8)
code=$?
[ -z "$said" ] || printf '%s\\n' "$said" | grep -v -e lxc_drop_groups -e fs_set_property >&2
exit $code
"""
# LXC's init waits for every process, so those left in the container's own process namespace are ended.
_ENTER = f"""
exec 2>&9 8>&- 9>&-
unset {_MOUNTS}
cd "$0" && "$@"
code=$?
[ "$PPID" = 1 ] && kill -9 -1 2>/dev/null
exit $code
"""
# lxc-execute leaves these behind if it is killed.
_REMOVE_CGROUPS = 'find /sys/fs/cgroup -depth -type d -name "lxc.*.$0" -exec rmdir {} + 2>/dev/null || :'
_REPLACED = (Path("/proc"), Path("/dev"))


@dataclass(frozen=True)
class Lxc:
    program: str
    user: tuple[int, int]

    name = "lxc"
    can_go_offline = True
    can_overlay = True
    shortcomings = (
        *mounts.SHORTCOMINGS,
        "Unix sockets that are not hidden can be reached, and so can abstract ones while the network is on.",
        "A process left behind with & ends as soon as the command does.",
        "Commands see the user as root, though without root's powers.",
    )

    def wrap(self, confinement: Confinement, argv: Sequence[str], env: Mapping[str, str]) -> Wrapped:
        settings = [*_SETTINGS, f"lxc.net.0.type={'none' if confinement.network else 'empty'}"]
        if self.user[0] != 0:
            settings += [f"lxc.idmap=u 0 {self.user[0]} 1", f"lxc.idmap=g 0 {self.user[1]} 1"]
        # Given a name alone, LXC takes the value from its own environment, where `sh` keeps only plain names.
        settings += [f"lxc.environment={name}" for name in env if name.isidentifier() and name.isascii()]
        name = f"acp-server-{uuid.uuid4().hex}"
        # It wants a folder of containers that exists, though it keeps nothing there.
        line = ["/bin/sh", "-c", _QUIETLY, self.program, "--name", name, "--rcfile", os.devnull, "--lxcpath", "/tmp"]
        for setting in settings:
            line += ["--define", setting]
        # lxc.init.cwd would lose the blanks and quotes at a name's end.
        enter = ["/bin/sh", "-c", _ENTER, str(mounts.real_path(confinement.cwd))]
        disks = [disk for disk in mounts.host_disks() if not any(map(disk.is_relative_to, _REPLACED))]
        script = _mount_script(
            mounts.plan(mounts.extended(confinement), shows_host=True), list(filter(os.path.exists, disks))
        )
        return Wrapped([*line, "--", *enter, *argv], {**env, _MOUNTS: script}, ["/bin/sh", "-c", _REMOVE_CGROUPS, name])


def _mount_script(plan: Sequence[Mount], disks: Sequence[Path]) -> str:
    lines = [_PRELUDE, *map(_seal_disk, disks)]
    for mount in plan:
        lines.append(shlex.join(["place", str(mount.target), "folder" if mount.is_folder else "file"]))
        match mount.access:
            case Access.NONE if mount.is_folder:
                lines.append('mount -n -t tmpfs tmpfs "$at"')
            case Access.NONE:
                lines += [f'mount -n --bind {os.devnull} "$at"', 'mount -n -o remount,bind,ro,nodev "$at"']
            case _:
                lines.append(f'mount -n --rbind {shlex.quote(str(mount.source))} "$at"')
        if mount.access is Access.READ:
            lines += [_seal(mount.target), *(_seal_disk(disk) for disk in disks if mount.target in disk.parents)]
    # Last, because the mount points of what is granted inside have to be made first.
    lines += [_seal(mount.target) for mount in plan if mount.access is Access.NONE and mount.is_folder]
    return "\n".join(lines)


def _seal(point: Path) -> str:
    return shlex.join(["seal", str(point)])


def _seal_disk(point: Path) -> str:
    return shlex.join(["seal_disk", str(point)])
