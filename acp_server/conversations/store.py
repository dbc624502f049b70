"""The folder of stored conversations. Every method blocks, and a failure is a `StoreError`.

A conversation is `ID.jsonl`. `ID.title` repeats its title, so that a list need not read whole logs, and `ID.lock` is
held by the one process that may write. `ID.html` is what `sessions inspect` last made of it.
"""

import contextlib
import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from acp_server import NAME
from acp_server.base.errors import ExplainedError
from acp_server.base.private_files import PRIVATE_FILE, PRIVATE_FOLDER, open_privately, write_atomically
from acp_server.base.values import value_type
from acp_server.config.paths import state_dir
from acp_server.conversations.checkpoints import Checkpoint, fold_draft
from acp_server.conversations.conversation import Conversation, as_entries, title_in
from acp_server.conversations.entries import Entry, Noted, Prompted, Reminded
from acp_server.conversations.records import (
    VERSION,
    Header,
    Rewrite,
    decode,
    entry_line,
    header_line,
    rewritten,
    times_in,
)
from acp_server.conversations.relocation import in_worktree_of, last_root, relocated, same_folder

if TYPE_CHECKING:
    from filelock import BaseFileLock

_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,127}")
_USUAL_HEADER = 1024
_LONGEST_HEADER = 100_000
_HANDOVER_SECONDS = 1.5  # an editor that restarts its agent can ask before the old process has gone


class StoreError(ExplainedError):
    pass


class NoSuchConversationError(StoreError):
    def __init__(self, conversation_id: str) -> None:
        super().__init__(f"There is no conversation {conversation_id[:100]!r}. `{NAME} sessions list` shows them.")


@value_type
class Listing:
    id: str
    cwd: str
    updated_ns: int
    title: str

    @property
    def when(self) -> str:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(self.updated_ns / 1e9))


