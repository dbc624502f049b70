"""Putting text from users, files and models into Markdown so that it stays text. Pure."""

import re
from collections.abc import Callable, Iterable, Sequence

_ACTIVE_OUTSIDE_CODE = re.compile(r"(?P<code>(?<!`)(`+)(?!`)[^\n]*?(?<!`)\2(?!`))|[<`\\]|\](?=[(\[:])")


def code(text: str) -> str:
    """A code span, on one line."""
    text = " ".join(text.splitlines())
    ticks = _longer_run_of_ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"`{text}`"


def fenced(text: str, language: str = "") -> str:
    ticks = _longer_run_of_ticks(text, 3)
    body = text.removesuffix("\n")
    return f"{ticks}{language}\n{body}\n{ticks}"


def inert(text: str) -> str:
    """Prose that can hold code spans, but no link, image or HTML."""
    return _ACTIVE_OUTSIDE_CODE.sub(lambda found: found["code"] or f"\\{found[0]}", text)


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are Markdown."""
    lines = [heads, ["---"] * len(heads), *rows]
    return "\n".join("| " + " | ".join(map(_cell, line)) + " |" for line in lines)


def some_of(names: Sequence[str], most: int = 5, mark: Callable[[str], str] = str) -> str:
    """The first names, each through `mark`, and a count of the rest."""
    return ", ".join(map(mark, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def _cell(text: str) -> str:
    return " ".join(text.splitlines()).replace("|", "\\|")


def _longer_run_of_ticks(text: str, at_least: int) -> str:
    return "`" * max([at_least, *(len(run) + 1 for run in re.findall("`+", text))])
