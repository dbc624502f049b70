"""Finds prose that repeats itself while it streams. Pure, and the work per chunk is bounded.

Only an unbroken repetition counts, so a list whose items merely start alike is no loop. Code and tables break one.
"""

import re

RUN = 50
REPEATS = 10
LONGEST_PASSAGE = 1000
_STRIDE = 25  # how often a long chunk is looked at
_HEAD = 16  # enough of a line to tell what kind it is
_FEWEST_LETTERS = 3  # a rule or a row of dots is not prose
_FENCE = re.compile(r"[\s>*-]*(`{3,}(?!.*`)|~{3,})")
_LINES = re.compile(r"[^\n]*\n|[^\n]+")


class ProseWatch:
    def __init__(self) -> None:
        self._tail = ""
        self._head = ""
        self._is_prose: bool | None = None  # of the current line; None until enough of it has come
        self._fence = ""

    def add(self, text: str) -> bool:
        """Whether this text completes a loop."""
        for piece in _LINES.findall(text):
            ends_line = piece.endswith("\n")
            if self._is_prose is None:
                self._head += piece
                if len(self._head) < _HEAD and not ends_line:
                    continue
                piece, self._head = self._head, ""
                self._is_prose = self._starts_prose(piece)
            if not self._is_prose:
                self._tail = ""
            elif self._extend(piece):
                return True
            if ends_line:
                self._is_prose = None
        return False

    def _starts_prose(self, line: str) -> bool:
        fence = _FENCE.match(line[:_HEAD])
        if self._fence:
            if fence and fence[1].startswith(self._fence) and not line[fence.end() : _HEAD].strip():
                self._fence = ""
            return False
        self._fence = fence[1] if fence else ""
        return not (fence or line.startswith(("    ", "\t")) or line.lstrip().startswith("|"))

    def _extend(self, prose: str) -> bool:
        for start in range(0, len(prose), _STRIDE):
            self._tail = self._tail[-LONGEST_PASSAGE * REPEATS :] + prose[start : start + _STRIDE]
            if _ends_in_repetition(self._tail):
                return True
        return False


def _ends_in_repetition(text: str) -> bool:
    if len(text) < RUN * REPEATS:
        return False
    run, last = text[-RUN:], len(text) - RUN
    earliest, found = max(0, last - LONGEST_PASSAGE), last
    for _ in range(REPEATS):  # the run may also occur within the passage
        found = text.rfind(run, earliest, found + RUN - 1)
        if found < 0:
            return False
        period = last - found
        span = max(period, RUN) * (REPEATS - 1) + RUN
        if span <= len(text) and text[-span:-period] == text[period - span :]:
            return len(set(filter(str.isalpha, run))) >= _FEWEST_LETTERS
    return False
