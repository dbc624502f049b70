"""Comparing texts within their lines, for a minified file whose one line would otherwise be the change. Pure."""

import re
from itertools import accumulate

from acp_server.workspace.merge import Change, line_changes

LONG_LINE = 1_000  # characters
#: Up to a mark that ends a statement, an item or a word. An edit moves no boundary but those that it touches.
_PIECE = re.compile(r"[^;,\s]*[;,\s]|[^;,\s]+")


def has_long_line(text: str) -> bool:
    return len(text) > LONG_LINE and max(map(len, text.split("\n"))) > LONG_LINE


def shared_runs(old: str, new: str) -> list[tuple[int, int, int]]:
    """Where each run of shared characters starts in either text, and its length."""
    from rapidfuzz.distance import Postfix, Prefix

    head = Prefix.similarity(old, new)
    tail = min(Postfix.similarity(old, new), len(old) - head, len(new) - head)
    runs, old_done, new_done = [], 0, 0
    for old_start, old_end, _, new_end in _changes(old[head : len(old) - tail], new[head : len(new) - tail]):
        runs.append((old_done, new_done, head + old_start - old_done))
        old_done, new_done = head + old_end, head + new_end
    return [run for run in [*runs, (old_done, new_done, len(old) - old_done)] if run[2]]


def _changes(old: str, new: str) -> list[Change]:
    before, after = _PIECE.findall(old), _PIECE.findall(new)
    old_at, new_at = ([0, *accumulate(map(len, pieces))] for pieces in (before, after))
    return [(old_at[a], old_at[b], new_at[c], new_at[d]) for a, b, c, d in line_changes(before, after)]
