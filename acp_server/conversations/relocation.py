"""Makes a log's paths lead into the folder that is open, when the project was copied or moved since."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from acp_server.base.file_uris import path_in
from acp_server.config.paths import WORKTREES
from acp_server.conversations.checkpoints import ChangeEnded, FileReverted, Relocated
from acp_server.conversations.entries import Entry, Link


def last_root(entries: Sequence[Entry], first_root: str) -> str:
    return next((entry.root for entry in reversed(entries) if isinstance(entry, Relocated)), first_root)


def same_folder(one: str | Path, other: str | Path) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)


def in_worktree_of(cwd: str, folder: Path) -> Path | None:
    """`cwd` as a path below `folder`, if it is in one of the worktrees that `-w` makes there."""
    real, worktrees = Path(os.path.realpath(cwd)), os.path.realpath(folder / WORKTREES)
    return folder / WORKTREES / real.relative_to(worktrees) if real.parent.is_relative_to(worktrees) else None


def relocated(entries: Sequence[Entry], first_root: str, root: Path) -> list[Entry]:
    """The entries, in their places, as if all had been made in `root`."""
    stays: list[tuple[str, Sequence[Entry]]] = []
    start = 0
    for place, entry in enumerate(entries):
        if isinstance(entry, Relocated):
            stays.append((entry.source, entries[start:place]))
            start = place
    stays.append((last_root(entries, first_root), entries[start:]))

    result: list[Entry] = []
    has_been_here = False
    for folder, stay in stays:
        is_here = same_folder(folder, root)
        has_been_here |= is_here
        if has_been_here and not is_here:
            stay = list(map(_in_doubt, stay))
        result += stay if Path(folder) == root else _with_paths(stay, cache(partial(_rebased, Path(folder), root)))
    return result


def _in_doubt(entry: Entry) -> Entry:
    """What was done in a copy may or may not have come back to the original."""
    match entry:
        case ChangeEnded(landed=True):
            return dataclasses.replace(entry, landed=None)
        case FileReverted():
            return dataclasses.replace(entry, undone=(), by=())
    return entry


def _rebased(old: Path, new: Path, path: Path) -> Path:
    # Where one folder holds the other, a path that is in both is in the open one already.
    if not path.is_relative_to(old) or (path.is_relative_to(new) and os.path.isdir(old)):
        return path
    return new / path.relative_to(old)


def _with_paths(value: Any, rebase: Callable[[Path], Path]) -> Any:
    match value:
        case Path():
            return rebase(value)
        case Link(uri) if uri.startswith("file:"):
            return dataclasses.replace(value, uri=_rebased_uri(uri, rebase))
        case list() | tuple():
            return [_with_paths(item, rebase) for item in value]
        case _ if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return dataclasses.replace(value, **{name: _with_paths(item, rebase) for name, item in vars(value).items()})
    return value


def _rebased_uri(uri: str, rebase: Callable[[Path], Path]) -> str:
    if not (name := path_in(uri)) or (moved := rebase(Path(name))) == Path(name):
        return uri
    return moved.as_uri() + "".join(uri.partition("#")[1:])
