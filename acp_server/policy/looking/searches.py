"""The files that `grep -r`, `rg` and `diff` would read below a folder."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.config.paths import real_path
from acp_server.policy.looking.scope import LookScope, ObstacleError
from acp_server.policy.shell.looks import Look
from acp_server.workspace.ignoring import IgnoreOptions, Ignores

_RG_IGNORE_FILES = {".ignore", ".rgignore"}  # they can bring back what git ignores
_PLAIN_GLOB = re.compile(r"[\w.*-]+")


@value_type
class _Reach:
    """It may overstate what a search reads, and never understates it."""

    includes: Sequence[str] = ("*",)
    skipped_folders: Sequence[str] = ()
    follows_links: bool = False
    skips_ignored_folders: bool = False
    skips_ignored_files: bool = False

    def takes(self, name: str, is_folder: bool) -> bool:
        if is_folder:
            return not any(fnmatchcase(name, glob) for glob in self.skipped_folders)
        return any(fnmatchcase(name, glob) for glob in self.includes)


def check_search(look: Look, folder: Path, operands: Sequence[Path], scope: LookScope) -> None:
    if look.name == "rg" and look.arguments.has("--files", "--type-list", "--version"):
        return
    tops = dict.fromkeys(real_path(path) for path in operands if os.path.isdir(path))
    secrets = []
    for path in (path for top in tops for path in _files(top, _reach(look), scope)):
        scope.check_not_withheld(path)
        secrets += [path] if scope.holds_secrets(path) else []
    for path in secrets:
        if _may_show(look, path, folder, scope):
            raise scope.secret(path)


def _may_show(look: Look, path: Path, folder: Path, scope: LookScope) -> bool:
    """Most projects have an `.env`, and most searches find nothing in it."""
    arguments = look.arguments
    if look.name == "diff" or arguments.has("-f", "--file") or any(word.is_glob for word in look.scripts):
        return True
    patterns = [part for word in look.scripts for part in ("-e", word.value)]
    options = arguments.options_without(look.program, "-L", "--files-without-match", "-e", "--regexp")
    return scope.try_out([look.name, "-q", *options, *patterns, "--", str(path)], folder).returncode != 1


def _reach(look: Look) -> _Reach:
    arguments = look.arguments
    if look.name == "grep":
        includes = [] if arguments.has("--exclude") else [word.value for word in arguments.values("--include")]
        skipped = [word.value for word in arguments.values("--exclude-dir") if _PLAIN_GLOB.fullmatch(word.value)]
        is_plain = includes and all(map(_PLAIN_GLOB.fullmatch, includes))
        return _Reach(includes if is_plain else ["*"], skipped, follows_links=arguments.has("-R"))
    if look.name != "rg":
        return _Reach(follows_links=True)
    # A glob outranks the ignore files, for all that it matches.
    globs = [word.value for word in arguments.values("-g", "--glob", "--iglob") if not word.value.startswith("!")]
    by_ending = all(re.fullmatch(r"(\*\*/)?\*\.[\w{},]+", glob) for glob in globs)
    ignores = by_ending and not arguments.has("-u", "--no-ignore", "--no-ignore-vcs")
    hidden = arguments.has("-u", "-.", "--hidden") or not by_ending
    return _Reach(["*"], () if hidden else [".git"], False, ignores, ignores and not globs)


def _files(top: Path, reach: _Reach, scope: LookScope) -> Iterator[Path]:
    ignores: Ignores | None = Ignores(top, top, IgnoreOptions(gemini_ignore=False))
    if not (reach.skips_ignored_folders and ignores and ignores.repository):
        ignores = None
    pending, seen = [top], {top}
    while pending:
        entries = _entries(pending.pop())
        if any(entry.name in _RG_IGNORE_FILES for entry in entries):
            ignores = None
        for entry in entries:
            scope.count_file()
            path, is_folder = Path(entry.path), os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()
            if not reach.takes(entry.name, is_folder) or (entry.is_symlink() and not reach.follows_links):
                continue
            may_skip = is_folder or reach.skips_ignored_files
            if ignores and may_skip and ignores.hides(path.relative_to(top).as_posix(), is_folder):
                continue
            if entry.is_symlink():
                scope.check_name(path)
                path = real_path(path)
            if not is_folder:
                yield path
            elif path not in seen:
                seen.add(path)
                pending.append(path)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except (PermissionError, FileNotFoundError):  # nor can the search read it
        return []
    except OSError as error:
        raise ObstacleError(f"{folder} could not be checked: {error.strerror}.") from error
