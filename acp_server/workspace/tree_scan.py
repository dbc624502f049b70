"""A walk that is cheap to repeat: it lists a folder again only if the folder has changed. Blocks."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.workspace.ignoring import VERSION_CONTROL

#: Builds read and write these, and people leave them out of the model's sight for their bulk.
BUILD_FOLDERS = frozenset(
    {"node_modules", ".venv", "venv", "vendor", "dist", "build", "out", "target", "obj", "coverage", "htmlcov"}
    | {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox", ".cache", ".gradle", ".yarn"}
    | {".next", ".nuxt", ".svelte-kit", ".turbo", ".terraform", ".dart_tool", ".build", "_build", "Pods"}
)
_SETTLE_NS = 50_000_000  # a folder can change again within one tick of its clock


@value_type
class _Listing:
    changed_ns: int
    taken: list[Path]
    folders: list[str]


class TreeScan:
    def __init__(self, takes: Callable[[os.DirEntry[str]], bool], max_folders: int) -> None:
        """It enters no folder that it takes, no link, and none of `BUILD_FOLDERS`."""
        self._takes, self._max_folders = takes, max_folders
        self._listings: dict[str, _Listing] = {}
        self.is_cut = False

    def found(self, roots: Iterable[Path]) -> list[Path]:
        """The shallowest first."""
        pending, listings = deque(map(str, roots)), dict[str, _Listing]()
        while pending and len(listings) < self._max_folders:
            if (folder := pending.popleft()) not in listings and (listing := self._listing(folder)):
                listings[folder] = listing
                pending += listing.folders
        self._listings, self.is_cut = listings, bool(pending)
        return [path for listing in listings.values() for path in listing.taken]

    def _listing(self, folder: str) -> _Listing | None:
        try:
            changed = os.stat(folder).st_mtime_ns
            if (known := self._listings.get(folder)) and known.changed_ns == changed:
                return known
            listing = _Listing(changed if time.time_ns() - changed > _SETTLE_NS else -1, [], [])
            with os.scandir(folder) as entries:
                for entry in (entry for entry in entries if entry.name not in VERSION_CONTROL):
                    if self._takes(entry):
                        listing.taken.append(Path(entry.path))
                    elif entry.is_dir(follow_symlinks=False) and entry.name not in BUILD_FOLDERS:
                        listing.folders.append(entry.path)
        except OSError:
            return None
        return listing
