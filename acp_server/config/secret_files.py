"""Which files hold secrets, as `secret_files.toml` lists them: by name, by text, or by place. Looks at the disk."""

import fnmatch
import functools
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from enum import Enum, auto
from importlib import resources
from pathlib import Path
from typing import Any

from acp_server.config import paths
from acp_server.config.files import ConfigError, read_text
from acp_server.config.place_names import PlaceNames, existing, names_in
from acp_server.config.ssh_config import included_by

MASKED_NOTE = (
    "The values are masked. An edit quotes the lines as shown here, and adds to the end if it quotes nothing. "
    "If the task needs a value, set show_secrets, which needs approval."
)


class Secrecy(Enum):
    VALUES = auto()  # lines of NAME=value, whose names may be shown
    WHOLE = auto()


class SecretFiles:
    def __init__(self, env: Mapping[str, str] = os.environ, scratch: Path | None = None) -> None:
        """`scratch` lies within our state, and is the model's to read."""
        self._env, self._scratch = env, scratch

    def secrecy(self, path: Path, text: str = "") -> Secrecy | None:
        """How secret the file is, by this name or by the one that it leads to. `text` is what the editor has of it."""
        real = paths.real_path(path)
        return self.of_entry(real, text) or (self.of_entry(path, text) if real != path else None)

    def of_entry(self, path: Path, text: str = "") -> Secrecy | None:
        """How secret the entry itself is. It follows no link, and so is quick enough for a whole tree."""
        found = _by_name(path, text) or (Secrecy.WHOLE if self._is_in_a_place(path) else None)
        return None if found and os.path.isdir(path) else found  # `.env` is also a name for a virtual environment

    def hidden_places(self) -> list[Path]:
        """The secret places that exist, and that no command needs unasked."""
        ssh = self._names.home / ".ssh"
        return _keys_in(ssh, included_by(ssh / "config", self._names.home)) + existing([*self._ours, *self._hidden])

    def in_the_home_folder(self) -> list[Path]:
        """The user's secret files, down to those directly in a listed folder, and without our own state."""
        home = self._names.home
        named = [home / name for name in sorted(names_in(home)) if may_hold_secrets(name)]
        listed = existing([*self._for_package_managers, *self._hidden])
        inside = [folder / name for folder in (*listed, home / ".ssh") for name in sorted(names_in(folder))]
        return [path for path in (*named, *listed, *inside) if os.path.isfile(path) and self.secrecy(path)]

    def _is_in_a_place(self, path: Path) -> bool:
        if self._scratch and paths.is_within(path, self._real_scratch):
            return False
        if self._places.match(os.path.normcase(path)):
            return True
        return paths.is_within(path, self._ssh) and not _any_of("shown_in_ssh").match(path.name)

    @functools.cached_property
    def _names(self) -> PlaceNames:
        return PlaceNames(self._env)

    @functools.cached_property
    def _real_scratch(self) -> Path:
        return paths.real_path(self._scratch or Path())

    @functools.cached_property
    def _ssh(self) -> Path:
        return paths.real_path(self._names.home / ".ssh")

    @property
    def _ours(self) -> list[str]:
        return [str(paths.state_dir()), str(paths.log_dir())]

    @functools.cached_property
    def _hidden(self) -> list[str]:
        in_gemini = (f"{paths.gemini_dir()}/{name}" for name in _table()["in_gemini"])
        return [*self._names.expand(_table()["places"]), *in_gemini]

    @functools.cached_property
    def _for_package_managers(self) -> list[str]:
        return list(self._names.expand(_table()["for_package_managers"]))

    @functools.cached_property
    def _places(self) -> re.Pattern[str]:
        given = [*self._ours, *self._hidden, *self._for_package_managers]
        forms = {os.path.normcase(form) for place in given for form in (place, os.path.realpath(place))}
        either = "|".join(re.escape(form).replace(r"\*", r"[^/\\]*") for form in forms)
        return re.compile(rf"(?:{either})(?:$|[/\\])")


def may_hold_secrets(name: str) -> bool:
    """Whether a file of this name is worth asking `SecretFiles` about. No I/O."""
    return bool(_any_of("variables", "names", "texts").match(name.lower()))


def is_sample(name: str) -> bool:
    return bool(_any_of("samples").match(name.lower()))


def _by_name(path: Path, text: str) -> Secrecy | None:
    name = path.name.lower()
    end = f"{path.parent.name}/{name}" if name == "config" else name
    if not may_hold_secrets(end) or is_sample(name):
        return None
    if _any_of("variables").match(name):
        return Secrecy.VALUES
    patterns = (pattern for glob, pattern in _table()["texts"].items() if fnmatch.fnmatchcase(end, glob))
    by_text = any(re.search(pattern, text) or _holds(path, pattern) for pattern in patterns)
    return Secrecy.WHOLE if by_text or _any_of("names").match(name) else None


def _holds(path: Path, pattern: str) -> bool:
    try:
        return os.path.isfile(path) and bool(re.search(pattern, read_text(path) or ""))
    except ConfigError:
        return True


def _keys_in(folder: Path, included: Iterable[Path]) -> list[Path]:
    keys = []
    for path in (folder / name for name in sorted(names_in(folder))):
        if any(path in file.parents for file in included):
            keys += _keys_in(path, included)
        elif path not in included and not _any_of("shown_in_ssh").match(path.name):
            keys.append(path)
    return keys


@functools.cache
def _table() -> dict[str, Any]:
    return tomllib.loads((resources.files(__package__) / "secret_files.toml").read_text(encoding="utf-8"))


@functools.cache
def _any_of(*lists: str) -> re.Pattern[str]:
    return re.compile("|".join(fnmatch.translate(glob) for name in lists for glob in _table()[name]))
