"""Podman and Docker: a new container for each command, with the granted paths where the host has them."""

import os
import shlex
import sys
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from sandbox import guest, mounts
from sandbox.mounts import Access, Mount
from sandbox.spec import DEFAULT_IMAGE, Confinement, Engine, SandboxError, Wrapped

_TEMP = Path("/tmp")


@dataclass(frozen=True)
class Volume:
    """An entry of SANDBOX_MOUNTS."""

    source: Path
    target: Path
    option: str

    @classmethod
    def parse(cls, entry: str) -> Self:
        parts = entry.split(":")
        if parts[1:] in (["ro"], ["rw"]):
            parts.insert(1, "")
        source, target, option, *excess = parts + [""] * (3 - len(parts))
        if excess or not (os.path.isabs(source) and os.path.isabs(target or source)):
            raise SandboxError(f"SANDBOX_MOUNTS has {entry!r}; write /from, /from:/to or /from:/to:rw.")
        if not os.path.exists(source):
            raise SandboxError(f"SANDBOX_MOUNTS names {source}, which does not exist.")
        return cls(mounts.real_path(Path(source)), Path(target or source), option or "ro")

    @property
    def is_plain(self) -> bool:
        """Whether a confinement can say the same, and so keep its guards inside it."""
        return self.source == self.target and self.option in ("ro", "rw")

    @property
    def mount(self) -> Mount:
        access = Access.READ if self.option == "ro" else Access.WRITE
        return Mount(self.target, access, self.source, os.path.isdir(self.source))

    def check(self, confinement: Confinement) -> None:
        guarded = [*confinement.hidden, *(confinement.protected if self.option != "ro" else ())]
        for path in mounts.existing(guarded):
            if path.is_relative_to(self.source) or self.source.is_relative_to(path):
                raise SandboxError(
                    f"SANDBOX_MOUNTS would expose {path} through {self.target}. "
                    f"Mount a narrower folder, or mount {self.source} at its own path."
                )


