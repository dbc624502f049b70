"""Unpacking zip and tar archives, within the folder given and within a limit."""

import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

from acp_server.config.files import ConfigError

SUFFIXES = (".zip", ".tar.gz", ".tgz")
#: Is told how many files and bytes there are so far, and raises if that is too much.
Meter = Callable[[int, int], None]


def is_archive(path: Path) -> bool:
    return path.is_file() and (zipfile.is_zipfile(path) or tarfile.is_tarfile(path))


def unpack(archive: Path, target: Path, meter: Meter) -> None:
    target.mkdir()
    try:
        # Tar first: a plain one whose last file is a zip would pass for that zip.
        (_untar if tarfile.is_tarfile(archive) else _unzip)(archive, target, meter)
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError) as error:
        raise ConfigError(f"{archive.name} could not be unpacked: {error}.") from error


def _unzip(path: Path, target: Path, meter: Meter) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        meter(len(members), sum(member.file_size for member in members))
        for member in members:
            file = Path(archive.extract(member, target))  # which drops `..` and never makes a link
            if (member.external_attr >> 16) & stat.S_IXUSR:
                file.chmod(0o755)


def _untar(path: Path, target: Path, meter: Meter) -> None:
    if not hasattr(tarfile, "data_filter"):
        raise ConfigError(f"Unpacking {path.name} safely takes Python 3.11.4 or later. Unpack it, and give the folder.")
    size = 0
    with tarfile.open(path) as archive:
        for count, member in enumerate(archive, 1):
            size += member.size
            meter(count, size)
            archive.extract(member, target, filter="data")
