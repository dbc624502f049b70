"""A model's Markdown document, made safe to render. Pure."""

import itertools
import re
from collections.abc import Iterator

from acp_server.base.markdown import fenced, inert

_OPENING = re.compile(r"(?P<indent>\s*+)(?P<fence>`{3,}+|~{3,}+)\s*+(?P<language>[\w+-]*+)[^`]*")


def readable(document: str) -> str:
    """Headings, lists and code stay. Links, images and HTML become text."""
    return "\n".join(_lines(iter(document.splitlines())))


def _lines(lines: Iterator[str]) -> Iterator[str]:
    for line in lines:
        if opening := _OPENING.fullmatch(line):
            # Fenced afresh at the margin, so that the editor cannot see the block end anywhere else.
            yield f"\n{fenced(_code(opening, lines), opening['language'])}\n"
        else:
            yield inert(line)


def _code(opening: re.Match[str], lines: Iterator[str]) -> str:
    closing = re.compile(rf"\s*{opening['fence']}+\s*")
    body = itertools.takewhile(lambda line: not closing.fullmatch(line), lines)
    return "\n".join(line.removeprefix(opening["indent"]) for line in body)
