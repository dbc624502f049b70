"""Keeping pnpm to the store that it uses in the user's terminal. Looks at the disk.

pnpm picks its store by trying to link a file into its home folder. That folder is on PATH, so no command may write it,
and pnpm would make a second store inside the project.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_VARIABLES = ("npm_config_store_dir", "pnpm_config_store_dir")  # the second from pnpm 11 on
_XDG = (("XDG_DATA_HOME", ".local/share"), ("XDG_CONFIG_HOME", ".config"))
_SETTING = re.compile(rb"(?im)^\W*store[-_]?dir\b")


def store_variables(line: str, cwd: Path, env: Mapping[str, str], home: Path) -> dict[str, str]:
    """Empty where pnpm is not in use, since npm warns of the variable, and where the user has chosen a store."""
    folders = (cwd, *cwd.parents)
    if "pnpm" not in line and not any(os.path.exists(folder / "pnpm-lock.yaml") for folder in folders):
        return {}
    data, config = (Path(env.get(name) or home / usual) for name, usual in _XDG)
    files = [folder / name for folder in folders for name in (".npmrc", "pnpm-workspace.yaml")]
    files += [home / ".npmrc", config / "pnpm" / "rc", config / "pnpm" / "config.yaml"]
    if any(name.lower() in _VARIABLES for name in env) or any(map(_chooses_a_store, files)):
        return {}
    store = Path(env.get("PNPM_HOME") or data / "pnpm") / "store"
    with suppress(OSError):
        if store.stat().st_dev == cwd.stat().st_dev:  # on another disk, pnpm has a store there
            return dict.fromkeys(_VARIABLES, str(store))
    return {}


def _chooses_a_store(file: Path) -> bool:
    with suppress(OSError):
        return file.is_file() and bool(_SETTING.search(file.read_bytes()))
    return False
