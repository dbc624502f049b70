"""Whether a quote that is once in the present text is still the place that the model meant. Pure."""

import re
from collections import Counter
from itertools import chain, takewhile

from acp_server.base.values import value_type
from acp_server.workspace import matching
from acp_server.workspace.encoding import normalise
from acp_server.workspace.merge import line_changes
from acp_server.workspace.tracing import LineTracer


@value_type
class Quote:
    old: str
    new: str
    allow_multiple: bool = False

    def applied_to(self, text: str) -> str:
        """The text with the replacement made. Raises `FileError`."""
        old, new = matching.without_line_numbers(text, self.old, self.new)
        return normalise(matching.replace(text, old, new, self.allow_multiple))

    def has_drifted(self, seen: str, present: str) -> bool:
        """Whether its match in `present` may be something else than its match in the text that the model saw."""
        if seen == present or not self.old or self.allow_multiple:
            return False
        old, new = matching.without_line_numbers(present, self.old.replace("\r\n", "\n"), self.new)
        then, now = matching.lines_of(seen, old), matching.lines_of(present, old)
        if len(then) != 1 or len(now) != 1:
            return len(then) > len(now) == 1  # one of several is left, and nobody knows which was meant
        if _joins_a_word(old, present) > _joins_a_word(old, seen):
            return True
        seen_lines, present_lines = seen.split("\n"), present.split("\n")
        if sum(bool(line.strip()) for line in old.split("\n")) == 1:
            return not _is_the_same_line(seen_lines, then[0], present_lines, now[0])
        # A quote can run on from one block into the next, and other lines like these may now stand there.
        tracer, shift = LineTracer(seen_lines, present_lines), now[0].start - then[0].start
        return not all(
            _is_named(at, then[0], seen_lines, present_lines) or tracer.find(at, at + 1) == at + shift
            for at in (then[0][min(line, len(then[0]) - 1)] for line in _changed_ends(old, normalise(new)))
        )


def _changed_ends(old: str, new: str) -> set[int]:
    """The first and last line of the quote that change, counted from 0. For an insertion, the line that it follows."""
    changes = line_changes(old.removesuffix("\n").split("\n"), new.removesuffix("\n").split("\n")) or [(0, 0, 0, 0)]
    return {max(min(changes[0][0], changes[0][1] - 1), 0), max(changes[-1][1] - 1, 0)}


def _is_named(at: int, quoted: range, seen: list[str], present: list[str]) -> bool:
    """Whether this line belongs to a unique line of the quote: one above it, or below as `def` is to a decorator."""
    above = takewhile(str.strip, reversed(seen[quoted.start : at]))
    below = takewhile(lambda line: line.strip() and _depth(line) >= _depth(seen[at]), seen[at : quoted.stop])
    return any(seen.count(line) == present.count(line) == 1 for line in chain(above, below))


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _joins_a_word(old: str, text: str) -> int:
    """At how many of its ends, as `x = 1` does in `x = 10`."""
    if (start := text.find(old)) < 0:
        return 0
    edges = (start, start + len(old))
    return sum(bool(re.fullmatch(r"\w\w|\d\.\d?", text[max(edge - 1, 0) : edge + 1])) for edge in edges)


def _is_the_same_line(seen: list[str], then: range, present: list[str], now: range) -> bool:
    """It is still between the nearest unique lines, has moved along with one of them, or has left a gap there."""
    counts, present_counts = Counter(seen), Counter(present)

    def anchor(candidates: range) -> int | None:
        return next(
            (at for at in candidates if counts[seen[at]] == present_counts[seen[at]] == 1 and seen[at].strip()), None
        )

    above, below = anchor(range(then.start - 1, -1, -1)), anchor(range(then.stop, len(seen)))
    top = -1 if above is None else present.index(seen[above])
    bottom = len(present) if below is None else present.index(seen[below])
    return (
        top < now.start <= now.stop <= bottom
        or bottom - top < (len(seen) if below is None else below) - (-1 if above is None else above)
        or (above is not None and seen[above : then.start] == present[top : now.start])
        or (below is not None and seen[then.stop : below + 1] == present[now.stop : bottom + 1])
    )
