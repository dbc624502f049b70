"""A record of the files that the user agreed to, kept away from them, by which a later change is noticed."""

import hashlib
import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from acp_server.base.values import value_type
from acp_server.config.documents import read_record, write_json
from acp_server.config.files import ConfigError
from acp_server.config.validation import CamelModel
from acp_server.features.extensions.layout import LOADED_FOLDERS, ORIGIN, VALUES, records_dir

_UNSEALED = (".git", "__pycache__", ".DS_Store")


class SealedFile(CamelModel):
    digest: str  # SHA-256 of the bytes, or the target of a link
    stamp: str  # size, times and inode: while they hold, the file is not read again


class Seal(CamelModel):
    """`extensions/seals/*.json`, in acp-server's state folder."""

    version: Literal[1] = 1
    files: Mapping[str, SealedFile]


@value_type
class Changes:
    altered: Sequence[str] = ()  # changed or removed
    added: Sequence[str] = ()

    @property
    def all(self) -> list[str]:
        return sorted([*self.altered, *self.added])

    @property
    def in_effect(self) -> list[str]:
        """Leaves out new files that nothing loads by their place alone, such as an extension's logs."""
        loaded = (*LOADED_FOLDERS, "gemini.md", ORIGIN)
        return sorted([*self.altered, *(name for name in self.added if name.split("/")[0].lower() in loaded)])


def take_seal(folder: Path, known: Seal | None = None) -> Seal:
    files = {}
    try:
        for name, path in _files(folder):
            status = path.lstat()
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
            before = known.files.get(name) if known else None
            unchanged = before and before.stamp == stamp
            files[name] = before if before and unchanged else SealedFile(digest=_digest(path, status), stamp=stamp)
    except OSError as error:
        raise ConfigError(f"{error.filename}: {error.strerror}.") from error
    return Seal(files=files)


def compare(old: Seal, new: Seal) -> Changes:
    altered = [
        name for name, file in old.files.items() if name not in new.files or new.files[name].digest != file.digest
    ]
    return Changes(altered, [name for name in new.files if name not in old.files])


def changes_in(folder: Path) -> Changes:
    """There are none in an extension that was never sealed, such as one that Gemini CLI installed."""
    seal = stored_seal(folder)
    return compare(seal, take_seal(folder, seal)) if seal else Changes()


def stored_seal(folder: Path) -> Seal | None:
    return read_record(Seal, seal_path(folder))


def store_seal(folder: Path, seal: Seal) -> None:
    write_json(seal_path(folder), seal, private=True)


def seal_path(folder: Path) -> Path:
    """A file named for the whole path: `GEMINI_CLI_HOME` allows several sets of extensions."""
    home = hashlib.sha256(os.fsencode(os.path.realpath(folder.parent))).hexdigest()[:12]
    return records_dir() / "seals" / f"{folder.name}-{home}.json"


def _files(folder: Path) -> Iterator[tuple[str, Path]]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in _UNSEALED]
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        for path in (Path(parent, name) for name in (*files, *links) if name not in _UNSEALED):
            if (name := path.relative_to(folder).as_posix()) != VALUES:
                yield _storable(name), path


def _digest(path: Path, status: os.stat_result) -> str:
    if stat.S_ISLNK(status.st_mode):
        return f"link to {_storable(os.readlink(path))}"
    if not stat.S_ISREG(status.st_mode):
        return "special file"
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _storable(name: str) -> str:
    return os.fsencode(name).decode(errors="backslashreplace")
