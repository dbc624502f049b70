"""LXD: commands run in a system container that the user has made and started."""

import hashlib
import os
import shlex
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from sandbox import guest, mounts
from sandbox.mounts import Access, Mount
from sandbox.spec import DEFAULT_CONTAINER, Confinement, SandboxError, Wrapped

_EXPORTS = "ACP_SANDBOX_EXPORTS"
# These two run in the container, with the path of a process id file as $0. When `unshare` is killed, the kernel ends
# every process in the command's namespace.
_START = 'echo $$ >"$0" && eval "$(cat)" && exec "$@"'
_STOP = '[ ! -e "$0" ] || { grep -qs unshare "/proc/$(cat "$0")/comm" && kill -9 "$(cat "$0")"; rm -f "$0"; }'


@dataclass(frozen=True)
class Lxd:
    program: str
    container: str = DEFAULT_CONTAINER
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)

    name = "lxd"
    can_go_offline = True
    can_overlay = False
    shortcomings = (
        "Commands see unsaved text only by saving it first.",
        "Commands run as the container's root, who can change the container and undo the protection of a path.",
        "A folder stays shared with the container until its acp-server-* device is removed.",
        "A folder with a hidden path inside cannot be shared.",
    )

    def wrap(self, confinement: Confinement, argv: Sequence[str], env: Mapping[str, str]) -> Wrapped:
        # Devices belong to the container, not to one command, so it keeps its own /tmp.
        writable = [path for path in confinement.writable if path != Path("/tmp")]
        plan = mounts.plan(replace(confinement, writable=writable, overlays={}), shows_host=False)
        pid_file = f"/run/acp-server-{uuid.uuid4().hex}"
        isolate = ["unshare", "--pid", "--kill-child", "--mount-proc", *([] if confinement.network else ["--net"])]
        start = self._exec("--cwd", str(mounts.real_path(confinement.cwd)))
        start += ["sh", "-c", _START, pid_file, *isolate, "--", *guest.command(argv, plan)]
        # `lxc exec --env` would show the values to every user, so they go in through stdin.
        script = "\n".join([*map(self._share, plan), f'printf %s "${_EXPORTS}" | "$@"'])
        passed = {name: value for name, value in guest.variables(env).items() if name not in ("TMPDIR", "TMP", "TEMP")}
        exports = "".join(
            f"export {name}={shlex.quote(value)}\n" for name, value in {**passed, **self.variables}.items()
        )
        stop = [*self._exec(), "sh", "-c", _STOP, pid_file]
        return Wrapped(["/bin/sh", "-ec", script, "sh", *start], {**env, _EXPORTS: exports}, stop)

    def _exec(self, *options: str) -> list[str]:
        return [self.program, "exec", self.container, "--mode", "non-interactive", *options, "--"]

    def _share(self, mount: Mount) -> str:
        """A shell line that gives the container this mount, unless it has it."""
        if mount.access is Access.NONE:
            raise SandboxError(
                f"LXD cannot hide {mount.target} inside a shared folder. Work in a narrower folder, or use bubblewrap."
            )
        device = [self.container, f"acp-server-{hashlib.sha256(os.fsencode(mount.target)).hexdigest()[:12]}"]
        read_only = "false" if mount.access is Access.WRITE else "true"
        disk = ["disk", f"source={mount.source}", f"path={mount.target}", "required=false", f"readonly={read_only}"]

        def client(verb: str, *arguments: str) -> str:
            return shlex.join([self.program, "config", "device", verb, *device, *arguments])

        get, change, add = client("get", "readonly"), client("set", disk[-1]), client("add", *disk)
        return f'if now=$({get} 2>/dev/null); then [ "$now" = {read_only} ] || {change}; else {add}; fi >/dev/null'
