"""Line diffs and the three-way merge. Pure, and bounded in time.

A merge holds every change of both sides, or is a conflict. A diff cannot say which of several like lines was changed,
so the user's side is not diffed: each of our changes goes where its lines can be traced to, even if they have moved.
"""

import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise

from acp_server.base.values import value_type
from acp_server.workspace.tracing import LineTracer

#: `old[old_start:old_end]` became `new[new_start:new_end]`.
Change = tuple[int, int, int, int]

# The longest common subsequence aligns best, but takes a bit of memory for each pair of lines.
_MAX_PAIRS_FOR_LCS = 25_000_000
#: Past this many pairs of a line and a difference, what two long texts don't share at their ends is one change.
_MAX_PAIRS_FOR_EDITS = 2_000_000_000
_LAST_LINE_END = "\n"  # stands for what follows it, which is no blank line


@value_type
class Conflict:
    """Our change has no one place in `theirs.split("\\n")[start:end]`. The range is empty if those lines are gone."""

    start: int
    end: int


def merge(base: str, theirs: str, ours: str) -> str | Conflict:
    """Merge our change into the user's text, `theirs`. Two insertions at one place conflict; neighbours don't."""
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    base_lines, their_lines, our_lines = _lines(base), _lines(theirs), _lines(ours)
    if not base:  # two unrelated texts, though one may seem to only add lines before the other
        return Conflict(0, len(their_lines))
    from_base, from_ours = LineTracer(base_lines, their_lines), cache(lambda: LineTracer(our_lines, their_lines))
    placed = []
    for start, end, first, stop in _stretches(base_lines, our_lines):
        at = _place(from_base, start, end)
        if at is not None and not _is_typed_beside(base_lines, their_lines, (start, end, at), our_lines[first:stop]):
            placed.append((at, at + end - start, first, stop))
        elif not from_ours().is_untouched(first, stop):  # or else both have made this change
            return _conflict(base_lines, their_lines, start, end)
    merged: list[str] = []
    done = 0
    for start, end, first, stop in sorted(placed):
        merged += their_lines[done:start] + our_lines[first:stop]
        done = end
    merged += their_lines[done:]
    conflict = _moved_and_changed(base_lines, their_lines, our_lines, merged)
    return conflict or "\n".join("" if line == _LAST_LINE_END else line for line in merged)


def _lines(text: str) -> list[str]:
    lines = text.split("\n")
    lines[-1] = lines[-1] or _LAST_LINE_END
    return lines


def _stretches(old: list[str], new: list[str]) -> Iterator[Change]:
    """What differs between the lines that each text has once. A change that could be in several places covers all."""
    start = first = 0
    for end, stop in [*landmarks(old, new), (len(old), len(new))]:
        if (was := old[start:end]) != (now := new[first:stop]):
            head = _equal_run(was, now)
            tail = _equal_run(reversed(was[head:]), reversed(now[head:]))
            changed = {*was[head : len(was) - tail], *now[head : len(now) - tail]}
            while head and was[head - 1] in changed:
                head -= 1
            while tail and was[-tail] in changed:
                tail -= 1
            yield start + head, end - tail, first + head, stop - tail
        start, first = end + 1, stop + 1


def _place(tracer: LineTracer, start: int, end: int) -> int | None:
    """Where these lines are now. New lines go between their neighbours, or beside one if the other has gone."""
    if start < end:
        return tracer.find(start, end)
    above, below = tracer.find(start - 1, start), tracer.find(start, start + 1)
    if above is None:
        return below if tracer.is_lost(start - 1) else None
    return above + 1 if below == above + 1 or tracer.is_lost(start) else None


def _is_typed_beside(base: list[str], theirs: list[str], place: tuple[int, int, int], ours: list[str]) -> bool:
    """Whether one of our new lines has appeared next to their place. It may be the same line, and would be doubled."""
    start, end, at = place
    added = set(ours)
    sides = ((start - 1, at - 1), (end, at + end - start))
    return any(theirs[now : now + 1] != base[was : was + 1] and added & {*theirs[now : now + 1]} for was, now in sides)


def _conflict(base: list[str], theirs: list[str], start: int, end: int) -> Conflict:
    """Roughly where the lines would be, for a message."""
    shift = growth = 0
    for old_start, old_end, new_start, new_end in line_changes(base, theirs):
        if old_end <= start and old_start < start:
            shift = new_end - old_end
        elif old_start < end or old_start == start:
            start, end = min(start, old_start), max(end, old_end)
            growth += new_end - new_start - (old_end - old_start)
    return Conflict(start + shift, end + shift + growth)


