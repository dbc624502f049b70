"""A run's stdout and stderr. Writing never raises, since events are emitted from inside the turn."""

import contextlib
import re
from collections.abc import Callable
from typing import TextIO

from acp_server.base.terminal_text import ESCAPE_SEQUENCE

_LONGEST_SEQUENCE = 4096
_CODES = re.compile(rf"{ESCAPE_SEQUENCE}|\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_UNFINISHED = re.compile(r"(\x1b(\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)|\r)\Z")


def plain(text: str) -> str:
    """Text without the control codes that could redraw, retitle or command a terminal."""
    return _CODES.sub("", text)


class PlainStream:
    """Holds back a sequence that the end of a chunk has cut in two."""

    def __init__(self) -> None:
        self._held = ""

    def feed(self, chunk: str) -> str:
        text = self._held + chunk
        unfinished = _UNFINISHED.search(text, max(0, len(text) - _LONGEST_SEQUENCE))
        cut = unfinished.start() if unfinished else len(text)
        self._held = text[cut:]
        return plain(text[:cut])

    def finish(self) -> str:
        text, self._held = self._held, ""
        return plain(text)


class Streams:
    def __init__(self, out: TextIO, err: TextIO, on_fault: Callable[[], None]) -> None:
        self._out, self._err, self._on_fault = out, err, on_fault
        self._line_open = False
        self.is_watched = err.isatty()
        self._one_screen = self.is_watched and out.isatty()
        self.fault: OSError | None = None  # why stdout takes no more

    def write(self, text: str) -> None:
        if self.fault or not text:
            return
        self._line_open = not text.endswith("\n")
        try:
            self._out.write(text)
            self._out.flush()
        except OSError as error:
            self.fault = error
            self._on_fault()

    def end_line(self) -> None:
        if self._line_open:
            self.write("\n")

    def tell(self, text: str) -> None:
        """A line for a person, on stderr."""
        if self._one_screen:
            self.end_line()
        with contextlib.suppress(OSError):
            print(plain(text), file=self._err, flush=True)
