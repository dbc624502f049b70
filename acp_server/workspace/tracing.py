"""Finds where a line of one text is in a later one, by the lines around it. Pure, and bounded in time.

A run of lines that each text has exactly once pairs its lines. A line is traced only if some run pairs it, and none
pairs it or its partner with a third: among look-alikes, there is no telling.
"""

from collections import defaultdict
from collections.abc import Sequence

MAX_STEPS = 1_000_000  # comparisons of look-alike lines, for one pair of texts

_START, _END = "\n^", "\n$"  # no line holds a line end


class _Text:
    def __init__(self, lines: Sequence[str]) -> None:
        self.lines = [_START, *lines, _END]
        self.places: dict[str, list[int]] = defaultdict(list)
        for at, line in enumerate(self.lines):
            self.places[line].append(at)


class LineTracer:
    """Lines count from 0. The line before the first and the one after the last stand for a text's edges."""

    def __init__(self, old: Sequence[str], new: Sequence[str]) -> None:
        self._old, self._new = _Text(old), _Text(new)
        self._steps = 0

    def find(self, start: int, end: int) -> int | None:
        """Where `old[start:end]`, which is not empty, starts in the new text, if it is there whole."""
        first, last = self._trace(start + 1), self._trace(end)
        if first is None or last is None or self._old.lines[start + 1 : end + 1] != self._new.lines[first : last + 1]:
            return None
        return first - 1

    def is_lost(self, line: int) -> bool:
        """Whether no run pairs this line with any."""
        return not self._partners(self._old, line + 1, self._new) and self._steps <= MAX_STEPS

    def is_untouched(self, start: int, end: int) -> bool:
        """Whether the new text has `old[start:end]`, and all around it up to lines that each text has once."""
        return self._shift(start, end + 1) is not None

    def _shift(self, first: int, last: int) -> int | None:
        """How far these lines have moved, if nothing has changed between the landmarks around them."""
        if self._steps > MAX_STEPS:
            return None
        above, below = self._landmark(first, -1), self._landmark(last, 1)
        shift = self._new.places[self._old.lines[above]][0] - above
        is_intact = self._old.lines[above : below + 1] == self._new.lines[above + shift : below + shift + 1]
        return shift if is_intact else None

    def _trace(self, at: int) -> int | None:
        if (shift := self._shift(at, at)) is not None:
            return at + shift
        old, new = self._old, self._new
        partners = self._partners(old, at, new)
        is_traced = len(partners) == 1 and self._partners(new, partners[0], old) == [at]
        return partners[0] if is_traced and self._steps <= MAX_STEPS else None

    def _landmark(self, at: int, step: int) -> int:
        """The nearest line, going this way, that each text has once."""
        old, new = self._old, self._new
        while not len(old.places[old.lines[at]]) == len(new.places[old.lines[at]]) == 1:
            at += step
            self._steps += 1
        return at

    def _partners(self, one: _Text, at: int, other: _Text) -> list[int]:
        """The places in `other` that share more lines with `at`, above or below, than any look-alike does."""
        found = [
            (*self._shared(one, at, text, place), text is other, place)
            for text in (one, other)
            for place in text.places[one.lines[at]]
            if (text is other or place != at) and self._steps <= MAX_STEPS
        ]
        found.sort(reverse=True)
        partners, furthest = [], -1
        for (up, down, is_other, place), following in zip(found, [*found[1:], ()], strict=False):
            if down > furthest and is_other and following[:2] != (up, down):
                partners.append(place)
            furthest = max(furthest, down)
        return partners

    def _shared(self, one: _Text, at: int, other: _Text, place: int) -> tuple[int, int]:
        """How many lines agree above the two places, and how many below."""
        up = down = 0
        while up < at and one.lines[at - up - 1] == other.lines[place - up - 1]:
            up += 1
        while at + down + 1 < len(one.lines) and one.lines[at + down + 1] == other.lines[place + down + 1]:
            down += 1
        self._steps += 1 + up + down
        return up, down
