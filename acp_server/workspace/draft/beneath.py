"""The user's own files, which lie beneath a draft. The caller of a read holds the file's lock."""

import os
from functools import partial
from pathlib import Path

from acp_server.base.threads import run_by_size
from acp_server.config.paths import real_path
from acp_server.workspace import disk
from acp_server.workspace.draft.rebasing import with_text
from acp_server.workspace.folders import Folders
from acp_server.workspace.reading import FileReader
from acp_server.workspace.versions import Saved, Version

#: Of a draft's or a move's files, besides those known to be unsaved. Each is a round trip, and opens a buffer.
MAX_FILES_ASKED_ABOUT = 64


class UsersFiles:
    def __init__(self, folders: Folders, live: FileReader) -> None:
        self._folders, self._reader = folders, live
        self.known_unsaved = live.known_unsaved

    async def saved(self, path: Path) -> Version | None:
        """What is on the disk, without following a link."""
        if self._folders.entry(path) != path:  # beneath a link, which the draft has made a folder
            return None
        return await version_of(await disk.read_saved(path, self._folders.display(path)))

    async def read(self, path: Path, *, keeps_bytes: bool = False) -> Version | None:
        """The same, with unsaved text. With `keeps_bytes`, an editor's reading of another encoding is not taken."""
        version = await self.saved(path)
        if (version and version.text is None) or self._folders.entry(path) != path:
            return version
        snapshot = await self._reader.load(path, real_path(path))
        if keeps_bytes and not snapshot.unsaved:
            return version
        text = snapshot.text
        return None if text is None else await run_by_size(len(text), partial(with_text, version, text))

    async def in_the_way(self, path: Path) -> Version | None:
        """What is where the draft creates a file. With nothing on disk the editor is not asked, as an apply will."""
        try:
            # Where the file system ignores case, a file that the draft renames so is not in its own way.
            is_there = os.path.lexists(path) and path.name in os.listdir(path.parent)
        except OSError:
            is_there = True
        return await self.read(path) if is_there else None


async def version_of(saved: Saved | None) -> Version | None:
    return await run_by_size(len(saved.data), partial(Version.of, saved)) if saved else None
