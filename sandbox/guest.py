"""What of a command carries over to a system with programs of its own, such as a container's image."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from sandbox.mounts import Mount
from sandbox.spec import SandboxError

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
# These point at the host's programs, libraries and services.
_HOST_ONLY = re.compile(
    r"PATH|SHELL|PWD|OLDPWD|HOSTNAME|(LD|DYLD|XDG|DBUS|DOCKER|CONTAINERS?)_\w+|SSH_AUTH_SOCK"
    r"|(JAVA_|PYTHON)HOME|GOROOT|SSL_CERT_(FILE|DIR)"
)


def variables(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if _NAME.fullmatch(name) and not _HOST_ONLY.fullmatch(name)}


def extra_variables(settings: Mapping[str, str]) -> dict[str, str]:
    """From SANDBOX_ENV."""
    pairs = [entry.partition("=") for entry in entries(settings.get("SANDBOX_ENV", ""))]
    for number, (name, equals, _) in enumerate(pairs, 1):
        if not (equals and _NAME.fullmatch(name)):
            raise SandboxError(f"Entry {number} of SANDBOX_ENV is not NAME=value.")
    return {name: value for name, _, value in pairs}


def entries(text: str) -> list[str]:
    return [entry.strip() for entry in text.split(",") if entry.strip()]


def command(argv: Sequence[str], shared: Iterable[Mount]) -> list[str]:
    """The host's /opt/homebrew/bin/bash is the guest's `bash`, wherever that is."""
    program = Path(argv[0])
    if program.is_absolute() and not any(program.is_relative_to(mount.source) for mount in shared):
        return [program.name, *argv[1:]]
    return list(argv)
