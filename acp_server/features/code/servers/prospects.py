"""Whether a workspace is likely to have a language server, from a glance at its top folders. Blocks."""

import contextlib
import os
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from acp_server.config.sections.acp_server import LanguageServer
from acp_server.features.code.servers.table import installed_for, server_specs

DEPENDENCY_FOLDERS = frozenset({"node_modules", "site-packages", "dist-packages", "venv", ".venv"})
_MAX_ENTRIES = 2000
_MAX_PER_FOLDER = 100
_MAX_PLACES = 3  # of one file ending, since a package of a larger repository can have its own server


def has_a_server(roots: Sequence[Path], entries: Mapping[str, LanguageServer]) -> bool:
    specs = server_specs(entries)
    tried: dict[str, set[str]] = {ending: set() for spec in specs for ending in spec.languages}
    for root in roots:
        for entry in islice(_shallowest_first(root), _MAX_ENTRIES):
            places, folder = tried.get(os.path.splitext(entry.name)[1].lower()), os.path.dirname(entry.path)
            if places is not None and folder not in places and len(places) < _MAX_PLACES:
                places.add(folder)
                if installed_for(Path(entry.path), root, specs):
                    return True
    return False


def _shallowest_first(root: Path) -> Iterator[os.DirEntry[str]]:
    folders = deque([str(root)])
    while folders:
        with contextlib.suppress(OSError), os.scandir(folders.popleft()) as entries:
            for entry in islice(entries, _MAX_PER_FOLDER):
                if not entry.name.startswith(".") and entry.name not in DEPENDENCY_FOLDERS:
                    yield entry
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
