"""Tells a formatter's work on a write from typing that arrived with it. Pure."""

import re

_LAYOUT = re.compile(r"""[\s'",;()]+""")


def is_formatting(before: str, sent: str, saved: str) -> bool:
    """Whether a save that turned `sent` into `saved` plainly did no more than format it. In doubt, it did more."""
    if sent == saved or _could_be_typed(before, sent, saved):
        return False
    return _LAYOUT.sub("", sent) == _LAYOUT.sub("", saved) or _bare_lines(sent) == _bare_lines(saved)


def _bare_lines(text: str) -> list[str]:
    """The lines to compare, sorted, since formatters sort imports."""
    return sorted(filter(None, (_LAYOUT.sub("", line) for line in text.split("\n"))))


def _could_be_typed(before: str, sent: str, saved: str) -> bool:
    """Whether the difference is one insertion, away from the lines that were written."""
    if saved == f"{sent}\n" and not sent.endswith("\n"):
        return False
    start, end = _changed_part(saved, sent)
    first, last = _changed_part(before, sent)
    line_end = sent.find("\n", max(first, last - 1))
    return start == end and not sent.rfind("\n", 0, first) < start <= (line_end if line_end >= 0 else len(sent))


def _changed_part(other: str, text: str) -> tuple[int, int]:
    """Where in `text` it starts and stops differing from `other`."""
    from rapidfuzz.distance import Postfix, Prefix

    start = Prefix.similarity(other, text)
    return start, len(text) - Postfix.similarity(other[start:], text[start:])
