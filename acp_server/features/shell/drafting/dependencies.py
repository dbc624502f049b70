"""Ignored folders that are too large to copy for every draft: lent to the copy, until a command has to write there."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from acp_server.features.shell.drafting.entries import clone, is_folder, read_entry, status_of, write_entry

_NAMES = ("node_modules", "vendor", "Pods", "bower_components", ".terraform")
#: These hold links and scripts that lead back to the project, so they are made anew and their entries are linked.
_REBUILT = (".bin", "@*", "bin", "Scripts", "[Ll]ib", "lib/python*", "[Ll]ib/site-packages", "lib/*/site-packages")
_CACHES = (".cache", ".vite", ".vite-temp", ".tmp")
_MAX_SCRIPT_BYTES = 100_000
_PRIVILEGE_NOT_HELD = 1314
_CHANGES = r"(i|install|ci|add|rm|remove|uninstall|up|update|upgrade|sync|prune|dedupe|rebuild|link|pip|venv|require)"
_NODE_INSTALLS = rf"\b(npm|pnpm|yarn|bun)\b[^;&|\n]*\s{_CHANGES}(?![\w:-])|\byarn\s*($|[;&|])"
_PYTHON_INSTALLS = rf"\b(pip[\d.]*|uv|poetry|pdm|pipenv)\b[^;&|\n]*\s{_CHANGES}(?![\w:-])|-m\s+venv\b"
_MAY_RUN_VITE = r"\b(npm|npx|pnpm|yarn|bunx?|vite|vitest)\b"
_OTHER_INSTALLS = rf"\b(composer|bundle|pod)\s+{_CHANGES}\b|\bgo mod vendor\b|\bterraform init\b"


def is_dependencies(folder: Path) -> bool:
    return folder.name in _NAMES or _is_environment(folder)


def is_written_by(line: str, folder: Path) -> bool:
    """Whether the line visibly installs into the folder, or removes it."""
    if re.search(rf"\b(rm|mv)\b[^;&|\n]*{re.escape(folder.name)}|\bgit clean\b", line):
        return True
    if folder.name == "node_modules":
        return bool(re.search(_NODE_INSTALLS, line))
    if _is_environment(folder):
        return bool(re.search(_PYTHON_INSTALLS, line))
    return folder.name in _NAMES and bool(re.search(_OTHER_INSTALLS, line))


def caches_in(folder: Path) -> list[str]:
    """Where tools write among the dependencies as they run."""
    return [name for name in _CACHES if is_folder(folder / name)]


def lacks_cache_for(line: str, folder: Path) -> bool:
    """Whether the line may start Vite, which stops unless it can make a folder here that is not there yet."""
    return bool(re.search(_MAY_RUN_VITE, line)) and (folder / "vite").exists() and not is_folder(folder / ".vite-temp")


def stamp_of(real: Path) -> list[int]:
    """Changes when a package is added or removed."""
    return [folder.stat().st_mtime_ns for folder in _rebuilt_folders(real)]


def link_into(real: Path, copy: Path, inward: Callable[[str], str]) -> None:
    """Give the copy what it lacks. What names the project's path, as an editable install does, names the copy's."""
    for folder in _rebuilt_folders(real):
        target = copy / folder.relative_to(real)
        if not status_of(target) and is_folder(target.parent):
            target.mkdir()
        if not is_folder(target) or os.path.realpath(target) != str(target):
            continue
        names = set(os.listdir(folder))
        for name in set(os.listdir(target)) - names:
            if _leads_to(target / name, folder / name):
                (target / name).unlink()
        for name in names - {*os.listdir(target), *_CACHES}:
            if not _is_rebuilt(folder / name, real):
                _link(folder / name, target / name, inward)


def copy_into(real: Path, copy: Path, *, only_linked: bool) -> None:
    """Make the folder the copy's own. If `only_linked`, its links to the real one are replaced, and no more."""
    for name in os.listdir(copy if only_linked else real):
        source, target = real / name, copy / name
        if only_linked and not _leads_to(target, source):
            if is_folder(target) and is_folder(source):
                copy_into(source, target, only_linked=True)
            continue
        target.unlink(missing_ok=True)
        if is_folder(source):
            target.mkdir()
            copy_into(source, target, only_linked=False)
        elif source.is_symlink() or source.is_file():
            clone(source, target)


def _link(source: Path, target: Path, inward: Callable[[str], str]) -> None:
    is_small = source.is_symlink() or (source.is_file() and source.stat().st_size <= _MAX_SCRIPT_BYTES)
    if is_small and (entry := read_entry(source)) and b"\0" not in entry.data:
        data = inward(entry.data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if entry.is_link or data != entry.data:
            write_entry(target, entry._replace(data=data), source)
            return
    try:
        target.symlink_to(source, target_is_directory=source.is_dir())
    except OSError as error:
        if getattr(error, "winerror", None) == _PRIVILEGE_NOT_HELD:
            raise OSError(error.errno, "Windows lets it link to the dependencies only in Developer Mode") from error
        raise


def _rebuilt_folders(real: Path, folder: Path | None = None) -> Iterator[Path]:
    """Parents first."""
    yield (folder := folder or real)
    for name in sorted(os.listdir(folder)):
        if _is_rebuilt(folder / name, real):
            yield from _rebuilt_folders(real, folder / name)


def _is_rebuilt(path: Path, real: Path) -> bool:
    if path.suffix == ".dist-info":
        return (path / "direct_url.json").exists()
    name = path.relative_to(real).as_posix()
    is_named = any(fnmatch.fnmatchcase(name, each) and name.count("/") == each.count("/") for each in _REBUILT)
    return is_named and is_folder(path)


def _leads_to(link: Path, target: Path) -> bool:
    return link.is_symlink() and link.readlink() == target


def _is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists()
