"""Paths as our data files write them, with `~`, variables and `*`."""

import glob
import os
import string
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

#: The values of variables that are not set.
_DEFAULTS = {
    "XDG_CACHE_HOME": "~/.cache",
    "XDG_CONFIG_HOME": "~/.config",
    "XDG_DATA_HOME": "~/.local/share",
    "XDG_STATE_HOME": "~/.local/state",
    "GRADLE_USER_HOME": "~/.gradle",
    "CARGO_HOME": "~/.cargo",
    "GOPATH": "~/go",
    "TMPDIR": "/tmp",
}
#: macOS gives these out through `confstr`, and Python has no names for the numbers.
_DARWIN_FOLDERS = {"DARWIN_USER_TEMP_DIR": 65537, "DARWIN_USER_CACHE_DIR": 65538}


class PlaceNames:
    def __init__(self, env: Mapping[str, str]) -> None:
        """`env` is the process's own: a project's `.env` has no say in where things are."""
        home = env.get("HOME") or str(Path.home())
        self.home = Path(home)
        defaults = {name: value.replace("~", home) for name, value in _DEFAULTS.items()}
        given = {name: value.removeprefix("unix://") for name, value in env.items() if value}
        user = str(os.getuid()) if hasattr(os, "getuid") else ""
        data = f"{home}/Library" if sys.platform == "darwin" else defaults["XDG_DATA_HOME"]
        defaults |= {"XDG_RUNTIME_DIR": f"/run/user/{user}", "PNPM_HOME": f"{given.get('XDG_DATA_HOME', data)}/pnpm"}
        variables = {**defaults, **given, **_darwin_folders(), "UID": user, "HOME": home}
        # Apple's mktemp, the JVM and the shims for git and make use the system's folder, whatever TMPDIR says.
        temps = dict.fromkeys(filter(None, map(variables.get, ("TMPDIR", "DARWIN_USER_TEMP_DIR"))))
        self._variables = [variables | {"TMPDIR": temp} for temp in temps]

    def expand(self, entries: Iterable[str]) -> Iterator[str]:
        """The paths that the entries stand for. An entry that names a variable which is not set is passed over."""
        for entry in entries:
            with suppress(KeyError):
                template = string.Template(entry.replace("~", "$HOME"))
                yield from filter(os.path.isabs, dict.fromkeys(map(template.substitute, self._variables)))


def _darwin_folders() -> dict[str, str]:
    folders: dict[str, str] = {}
    if sys.platform == "darwin":
        for name, number in _DARWIN_FOLDERS.items():
            with suppress(OSError, ValueError):
                folders[name] = (os.confstr(number) or "").rstrip("/")
    return folders


def existing(patterns: Iterable[str]) -> list[Path]:
    """The paths that exist and match a pattern. `*` matches within one folder."""
    found, listings = [], dict[str, str]()
    for pattern in patterns:
        if "*" not in pattern:
            found += [pattern] if os.access(pattern, os.F_OK) else []  # most are missing, and this raises nothing
            continue
        fixed, _, start = pattern.partition("*")[0].rpartition("/")
        if fixed not in listings:  # several patterns look in /tmp, which can be large
            listings[fixed] = "/".join(["", *names_in(Path(fixed))]).casefold() if os.path.isdir(fixed) else ""
        if f"/{start.casefold()}" in listings[fixed]:
            found += glob.glob(glob.escape(fixed) + pattern.removeprefix(fixed), include_hidden=True)
    return list(map(Path, dict.fromkeys(found)))


def names_in(folder: Path) -> set[str]:
    with suppress(OSError):
        return set(os.listdir(folder))
    return set()
