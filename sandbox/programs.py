"""Finding a program to start, by the one rule for every system: never in the current folder, which is a project's.

`shutil.which` and `CreateProcess` look there first on Windows, and anywhere a relative entry of PATH leads there.
"""

import errno
import os
import sys
from collections.abc import Mapping

_WINDOWS_ENDINGS = (".com", ".exe", ".bat", ".cmd")  # the others in PATHEXT need a shell


def find_program(name: str | os.PathLike[str], env: Mapping[str, str] | None = None) -> str | None:
    """The absolute path of a program on the PATH of `env`, or else ours. A name with a folder must be absolute."""
    name = os.fspath(name)
    folders = [""] if os.path.dirname(name) else os.get_exec_path(env)
    paths = [os.path.join(folder, name) for folder in folders]
    if sys.platform == "win32":
        endings = ("",) if name.lower().endswith(_WINDOWS_ENDINGS) else _WINDOWS_ENDINGS
        paths = [path.replace('"', "") + ending for path in paths for ending in endings]  # PATH may quote a folder
    return next((path for path in paths if _can_run(path)), None)


def require_program(name: str, env: Mapping[str, str] | None = None) -> str:
    """`find_program`, but raises `FileNotFoundError`, as starting a missing program does."""
    if found := find_program(name, env):
        return found
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), name)


def _can_run(path: str) -> bool:
    return os.path.isabs(path) and os.path.isfile(path) and os.access(path, os.X_OK)
