"""The program's unsaved text, which stands in for the disk as an editor's does."""

import os
from collections.abc import MutableMapping
from pathlib import Path

import anyio

from acp_server.base.private_files import write_atomically
from acp_server.workspace.ports import EditorError


class Buffers:
    can_read = True
    can_write = True
    may_trim = False

    def __init__(self, root: Path, texts: MutableMapping[str, str]) -> None:
        """`texts` is the program's, and is looked at afresh for each read and write."""
        self._root, self._texts = root, texts

    def paths(self) -> dict[Path, str]:
        """The key for each path."""
        return {Path(os.path.normpath(self._root / key)): key for key in self._texts}

    async def read(self, path: Path) -> str | None:
        key = self._key(path)
        return None if key is None else self._texts[key]

    async def write(self, path: Path, text: str) -> None:
        if (key := self._key(path)) is not None:
            self._texts[key] = text
            return
        try:  # a new file, which the program does not hold
            await anyio.to_thread.run_sync(write_atomically, path, text.encode())
        except OSError as error:
            raise EditorError(error.strerror) from error

    def _key(self, path: Path) -> str | None:
        paths = self.paths()
        if path in paths:
            return paths[path]
        real = os.path.realpath(path)
        return next((key for each, key in paths.items() if os.path.realpath(each) == real), None)
