"""Keeps an open conversation's file up with its entries.

A write is a plain unbuffered append, so it survives a kill as soon as it returns. Nothing in the file is ever changed.
"""

import contextlib
import io
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from acp_server.base.private_files import open_privately, write_atomically
from acp_server.conversations.checkpoints import Relocated
from acp_server.conversations.compaction import Compaction
from acp_server.conversations.conversation import Conversation
from acp_server.conversations.entries import Entry, Prompted, Rewound, Titled
from acp_server.conversations.old_media import OldMedia
from acp_server.conversations.records import Header, entry_line, header_line
from acp_server.conversations.store import NoSuchConversationError, Store, StoreError

if TYPE_CHECKING:
    from filelock import BaseFileLock


class Journal:
    def __init__(
        self, store: Store, conversation: Conversation, root: Path, lock: "BaseFileLock | None" = None
    ) -> None:
        """With a `lock`, the conversation's entries so far are in its file."""
        self.conversation = conversation
        self._store, self._root, self._lock = store, root, lock
        self._path = store.path(conversation.id)
        self._encoded = len(conversation.entries) if lock else 0
        self._started = lock is not None
        self._file: io.FileIO | None = None
        self._unwritten = bytearray()
        self._failing = False
        self._is_stored = lock is not None
        self._warn: Callable[[str], None] = lambda text: None
        self._old_media = OldMedia(store.folder)
        self._move_old_media()

    @classmethod
    def new(cls, store: Store, root: Path, conversation_id: str | None = None) -> "Journal":
        """There is no file until the first prompt."""
        conversation = Conversation(conversation_id)
        if store.path(conversation.id).exists():
            raise StoreError(f"There is already a conversation {conversation.id}. Resume it, or choose another id.")
        return cls(store, conversation, root)

    @classmethod
    def resume(cls, store: Store, root: Path, conversation_id: str) -> "Journal":
        """Blocks."""
        if not store.has(conversation_id):
            raise NoSuchConversationError(conversation_id)
        lock = store.lock(conversation_id)
        try:
            entries, folder = store.read_in(conversation_id, root)
            journal = cls(store, Conversation(conversation_id, entries), root, lock)
            if Path(folder) != root:
                journal.conversation.append(Relocated(folder, str(root)))
            return journal
        except BaseException:
            lock.release()
            raise

    def follow(self, warn: Callable[[str], None]) -> None:
        """Write each new entry. Any that were added before this call go with the first of them."""
        self._warn = warn
        self.conversation.listeners.insert(0, self._on_entry)

    def sync(self) -> None:
        """Make what is written survive a power cut too. Blocks."""
        if self._file:
            with contextlib.suppress(OSError):  # not every file system can
                os.fsync(self._file.fileno())

    def close(self) -> None:
        with contextlib.suppress(ValueError):
            self.conversation.listeners.remove(self._on_entry)
        if self._failing or self._has_lost_its_file():
            self._catch_up()
        if self._file:
            self._file.close()
        if self._lock:
            self._lock.release()

    def _on_entry(self, entry: Entry) -> None:
        self._started |= isinstance(entry, Prompted)
        if self._started:
            self._catch_up()
        if isinstance(entry, Compaction | Rewound):
            self._move_old_media()

    def _move_old_media(self) -> None:
        in_use = {id(blob["data"]) for message in self.conversation.history.messages for blob in message.media()}
        self._old_media.move_out(self.conversation.entries, in_use)

    def _catch_up(self) -> None:
        """What cannot be written now is kept, and tried again with the next entry."""
        fresh = self.conversation.entries[self._encoded :]
        for entry in fresh:
            self._unwritten += entry_line(self._encoded, entry, self._store.hide, at=time.time_ns() // 10**6)
            self._encoded += 1
        try:
            if self._has_lost_its_file():
                self._start_over()
            file = self._file = self._file or self._open()
            while self._unwritten:
                del self._unwritten[: file.write(self._unwritten)]
            if self.conversation.title and (self._failing or any(isinstance(entry, Titled) for entry in fresh)):
                self._store.write_title(self.conversation.id, self.conversation.title)
        except (OSError, StoreError) as error:
            if not self._failing:
                cause = f"{self._store.folder}: {error.strerror}." if isinstance(error, OSError) else error
                self._warn(f"This conversation is not being saved. {cause} Mend that, and saving will catch up.")
            self._failing = True
        else:
            if self._failing:
                self._warn("This conversation is being saved again, and nothing was lost.")
            self._failing = False

    def _has_lost_its_file(self) -> bool:
        """Writes to a file that was deleted or moved away succeed, and nobody would find them."""
        try:
            status = os.stat(self._path)
        except OSError:
            return self._is_stored
        return self._file is not None and not os.path.samestat(status, os.fstat(self._file.fileno()))

    def _start_over(self) -> None:
        """Store the whole conversation where it belongs, unless another text has been put there."""
        conversation_id, path = self.conversation.id, self._path
        if self._lock:
            self._lock.release()  # its file may have gone too
        self._lock = self._store.lock(conversation_id, wait=False)
        if not path.exists():
            self._store.write(conversation_id, self._root, self.conversation.entries)
            self._unwritten.clear()
            self._warn(
                f"{path} was deleted or moved, so this conversation was saved there again. "
                "If its checkpoints went too, `/rewind` cannot undo earlier commands."
            )
        elif self._file and path.stat().st_size != os.fstat(self._file.fileno()).st_size:
            raise StoreError(f"{path} was replaced by another version. Move that one away.")
        if self._file:
            self._file.close()
            self._file = None

    def _open(self) -> io.FileIO:
        conversation_id, path = self.conversation.id, self._path
        if not self._lock:
            lock = self._store.lock(conversation_id, wait=False)
            if path.exists():
                lock.release()
                raise StoreError(f"Another process has taken the id {conversation_id}.")
            self._lock = lock
        if not path.exists():
            write_atomically(path, header_line(Header(str(self._root))), private=True, durable=False)  # see `sync`
        self._is_stored = True
        file = io.FileIO(path, "a+", opener=open_privately)
        file.seek(-1, os.SEEK_END)
        if file.read(1) != b"\n":  # a torn record is left on a line of its own
            self._unwritten[:0] = b"\n"
        return file


def rename(store: Store, conversation_id: str, title: str) -> None:
    """Give the user's title to a conversation that is not open. Blocks, and raises `StoreError`."""
    root, faults = Path(store.first_root(conversation_id)), list[str]()
    lock = store.lock(conversation_id)
    with contextlib.ExitStack() as closing:
        closing.callback(lock.release)
        conversation = Conversation(conversation_id, store.read(conversation_id))
        journal = closing.enter_context(contextlib.closing(Journal(store, conversation, root, lock)))
        journal.follow(faults.append)
        conversation.append(Titled(title, is_chosen=True))
    if faults:
        raise StoreError(faults[0])
