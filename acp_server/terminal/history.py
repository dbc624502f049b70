"""What the user has typed in this folder, in a private file, with known secrets hidden."""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from prompt_toolkit.history import History

from acp_server.base.private_files import PRIVATE_FOLDER, open_privately, write_atomically
from acp_server.config.paths import real_path, state_dir

MAX_ENTRIES = 1000

log = logging.getLogger(__name__)


class PrivateHistory(History):
    """A line of JSON for each entry, appended, so that two chats can share the file."""

    def __init__(self, root: Path, hide: Callable[[str], str]) -> None:
        super().__init__()
        self._hide = hide
        self._path = state_dir() / "typed" / f"{hashlib.sha256(os.fsencode(real_path(root))).hexdigest()[:32]}.jsonl"

    def load_history_strings(self) -> Iterable[str]:
        try:
            lines = self._path.read_bytes().splitlines(keepends=True)
            if len(lines) > 2 * MAX_ENTRIES:
                write_atomically(self._path, b"".join(lines[-MAX_ENTRIES:]), private=True)
        except OSError:
            return
        for line in reversed(lines[-MAX_ENTRIES:]):
            try:
                yield str(json.loads(line))
            except ValueError:
                continue  # cut short by a crash

    def store_string(self, string: str) -> None:
        if string.startswith((" ", "/auth ")) and "\n" not in string:  # as in a shell; and people paste keys there
            return
        try:
            state_dir().mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
            self._path.parent.mkdir(PRIVATE_FOLDER, exist_ok=True)
            with open(self._path, "a", encoding="ascii", opener=open_privately) as file:
                file.write(json.dumps(self._hide(string)) + "\n")
        except OSError as error:
            log.warning("The history of prompts was not stored: %s", error)
