"""gVisor: a container whose system calls go to a kernel of its own, under either engine."""

from collections.abc import Sequence

from sandbox.containers import Container
from sandbox.spec import Confinement


class GVisor(Container):
    @property
    def name(self) -> str:
        return "runsc"

    @property
    def shortcomings(self) -> Sequence[str]:
        network = "Servers on this machine's loopback are out of reach unless Docker runs runsc with --network=host."
        return (*super().shortcomings, *([network] if self.engine == "docker" else []))

    def _client(self, confinement: Confinement) -> list[str]:
        if self.engine == "docker":
            return [self.program]
        # An ordinary user cannot make cgroups, and no limit is set through them.
        flags = ["--runtime-flag", "ignore-cgroups"]
        flags += ["--runtime-flag", "network=host" if confinement.network else "network=none"]
        return [self.program, "--runtime", "runsc", *flags]

    def _runtime(self) -> list[str]:
        return ["--runtime", "runsc"] if self.engine == "docker" else []
