"""Between the protocol's positions, whose columns count UTF-16 code units, and places in a text. Pure."""

import re
from collections.abc import Sequence
from itertools import accumulate

from acp_server.base.values import value_type
from acp_server.models.wire import Json
from acp_server.workspace.encoding import normalise

_LAST_NAME = re.compile(r"[\w$]+(?=[^\w$]*$)")
_CODEC = ("utf-16-le", "surrogatepass")


@value_type
class Splice:
    start: int
    end: int
    text: str


def last_name(symbol: str) -> str:
    """`total` of `self.total` or `total()`. Empty if there is none."""
    return found[0] if (found := _LAST_NAME.search(symbol)) else ""


def whole_word(text: str) -> re.Pattern[str]:
    before, after = (r"(?<![\w$])" * bool(last_name(text[:1])), r"(?![\w$])" * bool(last_name(text[-1:])))
    return re.compile(before + re.escape(text) + after)


def columns_of(symbol: str, line: str) -> list[int]:
    """Where the line has the symbol's last name. The text around that name picks among several, if the line has it."""
    name = last_name(symbol)
    starts = [found.start() + symbol.rindex(name) for found in whole_word(symbol).finditer(line)]
    starts = starts or [found.start() for found in whole_word(name).finditer(line)]
    return [len(line[:start].encode(*_CODEC)) // 2 for start in starts]


def splices(text: str, edits: Sequence[Json]) -> list[Splice]:
    """The protocol's edits in the order of the text, without repeats. Raises `ValueError` if they do not fit it."""
    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]

    def offset(position: Json) -> int:
        number, column = position["line"], position["character"]
        if min(number, column) < 0 or number > len(lines):
            raise ValueError(position)
        if number == len(lines):
            return len(text)
        return int(starts[number] + len(lines[number].encode(*_CODEC)[: 2 * column].decode(*_CODEC)))

    given = (Splice(offset(it["range"]["start"]), offset(it["range"]["end"]), normalise(it["newText"])) for it in edits)
    found, end = sorted(dict.fromkeys(given), key=lambda splice: (splice.start, splice.end)), 0
    for splice in found:
        if not end <= splice.start <= splice.end:
            raise ValueError(splice)
        end = splice.end
    return found


def spliced(text: str, changes: Sequence[Splice]) -> str:
    parts, end = [], 0
    for splice in changes:
        parts += [text[end : splice.start], splice.text]
        end = splice.end
    return "".join([*parts, text[end:]])
