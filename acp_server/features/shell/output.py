"""One command's output: its start and end in memory and, once that is not all of it, the rest in a file."""

from collections.abc import Callable
from pathlib import Path

import anyio
import anyio.to_thread

from acp_server.base.private_files import open_privately
from acp_server.base.terminal_text import readable

HEAD_BYTES = 8 * 1024
TAIL_BYTES = 24 * 1024
FILE_BYTES = 16 * 1024 * 1024
_IN_MEMORY = HEAD_BYTES + TAIL_BYTES
_LONGEST_SECRET = 5_000


class Output:
    def __init__(self, file: Path, hide: Callable[[str], str] = str, rename: Callable[[str], str] = str) -> None:
        """`hide` takes secrets out of what goes into the file. `rename` gives paths the names that the model knows."""
        self.size = 0
        self._file, self.hide, self._rename = file, hide, rename
        self._saved = 0
        self._save_error = ""
        self._head = b""
        self._recent = b""
        self._watchers: list[Callable[[bytes], None]] = []

    async def add(self, data: bytes) -> None:
        unsaved = data if self._saved else self._recent + data
        self.size += len(data)
        self._head += data[: HEAD_BYTES - len(self._head)]
        self._recent = (self._recent + data)[-_IN_MEMORY:]
        for watcher in self._watchers:
            watcher(data)
        if self.size > _IN_MEMORY and self._saved < FILE_BYTES and not self._save_error:
            await anyio.to_thread.run_sync(self._save, unsaved[: FILE_BYTES - self._saved])

    async def wait_for(self, words: str, start: int) -> None:
        """Wait until the output from this byte on holds the words, in any letter case and any colour."""
        found, tail = anyio.Event(), b""

        def watch(data: bytes) -> None:
            nonlocal tail
            if words.casefold() in self.hide(readable(tail + data)).casefold():  # or waits could spell out a secret
                found.set()
            tail = (tail + data)[-_LONGEST_SECRET:]

        watch(self._head[start:] + b"\n" + self._recent[max(start - self.size + len(self._recent), 0) :])
        self._watchers.append(watch)
        try:
            if not found.is_set():
                await found.wait()
        finally:
            self._watchers.remove(watch)

    def text(self) -> str:
        """All of it, or both ends around a remark that says where the rest is."""
        if self.size <= _IN_MEMORY:
            return self._readable(self._recent).rstrip("\n")
        head = self._head.rpartition(b"\n")[0] or self._head
        tail = _from_a_line_start(self._recent[-TAIL_BYTES:])
        gap = f"[{self.size - len(head) - len(tail):,} of {self.size:,} bytes left out. {self._whereabouts()}]"
        return "\n".join((self._readable(head), gap, self._readable(tail))).rstrip("\n")

    def last_lines(self, count: int) -> str:
        whole = self.size <= _IN_MEMORY
        lines = self._readable(self._recent if whole else _from_a_line_start(self._recent)).rstrip("\n").split("\n")
        shown = lines[-count:]
        if not whole:
            shown.insert(0, f"[Earlier output left out. {self._whereabouts()}]")
        elif len(lines) > count:
            shown.insert(0, f"[{len(lines) - count:,} earlier lines left out.]")
        return "\n".join(shown)

    def _readable(self, data: bytes) -> str:
        return self._rename(readable(data))

    def _whereabouts(self) -> str:
        if self._save_error:
            return f"It could not be saved in {self._file}: {self._save_error}."
        part = "All of it is" if self.size <= FILE_BYTES else f"The first {FILE_BYTES // 2**20} MB are"
        return f"{part} in {self._file}"

    def _save(self, data: bytes) -> None:
        try:
            self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(self._file, "a+b", opener=open_privately) as file:
                start = file.seek(max(file.tell() - _LONGEST_SECRET, 0))  # one may have begun in the last piece
                text = self.hide(self._rename((file.read() + data).decode(errors="surrogateescape")))
                file.truncate(start)
                file.write(text.encode(errors="surrogateescape"))
            self._saved += len(data)
        except OSError as error:
            self._save_error = error.strerror or str(error)


def _from_a_line_start(data: bytes) -> bytes:
    """Drop the cut first line, unless it is a large part of what there is."""
    return data[data.find(b"\n", 0, len(data) // 8) + 1 :]
