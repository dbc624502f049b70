"""Follows a file's lines through the agent's changes and the user's, to tell whose each is. Pure.

A line is the agent's only from the change that wrote it until the user touches it. In doubt, it is the user's.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from acp_server.base.values import value_type
from acp_server.workspace.merge import Change, landmarks, line_changes

#: A change's place in the log, and the index of a line in its old text or its new one.
Mark = tuple[int, int]


@value_type
class Hunk:
    """Lines are those of `text.split("\\n")`, counted from 0."""

    old_start: int
    start: int
    removed: Sequence[str]
    added: Sequence[str]
    removed_marks: Sequence[Mark] = ()
    added_marks: Sequence[Mark] = ()
    is_contested: bool = False  # the user has rewritten what replaced the removed lines

    @property
    def old_end(self) -> int:
        return self.old_start + len(self.removed)

    @property
    def end(self) -> int:
        return self.start + len(self.added)


class _Removed(NamedTuple):
    text: str
    mark: Mark
    is_contested: bool = False


class _Line(NamedTuple):
    text: str
    mark: Mark | None = None  # if the agent wrote it
    above: tuple[_Removed, ...] = ()  # what the agent removed just before it


class Attribution:
    def __init__(self, text: str) -> None:
        self.text = text
        self._lines = [*map(_Line, text.split("\n")), _Line("\n")]  # the last holds what was removed at the end

    def agent_wrote(self, text: str, place: int) -> None:
        new, lines = text.split("\n"), self._lines
        for start, end, first, stop in reversed(_changes(self.text.split("\n"), new)):
            removed: list[_Removed] = []
            for at, line in enumerate(lines[start:end], start):
                removed += line.above if line.mark else (*line.above, _Removed(line.text, (place, at)))
            self._splice(start, end, [_Line(new[at], (place, at)) for at in range(first, stop)], removed)
        self.text = text
        for start, end in reversed(list(self._runs())):
            self._cancel_out(start, end)

    def user_wrote(self, text: str) -> None:
        if text == self.text:
            return
        new = text.split("\n")
        if text == self.without_the_agent():
            self._lines = [*map(_Line, new), _Line("\n")]
        else:
            for start, end, first, stop in reversed(_changes(self.text.split("\n"), new)):
                self._type(start, end, new[first:stop])
        self.text = text

    def settle(self, removed: Collection[Mark], added: Collection[Mark]) -> None:
        """These are the user's from now on."""
        self._lines = [
            _Line(text, None if mark in added else mark, tuple(each for each in above if each.mark not in removed))
            for text, mark, above in self._lines
        ]

    def without_the_agent(self) -> str:
        kept: list[str] = []
        for line in self._lines:
            if line.above:
                kept += (each.text for each in line.above)
            if not line.mark:
                kept.append(line.text)
        return "\n".join(kept[:-1])

    def hunks(self) -> list[Hunk]:
        """What leads from `without_the_agent` to `text`."""
        old, new = self.without_the_agent().split("\n"), self.text.split("\n")
        hunks: list[Hunk] = []
        growth = 0
        for start, end in self._runs() if old != new else ():
            removed, added = self._removed(start, end), self._lines[start:end]
            hunk = Hunk(
                start - growth,
                start,
                [each.text for each in removed],
                [line.text for line in added],
                [each.mark for each in removed],
                [line.mark for line in added if line.mark],
                any(each.is_contested for each in removed),
            )
            growth += len(added) - len(removed)
            if hunks and old[hunks[-1].old_start : hunk.old_end] == new[hunks[-1].start : end]:
                hunks.pop()  # one line among its like went, and another came
            else:
                hunks.append(hunk)
        return hunks

    def _runs(self) -> Iterator[tuple[int, int]]:
        """The stretches of the agent's lines. One is empty where it only removed some."""
        start = None
        for at, line in enumerate(self._lines):
            if start is None and (line.mark or line.above):
                start = at
            if start is not None and not line.mark:
                yield start, at
                start = None

    def _removed(self, start: int, end: int) -> list[_Removed]:
        return [each for line in self._lines[start : end + 1] for each in line.above]

    def _splice(self, start: int, end: int, new: Sequence[_Line], removed: Iterable[_Removed]) -> None:
        lines = self._lines
        lines[start:end] = new
        lines[start] = lines[start]._replace(above=(*removed, *lines[start].above))

    def _cancel_out(self, start: int, end: int) -> None:
        """A line that the agent removed and wrote again is no change."""
        removed, added = self._removed(start, end), self._lines[start:end]
        if {each.text for each in removed}.isdisjoint(line.text for line in added):
            return
        self._lines[start : end + 1] = [*(_Line(line.text) for line in added), _Line(self._lines[end].text)]
        for a, b, c, d in line_changes([each.text for each in removed], [line.text for line in added]):
            self._splice(start + c, start + d, [line._replace(above=()) for line in added[c:d]], removed[a:b])

    def _type(self, start: int, end: int, typed: Sequence[str]) -> None:
        lines, gone = self._lines, self._lines[start:end]
        self._splice(start, end, [*map(_Line, typed)], (each for line in gone for each in line.above))
        # Among like lines, a diff may place the change beside the one that was made.
        alike = {*typed, *(line.text for line in gone)}
        first, last = start, start + len(typed)
        while first and (lines[first - 1].mark or lines[first - 1].text in alike):
            first -= 1
        while lines[last].mark or lines[last].text in alike:
            last += 1
        left = Counter(line.text for line in lines[first:last] if line.mark)
        is_all_gone = left <= Counter(line.text for line in gone if not line.mark)
        is_contested, unclaimed = any(line.mark for line in gone), Counter(typed)
        for at, line in enumerate(lines[first : last + 1], first):
            above = [each._replace(is_contested=True) if is_contested else each for each in line.above]
            lines[at] = _Line(line.text, None if is_all_gone else line.mark, _not_put_back(above, unclaimed))


