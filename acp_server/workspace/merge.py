"""Line diffs and the three-way merge. Pure, and bounded in time.

A merge holds every change of both sides, or is a conflict. A diff alone cannot say which of several like lines was
changed, so the texts are first cut at the lines that each of them has exactly once.
"""

import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from acp_server.values import value_type

#: `old[old_start:old_end]` became `new[new_start:new_end]`.
Change = tuple[int, int, int, int]

# The longest common subsequence aligns best, but takes a bit of memory for each pair of lines.
_MAX_PAIRS_FOR_LCS = 25_000_000
#: Past this many pairs of a line and a difference, what two long texts don't share at their ends is one change.
_MAX_PAIRS_FOR_EDITS = 2_000_000_000
_MAX_DEPTH = 8  # of cuts within cuts


@value_type
class Conflict:
    """Both sides changed `theirs.split("\\n")[start:end]`. The range is empty where the user deleted the lines."""

    start: int
    end: int


class _Hunk(NamedTuple):
    start: int  # in the base
    end: int
    is_ours: bool
    lines: list[str]


def merge(base: str, theirs: str, ours: str) -> str | Conflict:
    """`theirs` is the user's text. Changes to neighbouring lines merge; two insertions at one place do not."""
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    texts = base.split("\n"), theirs.split("\n"), ours.split("\n")
    if not base:  # two unrelated texts, though one may seem to only add lines before the other
        return Conflict(0, len(texts[1]))
    merged = _merge_between_anchors(*texts, depth=0)
    if isinstance(merged, Conflict):
        return merged
    return _moved_and_changed(*texts, merged) or "\n".join(merged)


def _merge_between_anchors(base: list[str], theirs: list[str], ours: list[str], depth: int) -> list[str] | Conflict:
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    counts = [Counter(lines) for lines in (base, theirs, ours)]
    unique = [line for line in base if counts[0][line] == counts[1][line] == counts[2][line] == 1]
    if not unique or depth == _MAX_DEPTH:
        return _merge_by_diff(base, theirs, ours, counts)
    places = [{line: at for at, line in enumerate(lines)} for lines in (base, theirs, ours)]
    merged: list[str] = []
    base_at = their_at = our_at = 0
    for anchor in [*_in_order(_in_order(unique, places[1]), places[2]), None]:
        b, t, o = (len(base), len(theirs), len(ours)) if anchor is None else (place[anchor] for place in places)
        if (b, t, o) != (base_at, their_at, our_at):
            part = _merge_between_anchors(base[base_at:b], theirs[their_at:t], ours[our_at:o], depth + 1)
            if isinstance(part, Conflict):
                return Conflict(their_at + part.start, their_at + part.end)
            merged += part
        merged += base[b : b + 1]
        base_at, their_at, our_at = b + 1, t + 1, o + 1
    return merged


def _in_order(lines: list[str], place: dict[str, int]) -> list[str]:
    """The most of these lines whose places ascend."""
    ends: list[int] = []  # for each length, the lowest place at which a run of that length ends
    lengths = []
    for line in lines:
        length = bisect.bisect_left(ends, place[line])
        ends[length : length + 1] = [place[line]]
        lengths.append(length)
    kept: list[str] = []
    for line, length in zip(reversed(lines), reversed(lengths), strict=True):
        if length == len(ends) - len(kept) - 1:
            kept.append(line)
    return kept[::-1]


def _moved_and_changed(base: list[str], theirs: list[str], ours: list[str], merged: Sequence[str]) -> Conflict | None:
    """A line that one side moved, and the other deleted or moved elsewhere, would come back or be doubled."""
    before, their_counts, our_counts = Counter(base), Counter(theirs), Counter(ours)
    for line, count in Counter(merged).items():
        if before[line] == 1 and count > their_counts[line] + our_counts[line] - 1:
            start = theirs.index(line) if their_counts[line] else 0
            return Conflict(start, start + bool(their_counts[line]))
    return None


def _merge_by_diff(
    base_lines: list[str], their_lines: list[str], our_lines: list[str], counts: Sequence[Counter[str]]
) -> list[str] | Conflict:
    """Among look-alike lines, only if each change of one side names its place by a line that has none."""
    theirs, ours = _hunks(base_lines, their_lines, is_ours=False), _hunks(base_lines, our_lines, is_ours=True)

    def are_placed(hunks: list[_Hunk], other: Counter[str]) -> bool:
        olds = (base_lines[hunk.start : hunk.end] for hunk in hunks)
        return all(any(counts[0][line] == other[line] == 1 and line.strip() for line in old) for old in olds)

    has_look_alikes = any(count[line] > 1 for line in counts[0] for count in counts)
    if has_look_alikes and not (are_placed(ours, counts[1]) or are_placed(theirs, counts[2])):
        return Conflict(0, len(their_lines))
    merged: list[str] = []
    done = their_shift = 0
    for start, end, group in _overlapping(sorted(theirs + ours)):
        theirs_here = [hunk for hunk in group if not hunk.is_ours]
        ours_here = [hunk for hunk in group if hunk.is_ours]
        their_version = _patched(base_lines, start, end, theirs_here)
        our_version = _patched(base_lines, start, end, ours_here)
        if theirs_here and ours_here and their_version != our_version:
            return Conflict(start + their_shift, start + their_shift + len(their_version))
        merged += base_lines[done:start]
        merged += their_version if theirs_here else our_version
        their_shift += len(their_version) - (end - start)
        done = end
    return merged + base_lines[done:]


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


def _hunks(base: list[str], side: list[str], *, is_ours: bool) -> list[_Hunk]:
    return [_Hunk(start, end, is_ours, side[first:stop]) for start, end, first, stop in line_changes(base, side)]


def _overlapping(hunks: list[_Hunk]) -> Iterator[tuple[int, int, list[_Hunk]]]:
    """Sorted hunks, grouped with the range of the base that each group covers."""
    group: list[_Hunk] = []
    end = 0
    for hunk in hunks:
        if group and not (hunk.start < end or group[0].start == hunk.end):
            yield group[0].start, end, group
            group = []
        group.append(hunk)
        end = max(end, hunk.end)
    if group:
        yield group[0].start, end, group


def _patched(base: list[str], start: int, end: int, hunks: list[_Hunk]) -> list[str]:
    lines: list[str] = []
    for hunk in hunks:
        lines += base[start : hunk.start] + hunk.lines
        start = hunk.end
    return lines + base[start:end]
