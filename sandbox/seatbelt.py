"""macOS Seatbelt: a profile written for each command, and given to `sandbox-exec`.

In a profile the last rule that matches decides. Paths go in as parameters, so no name can be read as a rule.
"""

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Any, Self

from sandbox import mounts
from sandbox.proxy import Proxy
from sandbox.spec import PROXY_COMMAND, Confinement, SandboxError, Wrapped

PROGRAM = "/usr/bin/sandbox-exec"
_PATH_BYTES = 4096  # PATH_MAX is no more than this
_LEVELS = {
    "permissive": ("base", "read-all", "services"),
    "restrictive": ("base", "read-all"),
    "strict": ("base", "read-system"),
}
PROFILES = tuple(f"{level}-{network}" for level in _LEVELS for network in ("open", "proxied"))


@dataclass(frozen=True)
class Seatbelt:
    level: str = "permissive"
    #: Whether the proxy is the only way out.
    proxied: bool = False
    proxy: Proxy | None = None

    name = "sandbox-exec"
    can_go_offline = True
    can_overlay = False
    shortcomings = (
        "Commands see unsaved text only by saving it first.",
        "A program that starts a Seatbelt sandbox of its own fails.",
        "A program that gains root's rights cannot start, and Apple's ps and top are such programs.",
        "With the network off, a command cannot reach even its own servers on loopback.",
    )

    @classmethod
    def configured(cls, settings: Mapping[str, str]) -> Self:
        profile = settings.get("SEATBELT_PROFILE", "").strip().lower() or PROFILES[0]
        if profile not in PROFILES:
            raise SandboxError(f"SEATBELT_PROFILE is {profile!r}; use one of {', '.join(PROFILES)}.")
        level, network = profile.split("-")
        wants_proxy = network == "proxied" or settings.get(PROXY_COMMAND)
        return cls(level, network == "proxied", Proxy.configured(settings) if wants_proxy else None)

    def wrap(self, confinement: Confinement, argv: Sequence[str], env: Mapping[str, str]) -> Wrapped:
        parameters: dict[Path, str] = {}

        def named(path: Path) -> str:
            name = parameters.setdefault(path, f"PATH_{len(parameters)}")
            return f'(param "{name}")'

        rules = [*map(_fragment, _LEVELS[self.level]), *self._network_rules(confinement.network)]
        by_path = [*self._users_own(confinement, env), *_path_rules(mounts.extended(_as_on_disk(confinement)))]
        rules += [*(template.format(named(path)) for path, template in by_path), _fragment("last")]
        defines = [word for path, name in parameters.items() for word in ("-D", f"{name}={path}")]
        through_proxy = self.proxy.variables if self.proxy and confinement.network else {}
        return Wrapped([PROGRAM, "-p", "\n".join(rules), *defines, "--", *argv], {**env, **through_proxy})

    def _network_rules(self, allowed: bool) -> list[str]:
        if not allowed:
            return []
        if self.proxied and self.proxy:
            return [_fragment("tls"), f'(allow network-outbound (remote tcp "localhost:{self.proxy.port}"))']
        listen = "*:*" if self.level == "permissive" else "localhost:*"
        return [_fragment("tls"), _fragment("network"), f'(allow network-inbound (local ip "{listen}"))']

    def _users_own(self, confinement: Confinement, env: Mapping[str, str]) -> list[tuple[Path, str]]:
        """What git needs, and the other back ends leave open. It comes first, so that it can still be hidden."""
        rules = []
        if confinement.network and not self.proxied:
            rules += [(path, _CONNECT) for path in _spelled([Path(env.get("SSH_AUTH_SOCK", ""))])]
        if self.level == "strict":  # git stops at a config that exists and cannot be read
            home = Path(env.get("HOME", ""))
            config = Path(env.get("XDG_CONFIG_HOME") or home / ".config")
            rules += [(path, _READ) for path in _spelled([home / ".gitconfig", config / "git"])]
        return rules


_CONNECT = "(allow network-outbound (literal {0}))"
_READ = "(allow file-read* (subpath {0}))"
_WRITE = (
    "(allow file-read* file-write* (subpath {0}))\n(allow network-bind network-inbound network-outbound (subpath {0}))"
)
_PROTECT = "(deny file-write* (subpath {0}))"
_HIDE = "(deny file-read* file-write* (subpath {0}))\n(deny network-outbound (subpath {0}))"
_PIN = "(deny file-write-unlink (literal {0}))"


def _path_rules(confinement: Confinement) -> list[tuple[Path, str]]:
    """Rules go by name, so they also hold for a path that does not exist yet."""
    writable = mounts.existing(confinement.writable)
    protected = [mounts.real_path(path) for path in confinement.protected]
    hidden = [mounts.real_path(path) for path in confinement.hidden]
    readable = [(path, _READ) for path in mounts.existing([*confinement.readable, confinement.cwd])]
    nested = [(path, _WRITE) for path in writable]
    nested += [(path, _PROTECT) for path in protected] + [(path, _HIDE) for path in hidden]
    nested += [(path, _READ) for path in mounts.existing(confinement.readable) if set(path.parents) & set(hidden)]
    # A guarded path would slip its rule if a folder above it were renamed.
    parents = {parent for path in (*protected, *hidden) for parent in path.parents}
    pinned = [(path, _PIN) for path in sorted(parents) if path.exists() and any(map(path.is_relative_to, writable))]
    return [*readable, *sorted(nested, key=lambda rule: rule[0]), *pinned]


def _as_on_disk(confinement: Confinement) -> Confinement:
    kinds = ("writable", "protected", "hidden", "readable", "extensible")
    paths: dict[str, Any] = {kind: _spelled(getattr(confinement, kind)) for kind in kinds}
    return replace(confinement, cwd=_on_disk(confinement.cwd), **paths)


def _spelled(paths: Iterable[Path]) -> list[Path]:
    return [_on_disk(path) for path in paths if path.is_absolute()]


def _on_disk(path: Path) -> Path:
    """The name that the kernel compares: /private/tmp for /tmp, and ~/Code for ~/code. A missing end stays as it is."""
    real = mounts.real_path(path)
    for part in (real, *real.parents):
        if found := _system_realpath()(os.fsencode(part)):
            return Path(os.fsdecode(found)) / real.relative_to(part)
    return real


@functools.cache
def _system_realpath() -> Callable[[bytes], bytes | None]:
    """Unlike Python's, it gives each name in the letter case that the disk has."""
    import ctypes

    realpath = ctypes.CDLL(None).realpath
    realpath.argtypes, realpath.restype = (ctypes.c_char_p, ctypes.c_char_p), ctypes.c_void_p

    def resolve(name: bytes) -> bytes | None:
        found = ctypes.create_string_buffer(_PATH_BYTES)
        return found.value if realpath(name, found) else None

    return resolve


def _fragment(name: str) -> str:
    return resources.files("sandbox").joinpath("profiles", f"{name}.sb").read_text("utf-8").strip()
