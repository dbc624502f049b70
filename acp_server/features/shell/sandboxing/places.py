"""The caches, state folders and secrets of this user, as `places.toml` lists them. Everything here touches the disk."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from acp_server.config import paths
from acp_server.config.files import packaged_table
from acp_server.config.place_names import PlaceNames, existing, names_in
from acp_server.config.secret_files import SecretFiles
from sandbox.programs import find_program


def _table() -> dict[str, Any]:
    return packaged_table(__file__, "places.toml")


class UserFolders:
    def __init__(self, env: Mapping[str, str]) -> None:
        """`env` is the process's own: a project's `.env` has no say in what may be written."""
        self._env = env
        names = PlaceNames(env)
        self.home, self._expand = names.home, names.expand
        self._secret_files = SecretFiles(env)
        self._caches = list(self._expand(_table()["caches"]))
        self._hidden = list(self._expand(_table()["hidden"]))

    def make_caches(self) -> None:
        for program, folders in _table()["made_for"].items():
            missing = [folder for folder in self._expand(folders) if not os.path.exists(folder)]
            for folder in missing if missing and find_program(program, self._env) else ():
                with suppress(OSError):  # the command that needs it will say so
                    os.makedirs(folder)

    def make_files_for(self, line: str) -> None:
        for program, files in _table()["files_made_for"].items():
            for file in self._expand(files) if program in line.split() else ():
                with suppress(OSError):
                    Path(file).touch(exist_ok=False)

    def temps(self) -> list[Path]:
        return [paths.real_path(folder) for folder in existing(self._expand(_table()["temporary"]))]

    def caches(self) -> list[Path]:
        """The cache folders, with those that earlier commands made."""
        made = (folder / name for folder in self.extensible() for name in names_in(_made_record()))
        return [*existing(self._caches), *(path for path in made if os.path.exists(path) and not path.is_symlink())]

    def extensible(self) -> list[Path]:
        return existing(self._expand(_table()["extensible"]))

    @contextmanager
    def noting_new_folders(self) -> Iterator[None]:
        """What a tool makes on its first use, it must be able to write on its second."""
        before = {folder: names_in(folder) for folder in self.extensible()}
        try:
            yield
        finally:
            for name in (name for folder, names in before.items() for name in names_in(folder) - names):
                with suppress(OSError):
                    (_made_record() / name).mkdir(parents=True, exist_ok=True)

    def secrets(self) -> list[Path]:
        return self._secret_files.hidden_places() + existing(self._hidden)


def _made_record() -> Path:
    """Holds an empty folder for each name, so that sessions can add to it at once."""
    return paths.state_dir() / "tool-folders"
