"""A run's stdout and stderr. Writing never raises, since events are emitted from inside the turn."""

import contextlib
from collections.abc import Callable
from typing import TextIO

from acp_server.headless.plain import plain


class Streams:
    def __init__(self, out: TextIO, err: TextIO) -> None:
        self._out, self._err = out, err
        self._line_open = False
        self.is_watched = err.isatty()
        self._one_screen = self.is_watched and out.isatty()
        self.fault: OSError | None = None  # why stdout takes no more
        self.on_fault: Callable[[], None] = lambda: None

    def write(self, text: str) -> None:
        if self.fault or not text:
            return
        self._line_open = not text.endswith("\n")
        try:
            self._out.write(text)
            self._out.flush()
        except OSError as error:
            self.fault = error
            self.on_fault()

    def end_line(self) -> None:
        if self._line_open:
            self.write("\n")

    def tell(self, text: str) -> None:
        """A line for a person, on stderr."""
        if self._one_screen:
            self.end_line()
        with contextlib.suppress(OSError):
            print(plain(text), file=self._err, flush=True)
