"""Spots a comment such as "... rest of the code ..." that stands where real lines were. Pure."""

import re

from acp_server.workspace.merge import line_changes

_MIN_LINES_LOST = 2
_MAX_LENGTH = 120
_SUBJECT = r"(?:code|file|class|methods?|functions?|implementation|imports|tests|logic|content)"
_WORDS = re.compile(
    rf"(?:the )?(?:rest of(?: the)?|existing|unchanged|remaining|previous|other) (?:\w+ )?{_SUBJECT}"
    r"(?: (?:here|goes here|omitted|(?:is |are |remains? |stays? )?(?:unchanged|the same|as before)))?",
    re.IGNORECASE,
)
_PUNCTUATION = " \t#/*<>!-;%()[]{}.…"


def find_placeholder(before: str, after: str) -> str | None:
    """A new line that says only that code is left out, at a place where the edit does drop lines."""
    new = after.split("\n") if _has_ellipsis(after) else []
    suspects = {line for line in new if _has_ellipsis(line) and _is_placeholder(line)}
    if not suspects:
        return None
    old = before.split("\n")
    suspects.difference_update(old)
    for old_start, old_end, new_start, new_end in line_changes(old, new):
        if (old_end - old_start) - (new_end - new_start) >= _MIN_LINES_LOST:
            for line in new[new_start:new_end]:
                if line in suspects:
                    return line.strip()
    return None


def _has_ellipsis(text: str) -> bool:
    return "..." in text or "…" in text


def _is_placeholder(line: str) -> bool:
    return len(line) <= _MAX_LENGTH and _WORDS.fullmatch(line.strip(_PUNCTUATION)) is not None
