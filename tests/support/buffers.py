"""An editor's buffers over the real disk. It knows no JSON-RPC, so a simulation can drive it in process."""

import codecs
import difflib
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}


class NotFoundError(Exception):
    """The file is outside the project, or missing."""


class UnreadableError(Exception):
    """A binary file or a folder."""


class PastTheEndError(Exception):
    """A line that the file does not have."""


class FailedAsResultError(Exception):
    """A failed write, which the client reports as a string result."""


class NeverAnsweredError(Exception):
    """A write that changed the disk but not the buffer, and gets no answer."""


@dataclass(frozen=True)
class Format:
    """What loading strips from a file and saving puts back."""

    bom: bytes = b""
    encoding: str = "utf-8"
    newline: str = "\n"

    def encode(self, text):
        return self.bom + text.replace("\n", self.newline).encode(self.encoding, errors="replace")


@dataclass
class Buffer:
    text: str = ""
    saved_text: str = ""
    format: Format = Format()
    last_read: str | None = None

    @property
    def dirty(self):
        return self.text != self.saved_text


class Buffers:
    """Takes absolute paths. `read` and `write` are the agent's; the other methods are the user's."""

    def __init__(self, manner, *roots):
        self.manner = manner
        self.roots = list(roots)
        self.reload_lag = manner.reload_lag
        self.format_on_save = None
        self._open = {}

    def open(self, path):
        """Load the file afresh, dropping unsaved text. A missing file opens empty."""
        buffer = self._open.setdefault(path, Buffer())
        buffer.text, buffer.format = _load(path) if path.exists() else ("", Format())
        buffer.saved_text = buffer.text

    def close(self, path):
        del self._open[path]

    def discard(self, path):
        if path.exists():
            self.open(path)
        else:
            self.close(path)

    def text(self, path):
        return self._buffer(path).text

    def is_open(self, path):
        return path in self._open

    def is_dirty(self, path):
        return path in self._open and self._open[path].dirty

    def type(self, path, text):
        self._buffer(path).text = text

    def save(self, path):
        self._save(path, self._buffer(path))

    def read(self, path, line=None, limit=None):
        path = self._in_project(path)
        if not path.exists() and not self._outlives_the_file(path):
            raise NotFoundError(path)
        if self.manner.reads_the_disk or (self.manner.writes_the_disk and not self.is_open(path)):
            text, file_format = _load(path) if path.exists() else ("", Format())
            return file_format.bom.decode(errors="ignore") + text
        if self.manner.writes_the_disk:
            return self.text(path).removesuffix("\n")
        buffer = self._buffer(path)
        first = max((line or 1) - 1, 0)
        if first > buffer.text.count("\n"):
            raise PastTheEndError(f"{path} has no line {line}")
        buffer.last_read = buffer.text
        return "".join(_lines(buffer.text)[first:][:limit])

    def write(self, path, text):
        path = self._in_project(path)
        if self.manner.writes_the_disk or (self.manner.reads_the_disk and not self.is_open(path)):
            self._write_the_disk(path, text)
            return
        buffer = self._buffer(path)
        text = _normalise(text) + "\n" * self.manner.reads_the_disk
        if self.manner.writes_as_difference and buffer.last_read is not None:
            text = _replay(buffer.last_read, text, onto=buffer.text)
        buffer.text = text
        if self.manner.saves_on_write:
            self._save(path, buffer)

    def _write_the_disk(self, path, text):
        if self.manner.writes_the_disk and not path.parent.exists():
            raise FailedAsResultError(f"cannot open {path}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        if self.is_dirty(path):
            raise NeverAnsweredError(path)
        if self.is_open(path):
            self.open(path)

    def _in_project(self, path):
        # By name only: a symlink that leads outside is followed.
        path = Path(os.path.normpath(path))
        if not any(path.is_relative_to(root) for root in self.roots):
            raise NotFoundError(path)
        return path

    def _outlives_the_file(self, path):
        kept = path in self._open and self.manner.keeps_deleted_files
        return kept or self.is_dirty(path) or self.manner.missing_reads_as_empty

    def _buffer(self, path):
        if path not in self._open or self._reload_is_due(path):
            try:
                self.open(path)
            except UnreadableError:
                self.close(path)
                raise
        return self._open[path]

    def _reload_is_due(self, path):
        if self.is_dirty(path) or not path.exists():
            return False
        return not self.reload_lag or time.time() - path.stat().st_ctime >= self.reload_lag

    def _save(self, path, buffer):
        if self.format_on_save:
            buffer.text = self.format_on_save(buffer.text)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(buffer.format.encode(buffer.text))
        buffer.saved_text = buffer.text


def _load(path):
    if not path.is_file():
        raise UnreadableError(f"{path} is not a file")
    data = path.read_bytes()
    bom = next((bom for bom in BOMS if data.startswith(bom)), b"")
    if not bom and b"\0" in data:
        raise UnreadableError("Binary files are not supported")
    encoding = BOMS.get(bom, "utf-8")
    try:
        text = data[len(bom) :].decode(encoding)
    except UnicodeDecodeError:
        bom, encoding, text = b"", "latin-1", data.decode("latin-1")
    first_line = text[: text.find("\n") + 1]
    return _normalise(text), Format(bom, encoding, "\r\n" if first_line.endswith("\r\n") else "\n")


def _normalise(text):
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _lines(text):
    # str.splitlines also breaks at form feeds and U+2028, which editors do not.
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _replay(old, new, *, onto):
    """Apply the change from `old` to `new` to a text that has moved on. Typing inside a replaced line is lost."""
    if onto == old:
        return new
    old, new, onto = _lines(old), _lines(new), _lines(onto)
    spans = []  # for each line of `old`, the lines of `onto` that it has become
    for tag, old_start, old_end, start, end in _opcodes(old, onto):
        for offset in range(old_end - old_start):
            spans.append((start + offset, start + offset + 1) if tag == "equal" else (start, end))
    spans.append((len(onto), len(onto)))

    result, position = [], 0
    for tag, old_start, old_end, start, end in _opcodes(old, new):
        if tag != "equal":
            cut_from = spans[old_start][0]
            result += onto[position:cut_from] + new[start:end]
            position = max(position, cut_from if tag == "insert" else spans[old_end - 1][1])
    return "".join(result + onto[position:])


def _opcodes(old, new):
    return difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
