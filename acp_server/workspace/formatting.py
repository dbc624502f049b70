"""Tells a formatter's work from typing that arrived with it. Pure."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from acp_server.workspace.merge import Change, line_changes, text_changes

_LAYOUT = re.compile(r"""[\s'",;()]+""")
_IN_A_LINE = re.compile(r"""[\s'"]+|[,;]\s*$""")
_IMPORT = re.compile(r"\s*(import|from|use|using|#include)\s")


def is_formatting(before: str, sent: str, saved: str) -> bool:
    """Whether a save that turned `sent` into `saved` plainly did no more than format it. In doubt, it did more."""
    if sent == saved or _could_be_typed(before, sent, saved):
        return False
    return _LAYOUT.sub("", sent) == _LAYOUT.sub("", saved) or _bare_lines(sent) == _bare_lines(saved)


def with_layout_of(old: str, saved: str) -> str:
    """`old`, with only those changes of `saved` that a formatter may have made: spacing, quotes, wrapping, imports."""
    before, after, changes = old.split("\n"), saved.split("\n"), text_changes(old, saved)
    went = Counter(line for start, end, _, _ in changes for line in before[start:end])
    came = Counter(line for _, _, start, end in changes for line in after[start:end])
    sorted_imports = {line for line in went if went[line] == came[line] and _IMPORT.match(line)}
    for old_start, old_end, start, end in reversed(changes):
        was, now = [line for line in before[old_start:old_end] if line not in sorted_imports], after[start:end]
        if len(was) != len(now) and _LAYOUT.sub("", "".join(was)) == _LAYOUT.sub("", "".join(now)):
            continue
        bare_was, bare_now = ([_IN_A_LINE.sub("", line) for line in lines] for lines in (was, now))
        for first, stop, at, until in reversed(line_changes(bare_was, bare_now)):
            moved = [line for line in now[at:until] if line in sorted_imports]
            if any(bare_was[first:stop]) or sum(map(bool, bare_now[at:until])) > len(moved):
                now[at:until] = [*moved, *was[first:stop]]
        after[start:end] = now
    return "\n".join(after)


def reformatted(old: Sequence[str], new: Sequence[str], changes: Sequence[Change], line: int) -> list[int]:
    """The lines that a formatter's changes made of this one, which it may have moved, wrapped or joined to others."""
    bare = _LAYOUT.sub("", old[line])
    own = next(range(start, end) for old_start, old_end, start, end in changes if old_start <= line < old_end)
    places = chain(own, (at for _, _, start, end in changes for at in range(start, end) if _IMPORT.match(old[line])))
    if (same := next((at for at in places if _LAYOUT.sub("", new[at]) == bare), None)) is not None:
        return [same]
    return [at for at in own if bare and (piece := _LAYOUT.sub("", new[at])) and (piece in bare or bare in piece)]


def _bare_lines(text: str) -> list[str]:
    """The lines to compare, sorted, since formatters sort imports."""
    return sorted(filter(None, (_LAYOUT.sub("", line) for line in text.split("\n"))))


def _could_be_typed(before: str, sent: str, saved: str) -> bool:
    """Whether the difference is one insertion, away from the lines that were written."""
    if saved == f"{sent}\n" and not sent.endswith("\n"):
        return False
    start, end = _changed_part(saved, sent)
    first, last = _changed_part(before, sent)
    line_end = sent.find("\n", max(first, last - 1))
    return start == end and not sent.rfind("\n", 0, first) < start <= (line_end if line_end >= 0 else len(sent))


def _changed_part(other: str, text: str) -> tuple[int, int]:
    """Where in `text` it starts and stops differing from `other`."""
    from rapidfuzz.distance import Postfix, Prefix

    start = Prefix.similarity(other, text)
    return start, len(text) - Postfix.similarity(other[start:], text[start:])
