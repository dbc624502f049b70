"""The number and tab that a read puts before each line, and telling a copy of them from a file's own text. Pure."""

import re
from collections.abc import Callable, Sequence

_SHOWN = re.compile(r"^\d+\t", re.MULTILINE)
_COPIED = re.compile(r"^ *(\d{1,9})\t", re.MULTILINE)
#: A model may drop the tab from the end of an empty line.
_QUOTED = re.compile(r" *(\d{1,9})(?:\t|$)")


def numbered(text: str, first: int = 1) -> str:
    lines = text.removesuffix("\n").split("\n") if text else []
    return "\n".join([f"{number}\t{line}" for number, line in enumerate(lines, first)]) + "\n" * text.endswith("\n")


def unnumbered(text: str) -> str:
    """The reverse of `numbered`."""
    return _SHOWN.sub("", text)


def has_numbers(text: str) -> bool:
    """Whether any line begins as those of a read do."""
    return "\t" in text and _COPIED.search(text) is not None


def first_number(lines: Sequence[str]) -> int | None:
    """The number of the first of these lines, if they are numbered in a row. A quote may start after its own number."""
    found = [_QUOTED.match(line) for line in (lines if lines and lines[-1] else lines[:-1])]
    starts = {int(number[1]) - at for at, number in enumerate(found) if number}
    return starts.pop() if len(starts) == 1 and all(found[1:]) and any(map(has_numbers, lines)) else None


def number_remover(quoted: Sequence[str], text: str) -> Callable[[str], str] | None:
    """For lines that are not in `text` as quoted: what takes copied numbers off them, and off their replacements."""
    if first_number(quoted) is None:
        return None
    bare = {int(number[1]): line[number.end() :] for line in quoted if (number := _QUOTED.match(line))}
    is_table = has_numbers(text)
    # There a wrong number of the file's own could pass for a line's, so the rest must be where a line starts.
    if is_table and not all(f"\n{line}" in f"\n{text}" for line in bare.values()):
        return None

    def remove(line: str) -> str:
        if not (number := (_QUOTED if line in quoted else _COPIED).match(line)):
            return line
        rest, replaced = line[number.end() :], bare.get(int(number[1]))
        if not is_table or line in quoted or has_numbers(rest) or (replaced is not None and not has_numbers(replaced)):
            return rest
        return line

    return remove


def copied_line(before: str, after: str) -> str | None:
    """A line of `after` that is one of `before` with its number in front, if most new numbered lines are such."""
    if not has_numbers(after):
        return None
    old = set(before.split("\n"))
    new = [(line, number) for line in after.split("\n") if line not in old and (number := _COPIED.match(line))]
    filled = [(line, rest) for line, number in new if (rest := line[number.end() :]).strip()]
    copies = [line for line, rest in filled if rest in old]
    return copies[0] if copies and 2 * len(copies) >= len(filled) else None
