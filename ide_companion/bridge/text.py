"""A document's text as LSP counts it. Pure.

pygls's own documents are rebuilt whole at each keystroke, and end lines at form feeds too, which no editor does.
"""

import re
from dataclasses import dataclass

Point = tuple[int, int]  # a line and a column, from 0, in the negotiated encoding's units

MAX_COMPARED_LINES = 20_000  # a longer stretch between the first and the last change is replaced whole

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)")
_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


@dataclass(frozen=True)
class Replacement:
    start: Point
    end: Point
    text: str


def plain(raw: str) -> str:
    """With LF line ends and no BOM."""
    text = raw.removeprefix("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def split(raw: str) -> list[str]:
    """The lines with their ends. The last has none, and may be empty."""
    last = max(raw.rfind("\n"), raw.rfind("\r")) + 1
    return [*_LINE.findall(raw, 0, last), raw[last:]]


class Text:
    def __init__(self, raw: str, encoding: str) -> None:
        self._lines = split(raw)
        self._codec, self._width = _UNITS[encoding]

    def __str__(self) -> str:
        return plain("".join(self._lines))

    def reset(self, raw: str) -> None:
        self._lines = split(raw)

    def replace(self, start: Point, end: Point, new: str) -> Point:
        """Returns where the new text ends, in characters."""
        (first, left), (last, right) = sorted([self.locate(start), self.locate(end)])
        head = self._lines[first][:left] + new
        typed = split(head)
        cursor = first + len(typed) - 1, len(typed[-1])
        if first and self._lines[first - 1].endswith("\r"):  # it may now be the first half of a CRLF
            first -= 1
            head = self._lines[first] + head
        lines = split(head + self._lines[last][right:])
        self._lines[first : last + 1] = lines if last == len(self._lines) - 1 else lines[:-1]
        return cursor

    def between(self, start: Point, end: Point) -> str:
        (first, left), (last, right) = sorted([self.locate(start), self.locate(end)])
        return plain("".join([*self._lines[first:last], self._lines[last][:right]])[left:])

    def locate(self, point: Point) -> Point:
        """In characters. A point past the end of a line, or of the text, is at that end."""
        number, units = point
        if number >= len(self._lines):
            return len(self._lines) - 1, len(self._lines[-1])
        line = self._lines[number].rstrip("\r\n")
        if line.isascii():
            return number, min(units, len(line))
        data = line.encode(self._codec, "replace")  # half a surrogate pair becomes "?", one unit as well
        return number, len(data[: units * self._width].decode(self._codec, "ignore"))

    def replacements(self, wanted: str) -> list[Replacement]:
        """The runs of whole lines to replace so that the text becomes `wanted`. Other lines keep their ends."""
        old, new = split(str(self)), split(wanted)
        found = []
        for start, end, lines in _differences(old, new):
            text, span = "".join(lines), (self._start_of(start), self._start_of(end))
            # Stay before a final line end: Neovim has no position after it, and would add an empty line.
            if end == len(old) - 1 > 0 and not old[-1] and not new[-1]:
                if start:
                    text, span = f"\n{text}"[:-1], (self._end_of(start - 1), self._end_of(end - 1))
                elif text:
                    text, span = text[:-1], (span[0], self._end_of(end - 1))
            found.append(Replacement(*span, text.replace("\n", self._line_end)))
        return found

    def end_last_line(self) -> None:
        if self._lines[-1] or len(self._lines) == 1:
            self._lines[-1:] = [self._lines[-1] + self._line_end, ""]

    @property
    def _line_end(self) -> str:
        first = self._lines[0]
        return first[len(first.rstrip("\r\n")) :] or "\n"

    def _end_of(self, number: int) -> Point:
        return number, self._units(self._lines[number].rstrip("\r\n"))

    def _start_of(self, number: int) -> Point:
        if number == 0 and self._lines[0].startswith("\ufeff"):
            return 0, self._units("\ufeff")
        return (number, 0) if number < len(self._lines) else self._end_of(number - 1)

    def _units(self, text: str) -> int:
        return len(text.encode(self._codec, "replace")) // self._width


def _differences(old: list[str], new: list[str]) -> list[tuple[int, int, list[str]]]:
    from rapidfuzz.distance import Indel, Postfix, Prefix

    numbers: dict[str, int] = {}
    before, after = ([numbers.setdefault(line, len(numbers)) for line in lines] for lines in (old, new))
    head = Prefix.similarity(before, after)
    tail = Postfix.similarity(before[head:], after[head:])
    before, after = before[head : len(old) - tail], after[head : len(new) - tail]
    if max(len(before), len(after)) > MAX_COMPARED_LINES:
        return [(head, head + len(before), new[head : head + len(after)])]
    found, old_at, new_at = [], 0, 0
    for same in Indel.editops(before, after).as_matching_blocks():  # the last block is empty, at both ends
        if (old_at, new_at) != (same.a, same.b):
            found.append((head + old_at, head + same.a, new[head + new_at : head + same.b]))
        old_at, new_at = same.a + same.size, same.b + same.size
    return found
