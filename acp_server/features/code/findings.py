"""An error in a file, and which errors an edit is to blame for."""

import bisect
import dataclasses
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

import anyio

from acp_server.base.values import value_type
from acp_server.workspace.merge import text_changes

SYNTAX, EDITOR = "syntax", "the editor"


@value_type
class Finding:
    path: Path
    line: int  # from 1
    message: str
    source: str  # `SYNTAX`, `EDITOR` or a server's name
    code: str = ""  # the server's name for this kind of error
    is_certain: bool = True  # or else it may be valid code that our grammar does not know


@dataclasses.dataclass(eq=False)
class Verdict:
    """Filled in as answers come, so that whoever stops waiting has what is known."""

    findings: list[Finding] = dataclasses.field(default_factory=list)
    sources: set[Path] = dataclasses.field(default_factory=set)  # the files from which a message could quote
    is_partial: bool = False  # more can be known once the changes have landed
    parsed: anyio.Event = dataclasses.field(default_factory=anyio.Event)  # set once the syntax errors are in
    done: anyio.Event = dataclasses.field(default_factory=anyio.Event)
    scope: anyio.CancelScope = dataclasses.field(default_factory=anyio.CancelScope)  # to call the check off


def added(old: Sequence[Finding], new: Sequence[Finding], before: str, after: str) -> list[Finding]:
    """Those of `new`, in the text `after`, that are none of `old`, in the text `before`.

    An error is the same if it is of the same kind on a line that was not touched, or else has the same words.
    """
    if not (old and new):
        return list(new)
    follow = _line_follower(before, after)
    known = [(follow(each.line), each) for each in old]
    fresh = [((each.line, False), each) for each in new]
    keys: list[Callable[[tuple[int, bool], Finding], Hashable]] = [
        lambda place, each: (place, each.message),
        lambda place, each: (place, each.code or each.message),
        lambda place, each: each.message,
    ]
    for key in keys:
        known, fresh = _unpaired(known, fresh, key), _unpaired(fresh, known, key)
    return [each for _, each in fresh]


def remaining(blamed: Sequence[Finding], present: Sequence[Finding]) -> list[Finding]:
    """Those of `present` that were blamed earlier. Of several with the same words, the nearest in place counts."""
    left, found = list(present), []
    for each in blamed:
        same = [one for one in left if (one.path, one.message) == (each.path, each.message)]
        if same:
            found.append(nearest := min(same, key=lambda one: abs(one.line - each.line)))
            left.remove(nearest)
    return found


_Placed = list[tuple[tuple[int, bool], Finding]]


def _unpaired(these: _Placed, those: _Placed, key: Callable[[tuple[int, bool], Finding], Hashable]) -> _Placed:
    partners, left = Counter(key(*each) for each in those), []
    for each in these:
        partners[key(*each)] -= 1
        if partners[key(*each)] < 0:
            left.append(each)
    return left


def _line_follower(before: str, after: str) -> Callable[[int], tuple[int, bool]]:
    """Gives a line's number in `after`, and whether the edit changed that line."""
    changes = text_changes(before, after) if before != after else []
    starts = [change[0] for change in changes]

    def follow(line: int) -> tuple[int, bool]:
        if not (index := bisect.bisect_right(starts, line - 1)):
            return line, False
        _, old_end, new_start, new_end = changes[index - 1]
        return (new_start + 1, True) if line <= old_end else (line + new_end - old_end, False)

    return follow