def _not_put_back(removed: Sequence[_Removed], typed: Counter[str]) -> tuple[_Removed, ...]:
    """Uses up `typed`. A blank line or a bracket is put back only with all the rest, since it could be any."""
    is_all_back = Counter(each.text for each in removed) <= typed
    left = []
    for each in removed:
        if typed[each.text] and (is_all_back or any(map(str.isalnum, each.text))):
            typed[each.text] -= 1
        else:
            left.append(each)
    return tuple(left)


def _changes(old: list[str], new: list[str]) -> list[Change]:
    """Lines that each text has once are matched first, so that none is given up for a few blank ones."""
    if not (old[-1] or new[-1]):  # what follows the last line end is no blank line
        old, new = old[:-1], new[:-1]
    changes: list[Change] = []
    start = first = 0
    for end, stop in [*landmarks(old, new), (len(old), len(new))]:
        if start < end or first < stop:
            between = line_changes(old[start:end], new[first:stop])
            changes += [(start + a, start + b, first + c, first + d) for a, b, c, d in between]
        start, first = end + 1, stop + 1
    return changes


def hunks_between(before: str, after: str) -> list[Hunk]:
    old, new = before.split("\n"), after.split("\n")
    return [Hunk(a, c, old[a:b], new[c:d]) for a, b, c, d in _changes(old, new)]


def taken_back(text: str, hunks: Sequence[Hunk]) -> str:
    """The new text without these of its hunks."""
    lines = text.split("\n")
    for hunk in reversed(hunks):
        lines[hunk.start : hunk.end] = hunk.removed
    return "\n".join(lines)


def as_read(hunk: Hunk, old_lines: int, new_lines: int) -> Hunk:
    """The hunk without the empty piece after a text's last line end, given how many pieces each text has."""

    def trimmed(lines: Sequence[str], is_last: bool) -> Sequence[str]:
        return lines[:-1] if is_last and lines and not lines[-1] else lines

    return replace(
        hunk, removed=trimmed(hunk.removed, hunk.old_end == old_lines), added=trimmed(hunk.added, hunk.end == new_lines)
    )
