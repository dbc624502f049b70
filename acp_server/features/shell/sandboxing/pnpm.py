"""Keeping pnpm to the store that it uses in the user's terminal. Looks at the disk.

pnpm picks its store by trying to link a file into its home folder. That folder is on PATH, so no command may write it,
and pnpm would make a second store inside the project.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from acp_server.config.place_names import PlaceNames

_VARIABLES = ("npm_config_store_dir", "pnpm_config_store_dir")  # the second from pnpm 11 on
_CONFIG_FOLDERS = ("$XDG_CONFIG_HOME/pnpm", "~/Library/Preferences/pnpm")
_USERS_FILES = ("~/.npmrc", *(f"{folder}/{name}" for folder in _CONFIG_FOLDERS for name in ("rc", "config.yaml")))
_SETTING = re.compile(rb"(?im)^\W*store[-_]?dir\b")


def store_variables(line: str, cwd: Path, env: Mapping[str, str], home: Path) -> dict[str, str]:
    """Empty where pnpm is not in use, since npm warns of the variable, and where the user has chosen a store."""
    folders = (cwd, *cwd.parents)
    if "pnpm" not in line and not any(os.path.exists(folder / "pnpm-lock.yaml") for folder in folders):
        return {}
    names = PlaceNames({**env, "HOME": str(home)})
    files = [folder / name for folder in folders for name in (".npmrc", "pnpm-workspace.yaml")]
    files += map(Path, names.expand(_USERS_FILES))
    if any(name.lower() in _VARIABLES for name in env) or any(map(_chooses_a_store, files)):
        return {}
    for store in names.expand(["$PNPM_HOME/store"]):
        with suppress(OSError):
            if os.stat(store).st_dev == cwd.stat().st_dev:  # on another disk, pnpm has a store there
                return dict.fromkeys(_VARIABLES, store)
    return {}


def _chooses_a_store(file: Path) -> bool:
    with suppress(OSError):
        return file.is_file() and bool(_SETTING.search(file.read_bytes()))
    return False
