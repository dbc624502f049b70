"""macOS Seatbelt: a profile written for each command, and given to `sandbox-exec`.

In a profile the last rule that matches decides. Paths go in as parameters, so no name can be read as a rule.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Self

from sandbox import mounts
from sandbox.proxy import Proxy
from sandbox.spec import Confinement, SandboxError, Wrapped

PROGRAM = "/usr/bin/sandbox-exec"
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
        "The profiles have never been run on macOS.",
    )

    @classmethod
    def configured(cls, settings: Mapping[str, str]) -> Self:
        profile = settings.get("SEATBELT_PROFILE", "").strip().lower() or PROFILES[0]
        if profile not in PROFILES:
            raise SandboxError(f"SEATBELT_PROFILE is {profile!r}; use one of {', '.join(PROFILES)}.")
        level, network = profile.split("-")
        wants_proxy = network == "proxied" or settings.get(Proxy.COMMAND)
        return cls(level, network == "proxied", Proxy.configured(settings) if wants_proxy else None)

    def wrap(self, confinement: Confinement, argv: Sequence[str], env: Mapping[str, str]) -> Wrapped:
        parameters: dict[Path, str] = {}

        def named(path: Path) -> str:
            name = parameters.setdefault(path, f"PATH_{len(parameters)}")
            return f'(param "{name}")'

        rules = [*map(_fragment, _LEVELS[self.level]), *self._network_rules(confinement.network)]
        rules += [template.format(named(path)) for path, template in _path_rules(mounts.extended(confinement))]
        defines = [word for path, name in parameters.items() for word in ("-D", f"{name}={path}")]
        through_proxy = self.proxy.variables if self.proxy and confinement.network else {}
        return Wrapped([PROGRAM, "-p", "\n".join(rules), *defines, "--", *argv], {**env, **through_proxy})

    def _network_rules(self, allowed: bool) -> list[str]:
        if not allowed:
            return []
        if self.proxied and self.proxy:
            return [_fragment("tls"), f'(allow network-outbound (remote tcp "localhost:{self.proxy.port}"))']
        listen = "*:*" if self.level == "permissive" else "localhost:*"
        return [_fragment("tls"), _fragment("network"), f'(allow network-bind network-inbound (local ip "{listen}"))']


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


def _fragment(name: str) -> str:
    return resources.files("sandbox").joinpath("profiles", f"{name}.sb").read_text("utf-8").strip()
