"""One description of what a command may touch, turned into a command line by one module per back end.

`choose` finds a back end that works on this machine, and `Backend.wrap` builds the command line. Running it, and then
its cleanup command, is left to the caller.
"""

from sandbox.choice import choose
from sandbox.spec import Backend, Confinement, SandboxError, Wrapped

__all__ = ["Backend", "Confinement", "SandboxError", "Wrapped", "choose"]