class Store:
    def __init__(self, name: str = "conversations", hide: Rewrite = str) -> None:
        """`hide` takes secrets out of what is written."""
        self.folder = state_dir() / name
        self.hide = hide

    def path(self, conversation_id: str, suffix: str = ".jsonl") -> Path:
        return self.folder / f"{_checked(conversation_id)}{suffix}"

    def scratch(self, conversation_id: str) -> Path:
        """Holds the files that the conversation's history refers to."""
        return self.folder.parent / "scratch" / _checked(conversation_id)

    def checkpoints(self, conversation_id: str) -> Path:
        """Holds the files as they were before and after the conversation's commands. The model cannot read it."""
        return self.folder.parent / "checkpoints" / _checked(conversation_id)

    def draft_blobs(self, conversation_id: str) -> Path:
        """Holds the contents that the log names for the conversation's draft."""
        return self.checkpoints(conversation_id) / "draft"

    def draft_folder(self, conversation_id: str) -> Path:
        """Holds what the commands of the conversation's draft need, and can be made again. A fork starts without it."""
        return self.folder.parent / "drafts" / _checked(conversation_id)

    def has(self, conversation_id: str) -> bool:
        return bool(_ID.fullmatch(conversation_id)) and os.path.exists(self.path(conversation_id))

    def listings(
        self, root: Path | None = None, after: tuple[int, str] | None = None, *, with_worktrees: bool = False
    ) -> Iterator[Listing]:
        """The latest first, from `after` a listing's time and id. Logs are opened only as the iterator is drawn on.

        `with_worktrees` lists those of the root's worktrees as the root's own.
        """
        folders: dict[bytes, str | None] = {}  # by header; None for one that is not listed
        for updated, conversation_id in sorted((at for at in self._stamps() if not after or at < after), reverse=True):
            try:
                header = self._first_line(f"{conversation_id}.jsonl")
                if header not in folders:
                    folders[header] = _if_listed(json.loads(header)["cwd"], root, with_worktrees)
            except (OSError, ValueError, LookupError, TypeError):
                continue
            if cwd := folders[header]:
                yield Listing(conversation_id, cwd, updated, self._title(conversation_id))

    def first_with_an_exchange(self, listings: Iterable[Listing]) -> Listing | None:
        """Passes over those that hold only commands that we answered. A title spares reading a long log."""
        for listing in listings:
            if listing.title or any(isinstance(entry, Prompted) and entry.parts for entry in self.read(listing.id)):
                return listing
        return None

    def read(self, conversation_id: str) -> list[Entry]:
        if not self.has(conversation_id):
            raise NoSuchConversationError(conversation_id)
        return read_log(self.path(conversation_id))

    def times(self, conversation_id: str) -> dict[int, float]:
        with _explained(path := self.path(conversation_id)), path.open("rb") as file:
            return times_in(file)

    def read_in(self, conversation_id: str, root: Path) -> tuple[list[Entry], str]:
        """The entries with their paths in `root`, and the folder in which the conversation was last open."""
        entries, first_root = self.read(conversation_id), self.first_root(conversation_id)
        return relocated(entries, first_root, root), last_root(entries, first_root)

    def first_root(self, conversation_id: str) -> str:
        """The folder in which the conversation began."""
        if not self.has(conversation_id):
            raise NoSuchConversationError(conversation_id)
        try:
            return str(json.loads(self._first_line(f"{conversation_id}.jsonl"))["cwd"])
        except (OSError, ValueError, LookupError, TypeError):
            raise StoreError(
                f"The first line of {self.path(conversation_id)} is damaged: it names no folder."
            ) from None

    def worktree_of(self, conversation_id: str, folder: Path) -> Path | None:
        """Where the conversation began, if that is in one of this folder's worktrees."""
        try:
            return in_worktree_of(self.first_root(conversation_id), folder)
        except StoreError:  # opening it will say so
            return None

    def write(self, conversation_id: str, root: Path, entries: Sequence[Entry]) -> None:
        """Store a whole conversation in one step."""
        lines = [header_line(Header(str(root))), *(entry_line(n, entry, self.hide) for n, entry in enumerate(entries))]
        with _explained(self.folder):
            self.make_folder()
            write_atomically(self.path(conversation_id), b"".join(lines), private=True)
            self.write_title(conversation_id, title_in(entries))

    def carry_over(self, entries: Sequence[Entry], source_id: str, target_id: str) -> list[Entry]:
        """Copy the files that these entries refer to, and give entries that refer to the copies."""
        source, target = self.scratch(source_id), self.scratch(target_id)
        if source == target or not source.is_dir():
            return list(entries)
        with _explained(target):
            shutil.copytree(source, target, ignore=_special_files, dirs_exist_ok=True)
        return [rewritten(entry, lambda text: text.replace(str(source), str(target))) for entry in entries]

    def fork(self, conversation_id: str, root: Path) -> str:
        """The id of a new copy. The original may be open, here or in another process."""
        (entries, folder), copy = self.read_in(conversation_id, root), str(uuid.uuid4())
        try:
            if not same_folder(folder, root):  # it may be another project altogether
                entries = _without_checkpoints(entries)
            elif self.checkpoints(conversation_id).is_dir():
                with _explained(self.checkpoints(copy)):
                    shutil.copytree(self.checkpoints(conversation_id), self.checkpoints(copy))
            self.write(copy, root, self.carry_over(entries, conversation_id, copy))
        except StoreError:
            self._delete_files_of(copy)
            raise
        return copy

    def delete(self, conversation_id: str, *, wait: bool = True, with_draft: bool = False) -> None:
        """Refused while the conversation is open or, without `with_draft`, has work in its draft.

        One that does not exist is no error.
        """
        if not self.has(conversation_id):
            return
        if not with_draft:
            self.check_has_no_draft(conversation_id)
        lock = self.lock(conversation_id, wait=wait)
        try:
            with _explained(self.folder):
                self._delete_files_of(conversation_id)
                self.path(conversation_id).unlink(missing_ok=True)
        finally:
            lock.release()
        with contextlib.suppress(OSError):
            self.path(conversation_id, ".lock").unlink()

    def check_has_no_draft(self, conversation_id: str) -> None:
        has_had_one = self.has(conversation_id) and self.draft_blobs(conversation_id).is_dir()
        if has_had_one and fold_draft(self.read(conversation_id), {}):
            raise StoreError(
                f"The conversation {conversation_id} has a draft that was never applied. Open it and send `/apply` or "
                f"`/discard`, or delete both with `{NAME} sessions delete --with-draft {conversation_id}`."
            )

    def lock(self, conversation_id: str, *, wait: bool = True) -> "BaseFileLock":
        """The right to write. The system takes it back when the process ends, however that happens."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.path(conversation_id, ".lock"), mode=PRIVATE_FILE, thread_local=False)
        with _explained(self.folder):
            self.make_folder()
            try:
                lock.acquire(_HANDOVER_SECONDS if wait else 0)
            except Timeout:
                raise StoreError(
                    f"The conversation {conversation_id} is open in another window or process. Close it there, "
                    f"or send `/resume {conversation_id}` in a new thread to go on from a copy."
                ) from None
        return lock

    def make_folder(self) -> None:
        for folder in (self.folder.parent, self.folder):
            folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)

    def write_title(self, conversation_id: str, title: str) -> None:
        with open(self.path(conversation_id, ".title"), "wb", opener=open_privately) as file:
            file.write(self.hide(title).encode(errors="replace"))

    def _delete_files_of(self, conversation_id: str) -> None:
        for folder in (self.scratch, self.checkpoints, self.draft_folder):
            shutil.rmtree(folder(conversation_id), ignore_errors=True)
        for suffix in (".title", ".html"):
            with contextlib.suppress(OSError):
                self.path(conversation_id, suffix).unlink()

    def _title(self, conversation_id: str) -> str:
        try:
            return self._first_line(f"{conversation_id}.title").decode(errors="replace")
        except OSError:
            return ""

    def _first_line(self, name: str) -> bytes:
        """Read it with no file object, which would double a list's system calls."""
        descriptor = os.open(f"{self.folder}{os.sep}{name}", os.O_RDONLY)
        try:
            start = os.read(descriptor, _USUAL_HEADER)
            if len(start) == _USUAL_HEADER and b"\n" not in start:
                start += os.read(descriptor, _LONGEST_HEADER)
        finally:
            os.close(descriptor)
        return start.partition(b"\n")[0]

    def _stamps(self) -> Iterator[tuple[int, str]]:
        with _explained(self.folder), contextlib.suppress(FileNotFoundError), os.scandir(self.folder) as files:
            for file in files:
                stem, _, suffix = file.name.partition(".")
                if suffix == "jsonl" and _ID.fullmatch(stem) and file.is_file():
                    try:
                        yield file.stat().st_mtime_ns, stem
                    except FileNotFoundError:  # deleted meanwhile
                        continue


