"""Unpacking zip and tar archives, within the folder given and within a limit."""

import stat
import tarfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from acp_server.config.files import ConfigError

SUFFIXES = (".zip", ".tar.gz", ".tgz")
#: Is told how many files and bytes there are so far, and raises if that is too much.
Meter = Callable[[int, int], None]
_CHUNK_BYTES = 2**20


def is_archive(path: Path) -> bool:
    try:
        return path.is_file() and (zipfile.is_zipfile(path) or tarfile.is_tarfile(path))
    except Exception:  # it is damaged or unreadable, and `unpack` says what is wrong
        return True


def unpack(archive: Path, target: Path, meter: Meter) -> None:
    target.mkdir()
    try:
        # Tar first: a plain one whose last file is a zip would pass for that zip.
        (_untar if tarfile.is_tarfile(archive) else _unzip)(archive, target, meter)
    except ConfigError:
        raise
    except Exception as error:  # each decompressor has its own, and a link to nothing is a KeyError
        raise ConfigError(f"{archive.name} could not be unpacked: {error}.") from error


def _unzip(path: Path, target: Path, meter: Meter) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        meter(len(members), sum(member.file_size for member in members))
        for member in members:
            member.filename = member.filename.replace("\\", "/")  # as Windows PowerShell writes it
            if _is_from_finder(member.filename):
                continue
            file = Path(archive.extract(member, target))  # which drops `..` and never makes a link
            if (member.external_attr >> 16) & stat.S_IXUSR:
                file.chmod(0o755)


def _untar(path: Path, target: Path, meter: Meter) -> None:
    if not hasattr(tarfile, "data_filter"):
        raise ConfigError(f"Unpacking {path.name} safely takes Python 3.11.4 or later. Unpack it, and give the folder.")
    count = size = 0
    with tarfile.open(path) as archive:
        for count, member in enumerate(archive, 1):
            size += member.size
            meter(count, size)
            if not _is_from_finder(member.name):
                archive.extract(member, target, filter="data")
        while archive.fileobj and (rest := archive.fileobj.read(_CHUNK_BYTES)):  # gzip checks its sum only at the end
            size += len(rest)
            meter(count, size)


def _is_from_finder(name: str) -> bool:
    """macOS packs each file's attributes as `._NAME`, which would be loaded as a command or a policy."""
    return any(step in ("__MACOSX", ".DS_Store") or step.startswith("._") for step in name.split("/"))
