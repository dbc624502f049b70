"""One description of what a command may touch, turned into a command line by one module per back end.

`choose` finds a back end that works on this machine, and `Backend.wrap` builds the command line. Running it, and then
its cleanup command, is left to the caller.
"""

from collections.abc import Mapping

from sandbox.spec import Backend, Confinement, Layers, SandboxError, Wrapped

__all__ = ["Backend", "Confinement", "Layers", "SandboxError", "Wrapped", "choose", "passed_over"]


def choose(request: str | bool | None, env: Mapping[str, str]) -> Backend | None:
    """See `sandbox.choice.choose`. The back ends are imported only now, so the types above are cheap to import."""
    from sandbox import choice

    return choice.choose(request, env)


def passed_over(request: str | bool | None, chosen: Backend | None, env: Mapping[str, str]) -> str:
    """See `sandbox.choice.passed_over`."""
    from sandbox import choice

    return choice.passed_over(request, chosen, env)