def landmarks(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """Both places of the lines that each text has once, as far as they have kept their order."""
    old_counts, new_counts, places = Counter(old), Counter(new), {line: at for at, line in enumerate(new)}
    pairs = [(at, places[line]) for at, line in enumerate(old) if old_counts[line] == new_counts[line] == 1]
    if all(one[1] < other[1] for one, other in pairwise(pairs)):
        return pairs
    # A line that seems to have moved alone may be a look-alike of one that went.
    return _in_order(
        [(a, b) for a, b in pairs if old[a - 1 : a] == new[b - 1 : b] or old[a + 1 : a + 2] == new[b + 1 : b + 2]]
    )


def _in_order(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The most of these pairs whose second places ascend."""
    ends: list[int] = []  # for each length, the lowest place at which a run of that length ends
    lengths = []
    for _, place in pairs:
        length = bisect.bisect_left(ends, place)
        ends[length : length + 1] = [place]
        lengths.append(length)
    kept: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(kept) - 1:
            kept.append(pair)
    return kept[::-1]


def _moved_and_changed(base: list[str], theirs: list[str], ours: list[str], merged: Sequence[str]) -> Conflict | None:
    """A line that one side moved and the other deleted would come back. One that both moved or added would double."""
    before, their_counts, our_counts = Counter(base), Counter(theirs), Counter(ours)
    for line, count in Counter(merged).items():
        is_in_doubt = before[line] == 1 or (not before[line] and their_counts[line] == our_counts[line] == 1)
        if is_in_doubt and count > their_counts[line] + our_counts[line] - 1:
            start = theirs.index(line) if their_counts[line] else 0
            return Conflict(start, start + bool(their_counts[line]))
    return None


def line_changes(old: list[str], new: list[str]) -> list[Change]:
    """The runs of lines that differ, in order, with at least one equal line between any two."""
    head = _equal_run(old, new)
    old, new = old[head:], new[head:]
    tail = _equal_run(reversed(old), reversed(new))
    old, new = old[: len(old) - tail], new[: len(new) - tail]

    changes = []
    old_done = new_done = 0
    for old_start, new_start, size in [*_equal_blocks(old, new), (len(old), len(new), 0)]:
        if (old_start, new_start) != (old_done, new_done):
            changes.append((head + old_done, head + old_start, head + new_done, head + new_start))
        old_done, new_done = old_start + size, new_start + size
    return changes


def text_changes(old: str, new: str) -> list[Change]:
    """`line_changes` of two texts, without splitting the start and end that they share."""
    from rapidfuzz.distance import Postfix, Prefix

    start = old.rfind("\n", 0, Prefix.similarity(old, new)) + 1
    skipped = old.count("\n", 0, start)
    old, new = old[start:], new[start:]
    if (end := old.find("\n", len(old) - Postfix.similarity(old, new))) >= 0:
        old, new = old[:end], new[: end - len(old)]
    changes = line_changes(old.split("\n"), new.split("\n"))
    return [(a + skipped, b + skipped, c + skipped, d + skipped) for a, b, c, d in changes]


def _equal_run(old: Iterable[str], new: Iterable[str]) -> int:
    count = 0
    for old_line, new_line in zip(old, new, strict=False):
        if old_line != new_line:
            break
        count += 1
    return count


def _equal_blocks(old: list[str], new: list[str]) -> list[tuple[int, int, int]]:
    if set(old).isdisjoint(new):
        return []
    from rapidfuzz.distance import Indel, Levenshtein

    if len(old) * len(new) <= _MAX_PAIRS_FOR_LCS:
        edits = Indel.editops(old, new)
    else:
        most = _MAX_PAIRS_FOR_EDITS // max(len(old), len(new))
        if Levenshtein.distance(old, new, score_cutoff=most, score_hint=64) > most:
            return []
        edits = Levenshtein.editops(old, new, score_hint=64)  # the hint makes it search near the diagonal first
    blocks = ((block.a, block.b, block.size) for block in edits.as_matching_blocks())
    # rapidfuzz compares lines by their hashes alone.
    return [(a, b, size) for a, b, size in blocks if size and old[a : a + size] == new[b : b + size]]


def first_changed_line(before: str, after: str) -> int:
    """Its number, from 1."""
    from rapidfuzz.distance import Prefix

    return before.count("\n", 0, Prefix.similarity(before, after)) + 1
