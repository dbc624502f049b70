"""A draft as its conversation's log has it. The log names each content by its hash, and a file beside it holds that."""

import hashlib
import re
import zlib
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import anyio.to_thread

from acp_server.base.private_files import PRIVATE_FOLDER, write_atomically
from acp_server.config.paths import real_path
from acp_server.conversations.checkpoints import DraftChanged, fold_records
from acp_server.conversations.conversation import Conversation
from acp_server.workspace.authorship import Author
from acp_server.workspace.draft.draft import Draft
from acp_server.workspace.errors import FileError
from acp_server.workspace.ports import DraftCause, DraftLog, DraftRecord, StoredFile
from acp_server.workspace.versions import Saved, Version
from acp_server.workspace.workspace import Workspace

MAX_CACHED_BYTES = 32 * 2**20

_HASH = re.compile(r"[0-9a-f]{64}")


class ConversationDraftLog:
    """The draft's `DraftLog`."""

    def __init__(self, conversation: Conversation, folder: Path) -> None:
        self._conversation, self._folder = conversation, folder
        self._records: dict[Path, DraftRecord] = {}
        self._folded = 0
        self._cache: dict[StoredFile, Version] = {}  # the last used comes last
        self._cached_bytes = 0

    @property
    def records(self) -> Mapping[Path, DraftRecord]:
        start, self._folded = self._folded, len(self._conversation.entries)
        if changes := [each for entry in self._conversation.entries[start:] for each in self._files_in(entry)]:
            self._records = fold_records(changes, dict(self._records))
        return self._records

    def history(self, path: Path) -> Sequence[DraftRecord]:
        return [each for entry in self._conversation.entries for each in self._files_in(entry) if each.path == path]

    def append(self, records: Sequence[DraftRecord], cause: DraftCause) -> None:
        self._conversation.append(DraftChanged(records, cause))

    async def store(self, version: Version | None) -> StoredFile | None:
        if version is None or version.saved is None:
            return None
        try:
            stored = await anyio.to_thread.run_sync(self._write, version.saved)
        except OSError as error:
            raise FileError(f"The draft could not be stored in {self._folder}: {error.strerror}.") from error
        self._remember(stored, version)
        return stored

    async def load(self, stored: StoredFile | None) -> Version | None:
        if stored is None:
            return None
        version = self._cache.get(stored) or await anyio.to_thread.run_sync(partial(self._read, stored))
        self._remember(stored, version)
        return version

    def _files_in(self, entry: object) -> Sequence[DraftRecord]:
        return entry.files if isinstance(entry, DraftChanged) else ()

    def _write(self, saved: Saved) -> StoredFile:
        name = hashlib.sha256(saved.data).hexdigest()
        if not (self._folder / name).exists():
            for folder in (self._folder.parent.parent, self._folder.parent, self._folder):
                folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            write_atomically(self._folder / name, zlib.compress(saved.data, 1), private=True)
        return StoredFile(name, saved.mode)

    def _read(self, stored: StoredFile) -> Version:
        try:
            data = zlib.decompress((self._folder / stored.blob).read_bytes()) if _HASH.fullmatch(stored.blob) else None
        except (OSError, zlib.error):
            data = None
        if data is None or hashlib.sha256(data).hexdigest() != stored.blob:
            raise FileError(f"A file of the draft is missing or damaged in {self._folder}. `/discard` drops it.")
        return Version.of(Saved(data, stored.mode))

    def _remember(self, stored: StoredFile, version: Version) -> None:
        if self._cache.pop(stored, None) is None:
            self._cached_bytes += _size(version)
        self._cache[stored] = version
        while self._cached_bytes > MAX_CACHED_BYTES:
            self._cached_bytes -= _size(self._cache.pop(next(iter(self._cache))))


def open_draft(workspace: Workspace, conversation: Conversation, blobs: Path, folder: Path) -> Draft:
    """The draft in this conversation's log, for the tools of `workspace`. It does no I/O."""
    return draft_in(workspace, ConversationDraftLog(conversation, blobs), folder)


def draft_in(workspace: Workspace, log: DraftLog, folder: Path) -> Draft:
    def on_change(paths: Sequence[Path], cause: DraftCause) -> None:
        workspace.writer.changed_on_disk(())  # so that the files which a model has seen are checked
        for path in paths if cause not in ("typing", "apply") else ():
            workspace.authorship.changed_in_draft(
                real_path(path), Author.COMMAND if cause == "command" else Author.AGENT
            )

    live = workspace.live
    return Draft(live, live.reader, log, folder, on_change)


def _size(version: Version) -> int:
    return len(version.saved.data) if version.saved else 0
