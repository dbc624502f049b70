"""gVisor: a container whose system calls go to a kernel of its own, under either engine."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sandbox.containers import Container
from sandbox.spec import Confinement, Wrapped


class GVisor(Container):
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
