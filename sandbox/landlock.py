"""Landlock: kernel rules on the command's own process, for hosts that forbid user namespaces."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from sandbox import landlock_launcher as launcher
from sandbox.mounts import Access, existing, rules
from sandbox.spec import Confinement, SandboxError, Wrapped

# Imported rather than run as a script, which Python would compile afresh every time.
_LAUNCH = "import sys; sys.path.append(sys.argv[1]); from landlock_launcher import main; main(*sys.argv[2:])"
_MARKS = {Access.WRITE: "+", Access.READ: "=", Access.NONE: "-"}
_DEVICES = [Path("/dev", name) for name in ("null", "zero", "full", "tty", "ptmx", "pts", "shm")]

_ALWAYS = (
    "Commands see unsaved text only by saving it first.",
    "A path inside a writable folder cannot be protected.",
    "A hidden path inside a writable folder can be overwritten, or renamed and then read by a later command.",
    "The names in a hidden folder can be listed, though its files cannot be read.",
    "A file created beside a hidden path, or beside a folder above one, can only be read by the next command.",
    "The modes and times of the user's files can be changed anywhere.",
    "With the network off, a command cannot reach even its own servers on loopback.",
)
_BEFORE_ABI = {
    launcher.ABI_TRUNCATE: "On this kernel, files outside the writable folders can be emptied.",
    launcher.ABI_TCP: "On this kernel, the network cannot be turned off.",
    launcher.ABI_SCOPES: "On this kernel, commands can signal the user's other processes.",
    launcher.ABI_UNIX_SOCKETS: "On this kernel, hidden Unix sockets can still be reached.",
    launcher.ABI_UDP: "On this kernel, UDP still works with the network off.",
}


@dataclass(frozen=True)
class Landlock:
    abi: int

    name = "landlock"
    can_overlay = False

    @property
    def shortcomings(self) -> Sequence[str]:
        return (*_ALWAYS, *(sentence for first, sentence in _BEFORE_ABI.items() if self.abi < first))

    @property
    def can_go_offline(self) -> bool:
        return self.abi >= launcher.ABI_TCP

    def wrap(self, confinement: Confinement, argv: Sequence[str], env: Mapping[str, str]) -> Wrapped:
        if not confinement.network and self.abi < launcher.ABI_TCP:
            raise SandboxError(
                "Landlock cannot turn the network off before Linux 6.7. Install bubblewrap, or allow the network."
            )
        granted = dict.fromkeys(existing(_DEVICES), Access.WRITE) | rules(confinement)
        line = [sys.executable, "-I", "-S", "-c", _LAUNCH, str(Path(__file__).parent)]
        line += ["online" if confinement.network else "offline"]
        temps = existing([Path("/tmp"), Path(env.get("TMPDIR") or "/tmp")])
        hidden = [path for path, access in granted.items() if access is Access.NONE]
        in_temp = [path for path in hidden if any(map(path.is_relative_to, temps))]
        # Hiding one of these would keep a command from reading the temporary files that it makes.
        sockets = [path for path in in_temp if not _holds_a_file(path)]
        line += [f"{'~' if path in sockets else _MARKS[access]}{path}" for path, access in granted.items()]
        if sys.platform == "linux" and len(sockets) < len(in_temp) and granted.get(temps[-1]) is Access.WRITE:
            line.append(f"@{temps[-1]}/tmp-{os.getuid()}")
        return Wrapped([*line, "--", *argv], dict(env))


def _holds_a_file(path: Path) -> bool:
    return os.path.isfile(path) or any(map(os.path.isfile, path.rglob("*")))


def for_this_kernel() -> Landlock:
    try:
        abi = launcher.abi()
    except OSError as error:
        raise SandboxError(f"The kernel does not offer it ({error.strerror}).") from error
    if abi < launcher.ABI_RENAME:
        raise SandboxError("This kernel's version would stop files from moving between folders.")
    return Landlock(abi)
