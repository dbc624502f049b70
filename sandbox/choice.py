"""Finding the back end that was asked for, or the best there is."""

import shutil
from collections.abc import Mapping

from sandbox.bubblewrap import Bubblewrap
from sandbox.spec import Backend, SandboxError


def choose(request: str | bool | None, env: Mapping[str, str]) -> Backend | None:
    """None when turned off, or when none was asked for and none works. It may block: call it in a thread."""
    if request is False or str(request).lower() in ("0", "false"):
        return None
    if program := shutil.which("bwrap", path=env.get("PATH")):
        return Bubblewrap(program)
    if request:
        raise SandboxError("The sandbox cannot start: bwrap is not on PATH. Install bubblewrap.")
    return None
