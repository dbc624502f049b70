"""Line diffs and the three-way merge. Pure. A merge holds every change of both sides, or is a conflict."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from acp_server.values import value_type

#: `old[old_start:old_end]` became `new[new_start:new_end]`.
Change = tuple[int, int, int, int]

# The longest common subsequence aligns best, but takes a bit of memory for each pair of lines.
_MAX_PAIRS_FOR_LCS = 25_000_000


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
    base_lines, their_lines = base.split("\n"), theirs.split("\n")
    if not base:  # two unrelated texts, though one may seem to only add lines before the other
        return Conflict(0, len(their_lines))
    hunks = _hunks(base_lines, their_lines, is_ours=False) + _hunks(base_lines, ours.split("\n"), is_ours=True)

    merged: list[str] = []
    done = their_shift = 0
    for start, end, group in _overlapping(sorted(hunks)):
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
    return "\n".join(merged + base_lines[done:])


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
        edits = Levenshtein.editops(old, new, score_hint=64)  # the hint makes it search near the diagonal first
    blocks = ((block.a, block.b, block.size) for block in edits.as_matching_blocks())
    # rapidfuzz compares lines by their hashes alone.
    return [(a, b, size) for a, b, size in blocks if size and old[a : a + size] == new[b : b + size]]


def _hunks(base: list[str], side: list[str], *, is_ours: bool) -> list[_Hunk]:
    """Among repeated lines, an insertion or deletion fits in several places. Both sides take the last of them,
    so that a change that both made is seen to be the same."""
    hunks = []
    limit = len(base)
    for start, end, side_start, side_end in reversed(line_changes(base, side)):
        if start == end:
            while end < limit and side[side_start] == base[end]:
                start, end, side_start, side_end = start + 1, end + 1, side_start + 1, side_end + 1
        elif side_start == side_end:
            while end < limit and base[start] == base[end]:
                start, end = start + 1, end + 1
        hunks.append(_Hunk(start, end, is_ours, side[side_start:side_end]))
        limit = start - 1
    return hunks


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