def read_log(path: Path) -> list[Entry]:
    with _explained(path), path.open("rb") as file:
        try:
            version = json.loads(file.readline(_LONGEST_HEADER))["version"]
        except (ValueError, LookupError, TypeError):
            version = None
        if not isinstance(version, int):
            raise StoreError(f"{path} is not a conversation, or its first line is damaged. It was left as it is.")
        if version > VERSION:
            raise StoreError(f"{path} is in format {version}, from a newer {NAME}. Upgrade to open it.")
        return decode(file)


def _if_listed(cwd: str, root: Path | None, with_worktrees: bool) -> str | None:
    if root and with_worktrees and in_worktree_of(cwd, root):
        return str(root)
    return cwd if os.path.isabs(cwd) and (not root or same_folder(cwd, root)) else None


def without_its_draft(entries: Sequence[Entry]) -> list[Entry]:
    """What to add to a copy of these entries that leaves their draft behind."""
    text = "The draft stays with the conversation that this one was copied from. Its changes are not here."
    return [Noted(text), Reminded(f"<notice>\n{text}\n</notice>")] if fold_draft(entries, {}) else []


def _without_checkpoints(entries: Sequence[Entry]) -> list[Entry]:
    """Places move, so rewinds are applied first."""
    conversation = Conversation(entries=entries)
    kept: list[Entry] = [entry for _, entry in conversation.line() if not isinstance(entry, Checkpoint)]
    kept += as_entries(conversation.custody) + without_its_draft(entries)
    return [*kept, conversation.controls] if conversation.controls else kept


def _checked(conversation_id: str) -> str:
    if not _ID.fullmatch(conversation_id):
        raise StoreError(f"{conversation_id[:100]!r} cannot be an id. Use up to 128 letters, digits, - and _.")
    return conversation_id


def _special_files(folder: str, names: list[str]) -> list[str]:
    paths = (Path(folder, name) for name in names)
    return [path.name for path in paths if path.is_symlink() or not (path.is_file() or path.is_dir())]


@contextlib.contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except shutil.Error as error:
        (_source, _target, cause), *_ = error.args[0]
        raise StoreError(f"{path} could not be filled: {cause}.") from error
    except OSError as error:
        raise StoreError(f"{error.filename or path}: {error.strerror}.") from error
