"""Finds the files that hold unsaved text, for searches and commands."""

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.config.paths import real_path
from acp_server.workspace import disk
from acp_server.workspace.folders import Folders
from acp_server.workspace.named_files import named_files
from acp_server.workspace.reading import FileReader
from acp_server.workspace.sources import FileSources, Snapshot
from acp_server.workspace.staleness import BufferState

MAX_SUSPECTS = 128  # the files last used in the conversation; those known to be unsaved are checked besides
MAX_WATCHED_FOR_TYPING = 16


@value_type
class Unsaved:
    files: Mapping[Path, Snapshot]
    unread: Sequence[Path] = ()  # the editor failed to give these, so they may be unsaved too
    looked_at: Mapping[Path, Snapshot] = field(default_factory=dict)  # these, and the suspects that were saved

    @property
    def texts(self) -> dict[Path, str]:
        return {path: file.text or "" for path, file in self.files.items()}


class UnsavedFiles:
    def __init__(self, folders: Folders, sources: FileSources, reader: FileReader) -> None:
        self._folders, self._sources, self._reader = folders, sources, reader
        self._suspects: dict[Path, None] = {}  # an ordered set, oldest first

    def through(self, reader: FileReader) -> "UnsavedFiles":
        """One that shares all that this knows, and reads with another reader."""
        other = copy.copy(self)
        other._reader = reader
        return other

    def suspect(self, path: Path) -> None:
        """Have searches and commands look for unsaved text in this file, which came up in the conversation."""
        path = self._folders.under_root(path)
        self._suspects.pop(path, None)
        self._suspects[path] = None
        if len(self._suspects) > MAX_SUSPECTS:
            del self._suspects[next(iter(self._suspects))]

    def suspect_named(self, line: str, cwd: Path) -> None:
        """`suspect` each file that a command line names."""
        if self._sources.has_buffers:
            for path in named_files(line, cwd):
                if real_path(path).is_relative_to(self._folders.real_root) or self._folders.root_of(path):
                    self.suspect(path)

    async def find(self, also: Iterable[Path] = (), only: Callable[[Path], bool] | None = None) -> Unsaved:
        """The files that differ from the disk, among the suspects and `also`. A draft's texts count."""
        if not (self._sources.has_buffers or self._reader.draft()):
            return Unsaved({})
        unread = list[Path]()
        found = await self._reader.snapshots(filter(only, await self._candidates(also)), on_unread=unread.append)
        texts = {path: file for path, file in found.items() if file.text is not None}
        return Unsaved({path: file for path, file in texts.items() if file.unsaved or file.is_drafted}, unread, texts)

    async def being_typed_in(self) -> list[Path]:
        """Files whose buffer has moved on while the disk has not: a companion's dirty ones, or of the last used."""
        if self._sources.companion and self._sources.companion.can_read:
            found = await self._reader.snapshots(filter(self._folders.root_of, await self._sources.companion.dirty()))
        else:
            found = await self._reader.snapshots(
                list(self._suspects)[-MAX_WATCHED_FOR_TYPING:] if self._sources.editor else ()
            )
        return [path for path, file in found.items() if file.state is BufferState.UNSAVED]

    async def buffer_only(self) -> list[Path]:
        """Files that exist in the editor or the draft, but not on disk."""
        if not (self._sources.has_buffers or self._reader.draft()):
            return []
        found = await self._reader.snapshots(path for path in await self._candidates() if disk.stamp(path) is None)
        return [path for path, file in found.items() if file.text is not None]

    def last_open(self) -> list[Path]:
        """The files for which the editor had a buffer at the last look."""
        return self._sources.known

    async def _candidates(self, also: Iterable[Path] = ()) -> list[Path]:
        """Every file that may be unsaved. ACP cannot list them, so its client is asked about each suspect."""
        listed = await self._sources.companion.dirty() if self._sources.companion else []
        suspects = [*self._suspects, *also]
        dirty = {real_path(path) for path in listed}
        if not (self._sources.editor and self._sources.editor.can_read):
            suspects = [path for path in suspects if dirty and real_path(path) in dirty]
        # What the user has open elsewhere is none of this session's business.
        inside = filter(self._folders.root_of, listed)
        return [*self._sources.unsaved, *inside, *suspects, *(draft.paths if (draft := self._reader.draft()) else ())]
