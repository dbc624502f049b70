"""The caches, state folders and secrets of this user, as `places.toml` lists them. Everything here touches the disk."""

import fnmatch
import functools
import glob
import os
import shutil
import string
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import resources
from pathlib import Path
from typing import Any

from acp_server.config import paths
from acp_server.tools.shell.ssh_config import included_by


@functools.cache
def _table() -> dict[str, Any]:
    import tomllib

    return tomllib.loads((resources.files(__package__) / "places.toml").read_text(encoding="utf-8"))


class UserFolders:
    def __init__(self, env: Mapping[str, str]) -> None:
        """`env` is the process's own: a project's `.env` has no say in what may be written."""
        self._path = env.get("PATH")
        self._home = env.get("HOME") or str(Path.home())
        self.home = Path(self._home)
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

    def make_files_for(self, line: str) -> None:
        for program, files in _table()["files_made_for"].items():
            for file in self._expand(files) if program in line.split() else ():
                with suppress(OSError):
                    Path(file).touch(exist_ok=False)

    def temps(self) -> list[Path]:
        return [paths.real_path(folder) for folder in _existing(self._expand(_table()["temporary"]))]

    def caches(self) -> list[Path]:
        """With the folders that earlier commands made for themselves."""
        made = (folder / name for folder in self.extensible() for name in _names_in(_made_record()))
        return [*_existing(self._caches), *(path for path in made if os.path.exists(path) and not path.is_symlink())]

    def extensible(self) -> list[Path]:
        return _existing(self._expand(_table()["extensible"]))

    @contextmanager
    def noting_new_folders(self) -> Iterator[None]:
        """What a tool makes on its first use, it must be able to write on its second."""
        before = {folder: _names_in(folder) for folder in self.extensible()}
        try:
            yield
        finally:
            for name in (name for folder, names in before.items() for name in _names_in(folder) - names):
                with suppress(OSError):
                    (_made_record() / name).mkdir(parents=True, exist_ok=True)

    def secrets(self) -> list[Path]:
        gemini = paths.gemini_dir()
        keys = _keys_in(self.home / ".ssh", included_by(self.home / ".ssh" / "config", self.home))
        ours = [str(paths.state_dir()), str(paths.log_dir())]
        return keys + _existing([*ours, *self._hidden, *(f"{gemini}/{name}" for name in _table()["hidden_in_gemini"])])

    def _expand(self, entries: Iterable[str]) -> Iterator[str]:
        for entry in entries:
            with suppress(KeyError):
                if os.path.isabs(path := string.Template(entry.replace("~", "$HOME")).substitute(self._variables)):
                    yield path


def _made_record() -> Path:
    """Holds an empty folder for each name, so that sessions can add to it at once."""
    return paths.state_dir() / "tool-folders"


def _names_in(folder: Path) -> set[str]:
    with suppress(OSError):
        return set(os.listdir(folder))
    return set()


def _keys_in(folder: Path, included: list[Path]) -> list[Path]:
    keys = []
    for path in (folder / name for name in sorted(_names_in(folder))):
        if any(path in file.parents for file in included):
            keys += _keys_in(path, included)
        elif path not in included and not any(fnmatch.fnmatch(path.name, name) for name in _table()["shown_in_ssh"]):
            keys.append(path)
    return keys


def _existing(patterns: Iterable[str]) -> list[Path]:
    found = []
    for pattern in patterns:
        if "*" not in pattern:
            found += [pattern] if os.access(pattern, os.F_OK) else []  # most are missing, and this raises nothing
        elif os.path.isdir(fixed := pattern.partition("*")[0].rpartition("/")[0]):
            found += glob.glob(glob.escape(fixed) + pattern.removeprefix(fixed), include_hidden=True)
    return list(map(Path, dict.fromkeys(found)))
