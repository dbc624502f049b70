"""What every back end is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

DEFAULT_IMAGE = "ghcr.io/google/gemini-cli:latest"
DEFAULT_CONTAINER = "gemini-sandbox"  # of LXD
PROXY_COMMAND = "GEMINI_SANDBOX_PROXY_COMMAND"

Engine = Literal["podman", "docker"]


class SandboxError(Exception):
    """A sandbox cannot start, or cannot do what was asked. The message has the cause and the fix."""


@dataclass(frozen=True)
class Layers:
    """Folders that are seen over another, as Linux's overlay file system stacks them."""

    #: Only read. A later one covers an earlier one.
    lower: Sequence[Path]
    #: Takes every change.
    upper: Path
    #: Empty, and on the file system of `upper`.
    work: Path


@dataclass(frozen=True, kw_only=True)
class Confinement:
    """What one command may touch. Everything else can be read, or in a container is absent.

    Paths are absolute, and those that do not exist are passed over. Where rules nest, the deepest holds; on one path,
    `hidden` beats `protected`, which beats `writable`.
    """

    cwd: Path
    writable: Sequence[Path] = ()
    #: Read-only although inside a writable folder.
    protected: Sequence[Path] = ()
    #: Files, folders and Unix sockets that cannot be read or reached.
    hidden: Sequence[Path] = ()
    #: Shown read-only by back ends that would otherwise leave them out, and inside a hidden folder.
    readable: Sequence[Path] = ()
    #: Folders that take new entries, while those they hold keep their rules. Read-only where that cannot be done.
    extensible: Sequence[Path] = ()
    network: bool = True
    #: A file that exists, and the copy that stands in for it. Only for a back end that `can_overlay`.
    overlays: Mapping[Path, Path] = field(default_factory=dict)
    #: A folder, by its real path, and what is seen and written in its place: a copy, for a back end that
    #: `can_overlay`, or layers, where `sandbox.layers.can_layer`. No rule makes the folder itself writable, and a
    #: protected path inside it shows the folder's own.
    stand_ins: Mapping[Path, Path | Layers] = field(default_factory=dict)
    #: Files that a stand-in has and its folder lacks, by their paths in the folder. They are as `hidden`.
    hidden_in_stand_ins: Sequence[Path] = ()


@dataclass(frozen=True)
class Wrapped:
    #: Starts with an absolute path. Run it in the confinement's `cwd`.
    argv: list[str]
    #: The environment for `argv` and `cleanup_argv`. Values travel here, since anyone can read a command line.
    env: dict[str, str]
    #: Run this however the command ends: a container can outlive the process that started it. Safe to repeat.
    cleanup_argv: list[str] | None = None


class Backend(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def can_overlay(self) -> bool: ...

    @property
    def can_go_offline(self) -> bool: ...

    @property
    def shortcomings(self) -> Sequence[str]:
        """What it cannot do, in sentences for the user."""

    def wrap(self, confinement: Confinement, argv: Sequence[str], env: Mapping[str, str]) -> Wrapped:
        """Looks at the named paths and changes nothing. Raises `SandboxError` for a confinement it cannot keep."""
