"""Finds the folders that a draft only moves. Each can be applied by one rename, however many files it holds."""

import os
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

import anyio.to_thread

from acp_server.workspace import renaming
from acp_server.workspace.draft.draft import Draft
from acp_server.workspace.draft.rebasing import Drafted, is_exactly
from acp_server.workspace.many_files import read_each
from acp_server.workspace.versions import is_kind


def folder_moves(files: Mapping[Path, Drafted]) -> list[tuple[Path, Path]]:
    """Each folder that goes, with the name that its contents suggest. The outer ones come first."""
    moves: dict[Path, Path] = {}
    for path, file in files.items():
        for old, new in zip((path, *path.parents), _upwards(file.moved_to), strict=False):
            if (gone := files.get(old)) is None or gone.now:
                break
            if is_kind(stat.S_IFDIR, gone.base):
                moves.setdefault(old, new)
    return sorted(moves.items())


async def moved_whole(draft: Draft, files: Mapping[Path, Drafted], source: Path, destination: Path) -> list[Path]:
    """Those of `files` that the rename would apply: no file, unless it would do just what they say.

    So the folder holds nothing else, and no file in it is edited, unsaved or in conflict.
    Raises `FileError` or `OSError`.
    """
    inside = await anyio.to_thread.run_sync(list, _everything_in(source))
    names, holders = {old: destination / old.relative_to(source) for old in inside}, {old.parent for old in inside}
    for old, new in names.items():
        if (left := files.get(old)) is None or left.now or left.conflict:
            return []
        if new not in files and old in holders:  # a command's new folder is implied by what it holds
            continue
        if (heir := files.get(new)) is None or heir.base or heir.conflict or not is_exactly(left.base, heir.now):
            return []
    on_disk = await read_each(draft.beneath.saved, names)
    is_as_saved = all(is_exactly(saved, files[old].base) for old, saved in zip(names, on_disk, strict=True))
    return [path for path in (*names.values(), *names) if path in files] if is_as_saved else []


def _upwards(path: Path | None) -> tuple[Path, ...]:
    return (path, *path.parents) if path else ()


def _everything_in(top: Path) -> Iterator[Path]:
    yield top
    for name in sorted(os.listdir(top)) if renaming.is_folder(top) else ():
        yield from _everything_in(top / name)
