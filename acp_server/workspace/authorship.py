"""The texts that each file has been found to hold, in order, and who made each. It is not stored."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from acp_server.workspace import disk
from acp_server.workspace.disk import Stamp
from acp_server.workspace.sources import MAX_HISTORIES, Snapshot
from acp_server.workspace.staleness import BufferState

MAX_VERSIONS = 32  # of one file
MAX_VERSION_CHARACTERS = 8_000_000  # of one file, though its last three versions are always kept
_BEHIND = (BufferState.STALE, BufferState.MERGED)
_APART = (BufferState.CONFLICT, BufferState.OVERRULED)


class Author(Enum):
    USER = auto()  # or a program that the user ran
    AGENT = auto()  # an edit by any of the session's agents, or by a rewind
    COMMAND = auto()  # or a hook, or an MCP tool
    FORMATTER = auto()
    UNKNOWN = auto()


@dataclass(eq=False)
class Version:
    text: str | None  # None: there is no such file
    author: Author
    was_saved: bool = False  # when first found, so that a formatter may have had a part in it
    is_pinned: bool = False  # a model's knowledge may be measured from it


@dataclass
class _File:
    versions: list[Version] = field(default_factory=list)
    stamp: Stamp | None = None
    state: BufferState = BufferState.CLEAN
    saved_by: Author = Author.UNKNOWN  # the version on disk
    is_seen: bool = False
    left_by_a_program: Sequence[Stamp | None] = ()  # since the last look
    drafted_by: Author | None = None  # who has changed it in the draft since the last look
    sent: str | None = None  # by a write whose outcome has not been seen


class Authorship:
    """Paths have no symbolic links in them."""

    def __init__(self) -> None:
        self._files: dict[Path, _File] = {}
        # Without its stamp a forgotten file would pass for changed, and to read it again would push out the next.
        self._forgotten: dict[Path, Stamp | None] = {}
        self._programs = self.programs_run = 0
        self._jobs: list[Callable[[], bool]] = []
        self._jobs_until = 0.0

    def versions(self, path: Path) -> Sequence[Version]:
        return file.versions if (file := self._files.get(path)) else ()

    def stamp(self, path: Path) -> Stamp | None:
        """The file on disk at the last look."""
        return file.stamp if (file := self._files.get(path)) else self._forgotten.get(path)

    def is_unsaved(self, path: Path) -> bool:
        file = self._files.get(path)
        return bool(file and file.state not in (BufferState.CLEAN, BufferState.MISSING))

    def is_in_doubt(self, path: Path) -> bool:
        """Whether a write was cut short, and the file has not been looked at since."""
        return (file := self._files.get(path)) is not None and file.sent is not None

    def changed_on_disk(self) -> dict[Path, Stamp | None]:
        """The files that a model has seen and that have changed since the last look, as they are now."""
        stamps = {path: disk.stamp(path) for path, file in self._files.items() if file.is_seen}
        return {path: stamp for path, stamp in stamps.items() if stamp != self._files[path].stamp}

    def pin(self, path: Path, text: str) -> None:
        if version := next((each for each in reversed(self.versions(path)) if each.text == text), None):
            version.is_pinned = self._files[path].is_seen = True

    def moved(self, source: Path, destination: Path) -> None:
        """The destination has the source's past. What the move itself made of the text is ours."""
        if (old := self._files.pop(source, None)) and (new := self._files.setdefault(destination, _File())):
            arrived, new.versions = new.versions[-1:], [each for each in old.versions if each.text is not None]
            new.is_seen = True
            if new.stamp != disk.stamp(destination):  # it has not been read under its new name
                arrived = []
            for version in arrived:
                if version.text is not None:
                    self._add(new, version.text, Author.AGENT)

    @contextmanager
    def program(self) -> Iterator[None]:
        """What changes on disk inside this block is the work of a program that we run."""
        self._programs += 1
        try:
            yield
        finally:
            self._programs -= 1
            self.programs_run += 1
            for path, stamp in self.changed_on_disk().items():
                self._files[path].left_by_a_program = [stamp]

    def job(self, is_running: Callable[[], bool]) -> None:
        """While a background job runs, a change on disk may be the job's or the user's."""
        self._jobs.append(is_running)

    def writing(self, path: Path, text: str | None) -> None:
        """Until `wrote`, nobody knows whether this text has reached the file. None says that it has not."""
        self._files.setdefault(path, _File()).sent = text

    def removed(self, path: Path) -> None:
        if file := self._files.get(path):
            self._add(file, None, Author.AGENT)

    def wrote(self, path: Path, before: Snapshot, text: str, now: Snapshot) -> None:
        """`now` was read back. What the editor's save made of our text is its formatter's, and the rest is typing."""
        file = self._files.setdefault(path, _File())
        self._add(file, text, Author.AGENT)
        is_saved = now.saved and (not before.saved or now.saved.stamp != before.saved.stamp)
        is_typed_in = now.state in (BufferState.UNSAVED, BufferState.OVERRULED)
        if now.saved and is_saved and (is_typed_in or not now.unsaved):
            self._add(file, now.saved.text if now.unsaved else now.text, Author.FORMATTER)
        if now.text is not None and now.text.rstrip("\n") == (file.versions[-1].text or "").rstrip("\n"):
            self._add(file, now.text, Author.FORMATTER)
        self._add(file, now.text, Author.USER if is_typed_in else Author.UNKNOWN)
        file.versions[-1].is_pinned = file.is_seen = True
        file.stamp, file.state, file.sent = now.saved.stamp if now.saved else None, now.state, None

    def drafted(self, path: Path, text: str) -> None:
        """An edit has put this text in the draft, where no editor formats it."""
        file = self._files.setdefault(path, _File())
        self._add(file, text, Author.AGENT)
        file.versions[-1].is_pinned = file.is_seen = True
        file.state, file.drafted_by = BufferState.DRAFTED, None

    def changed_in_draft(self, path: Path, author: Author) -> None:
        """The disk shows nothing of that, so have the file looked at again."""
        self._forgotten.pop(path, None)
        if file := self._files.get(path):
            file.drafted_by, file.stamp = author, Stamp(0, 0, 0, -1)

    def found(self, path: Path, now: Snapshot) -> None:
        file = self._files.pop(path) if path in self._files else _File()
        self._files[path] = file  # the oldest comes first
        stamp = now.saved.stamp if now.saved else None
        if stamp != file.stamp and file.versions:
            file.saved_by = self._saver(file, now, stamp)
        if not file.versions or file.versions[-1].text != now.text:
            author = self._author(file, now, stamp)
            if author is Author.COMMAND and now.state is BufferState.MERGED:
                self._add(file, now.on_screen, Author.USER)
            self._add(file, now.text, author, was_saved=stamp != file.stamp)
        file.stamp, file.state, file.sent, file.left_by_a_program = stamp, now.state, None, ()
        file.drafted_by = None
        if len(self._files) > MAX_HISTORIES:
            self._forget(next(iter(self._files)))

    def _forget(self, path: Path) -> None:
        is_settled = not (self.is_unsaved(path) or self.is_in_doubt(path))
        stamp = self._files.pop(path).stamp
        self._forgotten[path] = stamp if is_settled else None

    def _author(self, file: _File, now: Snapshot, stamp: Stamp | None) -> Author:
        if file.versions and (file.drafted_by or now.is_drafted):
            return file.drafted_by or Author.USER
        if file.sent is not None or not file.versions:
            return Author.AGENT if now.text is not None and now.text == file.sent else Author.UNKNOWN
        if file.state in _BEHIND and now.unsaved and (now.state not in _BEHIND or stamp != file.stamp):
            return Author.UNKNOWN  # typing, in a buffer that lacks a command's change
        if now.state in _APART:
            return Author.USER
        if file.state in _APART and not now.unsaved:
            return file.saved_by  # the buffer was saved, or has loaded the disk at last
        if stamp == file.stamp:
            return Author.USER
        if file.state is BufferState.UNSAVED and now.state is BufferState.CLEAN and not file.left_by_a_program:
            return Author.USER  # a save, even during a command: no editor reloads a buffer that holds typing
        is_typed_over = now.state is BufferState.UNSAVED and file.saved_by is Author.COMMAND
        return Author.UNKNOWN if is_typed_over else file.saved_by

    def _saver(self, file: _File, now: Snapshot, stamp: Stamp | None) -> Author:
        if now.changed_by_us or self._programs or stamp in file.left_by_a_program:
            return Author.COMMAND
        if file.left_by_a_program:  # and someone has changed it again
            return Author.UNKNOWN
        if self._jobs:
            self._jobs, self._jobs_until = [job for job in self._jobs if job()], time.time()
        return Author.UNKNOWN if self._jobs or (stamp and stamp.changed_at <= self._jobs_until) else Author.USER

    def _add(self, file: _File, text: str | None, author: Author, *, was_saved: bool = False) -> None:
        versions = file.versions
        if versions and versions[-1].text == text:
            return
        last = versions[-1] if versions else None
        if last and last.author is author is Author.USER and not (last.is_pinned or last.was_saved or was_saved):
            versions.pop()  # the same typing goes on
        versions.append(Version(text, author, was_saved))
        del versions[: -max(min(MAX_VERSION_CHARACTERS // len(text or " "), MAX_VERSIONS), 3)]
