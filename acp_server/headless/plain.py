"""Text without the control codes that could redraw, retitle or command a terminal. Pure."""

import re

from acp_server.base.terminal_text import ESCAPE_SEQUENCE

_LONGEST_SEQUENCE = 4096
_CODES = re.compile(rf"{ESCAPE_SEQUENCE}|\r(?!\n)|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
_UNFINISHED = re.compile(r"(\x1b(\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b\n]*\x1b?|[ -/]*)|\r)\Z")


def plain(text: str) -> str:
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
