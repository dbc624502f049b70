"""A project's waiting proposals, in our private folder, one file each. Every method blocks, and may raise `OSError`."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from acp_server.base.private_files import PRIVATE_FILE, PRIVATE_FOLDER, write_atomically
from acp_server.config.paths import state_dir
from acp_server.features.memory.proposal import Proposal


class Inbox:
    def __init__(self, root: Path) -> None:
        self.folder = state_dir() / "memory" / hashlib.sha256(os.fsencode(os.path.realpath(root))).hexdigest()[:16]

    def waiting(self) -> dict[str, Proposal]:
        """The proposals by id, less damaged ones."""
        found = {}
        for file in sorted(self.folder.glob("*.json")):
            with contextlib.suppress(FileNotFoundError, ValidationError):
                if (proposal := Proposal.model_validate_json(file.read_bytes())).is_sound:
                    found[file.stem] = proposal
        return found

    def add(self, proposal: Proposal) -> bool:
        """False if it has been proposed before, whatever became of it."""
        file = self.folder / f"{proposal.id}.json"
        if file.exists() or file.with_suffix(".settled").exists():
            return False
        write_atomically(file, proposal.model_dump_json(indent=2).encode(), private=True)
        return True

    def settle(self, proposal_id: str) -> None:
        file = self.folder / f"{proposal_id}.json"
        file.with_suffix(".settled").touch(PRIVATE_FILE)
        file.unlink(missing_ok=True)

    def has_read(self, conversation_id: str, version: int) -> bool:
        try:
            return (self.folder / f"{conversation_id}.read").read_bytes() == b"%d" % version
        except FileNotFoundError:
            return False

    def mark_read(self, conversation_id: str, version: int) -> None:
        write_atomically(self.folder / f"{conversation_id}.read", b"%d" % version, private=True)

    @contextlib.contextmanager
    def turn_to_read(self) -> Iterator[bool]:
        """False, at once, if another session of this project is reading."""
        self.folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        lock = FileLock(self.folder / "lock", mode=PRIVATE_FILE, thread_local=False)
        with contextlib.suppress(Timeout):
            lock.acquire(0)
        try:
            yield lock.is_locked
        finally:
            lock.release()
