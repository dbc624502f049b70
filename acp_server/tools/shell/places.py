"""The package caches and the secrets of this user, as `places.toml` lists them. Everything here touches the disk."""

import fnmatch
import functools
import glob
import os
import shutil
import string
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any

from acp_server.config import paths


@functools.cache
def _table() -> dict[str, Any]:
    import tomllib

    return tomllib.loads((resources.files(__package__) / "places.toml").read_text(encoding="utf-8"))


class UserFolders:
    def __init__(self, env: Mapping[str, str]) -> None:
        """`env` is the process's own: a project's `.env` has no say in what may be written."""
        self._path = env.get("PATH")
        self._home = env.get("HOME") or str(Path.home())
        defaults = {name: value.replace("~", self._home) for name, value in _table()["defaults"].items()}
        given = {name: value.removeprefix("unix://") for name, value in env.items() if value}
        user = str(os.getuid()) if hasattr(os, "getuid") else ""
        self._variables = {"XDG_RUNTIME_DIR": f"/run/user/{user}", **defaults, **given, "UID": user, "HOME": self._home}
        self._caches = list(self._expand(_table()["caches"]))
        self._hidden = list(self._expand(_table()["hidden"]))

    def make_caches(self) -> None:
        for program, folders in _table()["made_for"].items():
            missing = [folder for folder in self._expand(folders) if not os.path.exists(folder)]
            for folder in missing if missing and shutil.which(program, path=self._path) else ():
                with suppress(OSError):  # the command that needs it will say so
                    os.makedirs(folder)

    def caches(self) -> list[Path]:
        return _existing(self._caches)

    def secrets(self) -> list[Path]:
        gemini = paths.gemini_dir()
        keys = [
            path
            for path in _existing([f"{self._home}/.ssh/*"])
            if not any(fnmatch.fnmatch(path.name, shown) for shown in _table()["shown_in_ssh"])
        ]
        ours = [str(paths.state_dir()), str(paths.log_dir())]
        return keys + _existing([*ours, *self._hidden, *(f"{gemini}/{name}" for name in _table()["hidden_in_gemini"])])

    def _expand(self, entries: Iterable[str]) -> Iterator[str]:
        for entry in entries:
            with suppress(KeyError):
                if os.path.isabs(path := string.Template(entry.replace("~", "$HOME")).substitute(self._variables)):
                    yield path


def _existing(patterns: Iterable[str]) -> list[Path]:
    found = []
    for pattern in patterns:
        if "*" not in pattern:
            found += [pattern] if os.access(pattern, os.F_OK) else []  # most are missing, and this raises nothing
        elif os.path.isdir(fixed := pattern.partition("*")[0].rpartition("/")[0]):
            found += glob.glob(glob.escape(fixed) + pattern.removeprefix(fixed), include_hidden=True)
    return list(map(Path, dict.fromkeys(found)))
