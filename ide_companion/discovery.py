"""The files by which a companion announces itself: writing ours, and finding the ones for a folder."""

import contextlib
import os
import re
import stat
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import webencodings
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

PORT_VARIABLE = "GEMINI_CLI_IDE_SERVER_PORT"
TOKEN_VARIABLE = "GEMINI_CLI_IDE_AUTH_TOKEN"
WORKSPACE_VARIABLE = "GEMINI_CLI_IDE_WORKSPACE_PATH"
LOOPBACK = "127.0.0.1"
MAX_FILE_BYTES = 1024 * 1024

_FILE_NAME = re.compile(r"gemini-ide-server-(?P<pid>\d{1,10})(-\d+)?\.json")
_CONFIG = ConfigDict(alias_generator=to_camel, validate_by_name=True, frozen=True, defer_build=True)


class IdeInfo(BaseModel):
    model_config = _CONFIG

    name: str
    display_name: str = ""


class Announcement(BaseModel):
    """`gemini-ide-server-PID-PORT.json`. `workspacePath` lists folders as PATH does."""

    model_config = _CONFIG

    port: int = Field(ge=1, le=65535)
    workspace_path: str
    auth_token: str = Field(default="", pattern=r"^[!-~]*$", repr=False)
    ide_info: IdeInfo | None = None

    def folder_holding(self, path: Path) -> Path | None:
        """The innermost open folder that holds this path, as the editor spells it."""
        real = Path(os.path.realpath(path))
        holding = [folder for folder in self.folders if real.is_relative_to(os.path.realpath(folder))]
        return max(holding, key=lambda folder: len(os.path.realpath(folder)), default=None)

    @property
    def folders(self) -> list[Path]:
        return [
            Path(name) for name in self.workspace_path.split(os.pathsep) if os.path.isabs(name) and "\0" not in name
        ]


@dataclass(frozen=True)
class Listing:
    announcement: Announcement
    pid: int | None = None  # the editor's; None where variables stand in for a file
    written_at: float = 0


@dataclass
class Survey:
    matching: list[Listing] = field(default_factory=list)  # the innermost folder first, then the newest
    passed_over: list[str] = field(default_factory=list)  # why each other file was


def folders(env: Mapping[str, str]) -> list[Path]:
    """Where discovery files are. We write to the first. The temporary folder is the one that Node would choose."""
    if sys.platform == "win32":
        return [Path(env.get("TEMP") or env.get("TMP") or tempfile.gettempdir(), "gemini", "ide")]
    temporary = Path(env.get("TMPDIR") or env.get("TMP") or env.get("TEMP") or "/tmp")
    return [temporary / f"gemini-ide-{os.getuid()}", temporary / "gemini" / "ide"]


def announce(announcement: Announcement, pid: int, env: Mapping[str, str]) -> Path:
    """Write the file, private to the user, and clear away those of editors that have ended. Raises `OSError`."""
    folder = folders(env)[0]
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.lstat()
    if not (stat.S_ISDIR(status.st_mode) and _is_ours(status)):
        raise PermissionError(f"{folder} is a link, or belongs to another user. Remove it, or set TMPDIR.")
    folder.chmod(0o700)
    for old, owner in _files_in(folder):
        if not is_running(owner):
            old.unlink(missing_ok=True)
    path = folder / f"gemini-ide-server-{pid}-{announcement.port}.json"
    descriptor, draft = tempfile.mkstemp(dir=folder)
    with open(descriptor, "w", encoding="utf-8") as file:
        file.write(announcement.model_dump_json(by_alias=True))
    os.replace(draft, path)
    return path


def survey(root: Path, env: Mapping[str, str]) -> Survey:
    """The companions that have `root` open. Reads a few small files, and connects to nothing."""
    found = Survey()
    for path, pid in (file for folder in folders(env) for file in _files_in(folder)):
        listing = _read(path, pid)
        if isinstance(listing, str):
            found.passed_over.append(f"{path.name} {listing}")
        elif listing.announcement.folder_holding(root):
            found.matching.append(listing)
        else:
            found.passed_over.append(f"{path.name} is for {listing.announcement.workspace_path or 'no folder'}")
    found.matching.sort(key=lambda it: (len(str(it.announcement.folder_holding(root))), it.written_at), reverse=True)
    named = _from_variables(env)
    if named and named.folder_holding(root) and all(it.announcement.port != named.port for it in found.matching):
        found.matching.append(Listing(named))
    return found


def ranked(listings: Sequence[Listing], env: Mapping[str, str], ancestors: Sequence[int]) -> list[Listing]:
    """The window that the variable names, then the nearest editor above this process, then the rest as given."""

    def rank(listing: Listing) -> tuple[bool, int]:
        distance = ancestors.index(listing.pid) if listing.pid in ancestors else len(ancestors)
        return not is_named(listing, env), distance

    return sorted(listings, key=rank)


def is_named(listing: Listing, env: Mapping[str, str]) -> bool:
    return env.get(PORT_VARIABLE, "").strip() == str(listing.announcement.port)


def is_running(pid: int) -> bool:
    if sys.platform == "win32":
        import psutil

        return psutil.pid_exists(pid)
    try:
        os.kill(pid, 0)  # signal 0 only asks
    except PermissionError:
        return True
    except (ProcessLookupError, OverflowError):
        return False
    return pid > 0


def _files_in(folder: Path) -> Iterator[tuple[Path, int]]:
    with contextlib.suppress(OSError):
        for name in sorted(os.listdir(folder)):
            if match := _FILE_NAME.fullmatch(name):
                yield folder / name, int(match["pid"])


def _read(path: Path, pid: int) -> Listing | str:
    """The listing, or what is wrong with it."""
    try:
        # The checks are on the open file: in a shared folder, another user could swap it, or leave a pipe.
        flags = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
        with open(path, "rb", opener=lambda name, mode: os.open(name, mode | flags)) as file:
            status = os.fstat(file.fileno())
            if not (stat.S_ISREG(status.st_mode) and _is_ours(status)):
                return "is not a file of yours"
            if sys.platform != "win32" and status.st_mode & stat.S_IWOTH:
                return "can be changed by other users"
            if not is_running(pid):
                return f"is stale: process {pid} has ended"
            if status.st_size > MAX_FILE_BYTES:
                return f"is larger than the limit of {MAX_FILE_BYTES // 2**20} MB"
            text, _ = webencodings.decode(file.read(MAX_FILE_BYTES), "utf-8")
        return Listing(Announcement.model_validate_json(text), pid, status.st_mtime)
    except OSError as error:
        return f"cannot be read: {error.strerror}"
    except ValidationError as error:
        fault = error.errors()[0]  # the error's own text would quote the token
        return f"is malformed: {' '.join([*map(str, fault['loc']), fault['msg']])}"


def _from_variables(env: Mapping[str, str]) -> Announcement | None:
    """A terminal whose temporary folder is not the editor's still has these."""
    names = {"port": PORT_VARIABLE, "authToken": TOKEN_VARIABLE, "workspacePath": WORKSPACE_VARIABLE}
    if not all(env.get(name) for name in names.values()):
        return None
    try:
        return Announcement.model_validate({key: env[name] for key, name in names.items()})
    except ValidationError:
        return None


def _is_ours(status: os.stat_result) -> bool:
    return sys.platform == "win32" or status.st_uid == os.getuid()