@dataclass(frozen=True)
class Container:
    engine: Engine
    program: str
    image: str = DEFAULT_IMAGE
    flags: Sequence[str] = ()
    volumes: Sequence[Volume] = ()
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    #: The user and group to run as, where they are not the image's.
    user: tuple[int, int] | None = None

    can_go_offline = True
    can_overlay = True

    @classmethod
    def configured(cls, engine: Engine, program: str, settings: Mapping[str, str]) -> Self:
        try:
            flags = shlex.split(settings.get("SANDBOX_FLAGS", ""))
        except ValueError as error:
            raise SandboxError(f"SANDBOX_FLAGS cannot be split into words: {error}.") from error
        as_image_user = settings.get("SANDBOX_SET_UID_GID", "").strip().lower() in ("0", "false")
        user = None
        if sys.platform != "win32" and not as_image_user:
            user = (os.getuid(), os.getgid())
        return cls(
            engine,
            program,
            settings.get("GEMINI_SANDBOX_IMAGE", "").strip() or DEFAULT_IMAGE,
            flags,
            [Volume.parse(entry) for entry in guest.entries(settings.get("SANDBOX_MOUNTS", ""))],
            guest.extra_variables(settings),
            user,
        )

    @property
    def name(self) -> str:
        return self.engine

    @property
    def shortcomings(self) -> Sequence[str]:
        return (
            *mounts.SHORTCOMINGS,
            f"Commands have the programs of the image {self.image}, not those of this machine.",
            "A process left behind with & ends as soon as the command does.",
        )

    def wrap(self, confinement: Confinement, argv: Sequence[str], env: Mapping[str, str]) -> Wrapped:
        name = f"acp-server-{uuid.uuid4().hex}"
        plan = mounts.plan(self._with_plain_volumes(confinement), shows_host=False)
        line = [*self._client(confinement), "run", "--rm", "--name", name, "--pull", "never", "--log-driver", "none"]
        line += ["--read-only", "--cap-drop", "ALL", "--security-opt", "no-new-privileges", *self._identity()]
        line += ["--network", "host" if confinement.network else "none", *self._runtime()]
        if (temp := mounts.real_path(_TEMP)) != _TEMP:  # as on macOS
            inside = [mount for mount in plan if mount.target.is_relative_to(temp)]
            plan += [replace(mount, target=_TEMP / mount.target.relative_to(temp)) for mount in inside]
        if not any(mount.target == _TEMP for mount in plan):
            line += ["--tmpfs", "/tmp:exec"]
        volumes = [volume for volume in self.volumes if not volume.is_plain]
        # Podman, and Docker before 25, leave writable whatever is mounted inside a read-only folder.
        for mount in [*plan, *mounts.read_only_disks([*plan, *(volume.mount for volume in volumes)])]:
            line += ["--mount", self._describe(mount)]
        for volume in volumes:
            volume.check(confinement)
            line += ["--volume", f"{volume.source}:{volume.target}:{volume.option}"]
        for variable in {**guest.variables(env), **self.variables}:
            line += ["--env", variable]  # the client takes the value from its own environment
        program, *arguments = guest.command(argv, plan)
        line += ["--workdir", str(mounts.real_path(confinement.cwd)), *self.flags]
        line += ["--entrypoint", program, "--", self.image, *arguments]
        at_once = ["--ignore", "--time", "0"] if self.engine == "podman" else []
        return Wrapped(line, {**env, **self.variables}, [*self._client(confinement), "rm", "--force", *at_once, name])

    def _client(self, confinement: Confinement) -> list[str]:
        return [self.program]

    def _runtime(self) -> list[str]:
        return []

    def _identity(self) -> list[str]:
        """So that what a command creates belongs to the user."""
        if not self.user:
            return []
        rootless = self.engine == "podman" and self.user[0] != 0
        keep = rootless and not any(flag.startswith("--userns") for flag in self.flags)
        return ["--user", "{}:{}".format(*self.user), *(["--userns", "keep-id"] if keep else [])]

    def _with_plain_volumes(self, confinement: Confinement) -> Confinement:
        def plain(option: str) -> list[Path]:
            return [volume.source for volume in self.volumes if volume.is_plain and volume.option == option]

        return replace(
            confinement, writable=[*confinement.writable, *plain("rw")], readable=[*confinement.readable, *plain("ro")]
        )

    def _describe(self, mount: Mount) -> str:
        if mount.access is Access.NONE and mount.is_folder:
            # Podman would otherwise fill it with a copy of what it covers.
            fields = ["type=tmpfs", *(["notmpcopyup"] if self.engine == "podman" else [])]
        else:
            fields = ["type=bind", f"source={os.devnull if mount.access is Access.NONE else mount.source}"]
        fields += [f"target={mount.target}", *([] if mount.access is Access.WRITE else ["ro"])]
        # Both engines read this as a row of CSV.
        return ",".join('"{}"'.format(text.replace('"', '""')) for text in fields)


class GVisor(Container):
    """A container whose system calls go to a kernel of its own, under either engine."""

    @property
    def name(self) -> str:
        return "runsc"

    @property
    def shortcomings(self) -> Sequence[str]:
        network = "Servers on this machine's loopback are out of reach unless Docker runs runsc with --network=host."
        sockets = "No Unix socket of this machine can be reached, not even the SSH agent's."
        return (*super().shortcomings, sockets, *([network] if self.engine == "docker" else []))

    def wrap(self, confinement: Confinement, argv: Sequence[str], env: Mapping[str, str]) -> Wrapped:
        # gVisor passes on no socket of the host's, and fails to start if it has to mount over one.
        hidden = [path for path in confinement.hidden if not (os.path.exists(path) and path.is_socket())]
        return super().wrap(replace(confinement, hidden=hidden), argv, env)

    def _identity(self) -> list[str]:
        # With keep-id, runsc cannot use the host's network. Rootless Podman's root is the user anyway.
        return ["--user", "0:0"] if self.user and self.engine == "podman" else super()._identity()

    def _client(self, confinement: Confinement) -> list[str]:
        if self.engine == "docker":
            return [self.program]
        # An ordinary user cannot make cgroups, and no limit is set through them.
        flags = ["--runtime-flag", "ignore-cgroups"]
        flags += ["--runtime-flag", "network=host" if confinement.network else "network=none"]
        return [self.program, "--runtime", "runsc", *flags]

    def _runtime(self) -> list[str]:
        return ["--runtime", "runsc"] if self.engine == "docker" else []
