"""What a name or a glob that found nothing may have meant. Blocks, and names nothing that is off limits."""

import itertools
import os
from collections import deque
from collections.abc import Iterator
from pathlib import Path

from acp_server.workspace.ignoring import VERSION_CONTROL
from acp_server.workspace.look_alikes import skeleton
from acp_server.workspace.search.files import gemini_ignored
from acp_server.workspace.search.globs import Globs
from acp_server.workspace.search.scope import ignores_for, is_folder
from acp_server.workspace.workspace import Workspace

_MAX_ENTRIES = 20_000  # that are looked at


def look_alike(workspace: Workspace, path: Path) -> Path | None:
    """The path in the workspace that differs from this missing one only in letter case or look-alike characters."""
    if os.path.lexists(path) or not (found := workspace.root_of(path)) or not path.is_relative_to(found):
        return None
    for part in path.relative_to(found).parts:
        if not os.path.lexists(found / part):
            names = (entry.name for entry in _entries(found))
            if not (part := next((name for name in names if _form(name) == _form(part)), "")):
                return None
        found /= part
    return found if workspace.root_of(found) and not gemini_ignored(workspace, found)(found) else None


def _form(name: str) -> str:
    return skeleton(name).casefold().strip()


def links_passed_over(workspace: Workspace, folder: Path, pattern: str) -> Iterator[Path]:
    """The links that match the glob, or behind which it could match. The nearest come first."""
    globs, ignores = Globs(folder, [pattern]), ignores_for(workspace, folder, None)
    parts = pattern.removeprefix(f"{folder.as_posix()}/").removeprefix("./").split("/")
    fixed = list(itertools.takewhile(frozenset("*?[{(").isdisjoint, parts))
    folders, room = deque([folder]), _MAX_ENTRIES
    while folders and room > 0:
        for entry in _entries(folders.popleft()):
            room -= 1
            if entry.name in VERSION_CONTROL or not (entry.is_symlink() or entry.is_dir()):
                continue
            name = Path(entry).relative_to(folder)
            is_on_the_way = all(a.lower() == b.lower() for a, b in zip(name.parts, fixed, strict=False))
            leads_on = is_on_the_way and is_folder(entry) and (globs.depth is None or len(name.parts) < globs.depth)
            if not (leads_on or globs.match(name.as_posix())) or ignores.hides(name.as_posix(), is_folder(entry)):
                continue
            if entry.is_symlink():
                yield Path(entry)
            elif leads_on:
                folders.append(Path(entry))


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(itertools.islice(entries, _MAX_ENTRIES))
    except (OSError, ValueError):
        return []
