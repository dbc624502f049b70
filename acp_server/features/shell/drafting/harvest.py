"""What a command changed in the project, within limits, and the version that each change began from."""

import os
import stat
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.features.shell.drafting.entries import Entry, read_entry
from acp_server.workspace.disk import MAX_TEXT_BYTES, DiskFile
from acp_server.workspace.draft.rebasing import NEW_FILE_MODE

MAX_FILES = 10_000
MAX_BYTES = 100_000_000


class TooMuchError(Exception):
    """Says what there was too much of."""


@value_type
class Change:
    path: Path  # real
    before: Entry | None
    after: Entry | None


@dataclass
class Harvest:
    changes: list[Change] = field(default_factory=list)
    too_large: list[Path] = field(default_factory=list)  # left among the output
    overtaken: list[Path] = field(default_factory=list)  # the user changed these too, while the command ran
    repositories: list[Path] = field(default_factory=list)  # inside the project, whose changes are dropped
    refused: str = ""  # why none of the changes is taken
    #: Call once the changes are in the draft. Until then a kill loses nothing, since they are found again.
    settle: list[Callable[[], None]] = field(default_factory=list)
    _bytes: int = 0

    def fits(self, path: Path, *versions: os.stat_result | None) -> bool:
        if any(status and stat.S_ISREG(status.st_mode) and status.st_size > MAX_TEXT_BYTES for status in versions):
            self.too_large.append(path)
            return False
        return True

    def add(self, path: Path, before: Entry | None, after: Entry | None) -> None:
        """Raises `TooMuchError`."""
        if before == after or (before and after and before.is_folder and after.is_folder):
            return
        self.changes.append(Change(path, before, after))
        self._bytes += len(after.data) if after else 0
        if len(self.changes) > MAX_FILES:
            raise TooMuchError(f"more than {MAX_FILES:,} files")
        if self._bytes > MAX_BYTES:
            raise TooMuchError(f"more than {MAX_BYTES // 1_000_000} MB of files")

    def add_overtaken(self, path: Path, after: Entry | None) -> None:
        """For a file whose version that the command saw is gone from the disk.

        Beginning from the new one, or from git's, could undo the user's change. Beginning from nothing is a conflict.
        """
        now = read_entry(path)
        if now == after:
            return
        self.overtaken.append(path)
        self.add(path, Entry(b"", now.mode if now and not now.is_folder else NEW_FILE_MODE), after)

    def begin_from(self, at_start: Mapping[Path, DiskFile]) -> None:
        """Correct the changes to files that the user saved or deleted meanwhile, where their old bytes are known."""
        changes, self.changes = self.changes, []
        for change in changes:
            before, like = change.before, change.before or change.after
            if like and (file := at_start.get(change.path)) and (before is None or change.path in self.overtaken):
                mode = NEW_FILE_MODE if stat.S_IFMT(like.mode) else like.mode
                before = Entry(file.raw.encode(file.codec, "surrogateescape"), mode)
            self.changes += [Change(change.path, before, change.after)] * (before != change.after)
        self.overtaken = [path for path in self.overtaken if path not in at_start]

    def refuse(self, error: TooMuchError) -> None:
        self.changes, self.overtaken, self.refused = [], [], str(error)
