"""Writes the user's changes to a file as a short diff, and says what they did to the model's own. Pure."""

import re
from collections.abc import Iterator, Sequence

from acp_server.base.values import value_type
from acp_server.workspace import encoding
from acp_server.workspace.merge import Change, text_changes
from acp_server.workspace.unheard import gap_after, line_after

CONTEXT_LINES = 2
MAX_DIFF_LINE_LENGTH = 400
MAX_REMOVED_LINES = 12  # of one change; the model has seen them
REJECTED, REWRITTEN = "your change was rejected", "your change was rewritten"
_NEAR_LINES = 4  # among equal lines, two diffs may place one change this far apart
#: What would end the notice, or begin a line with no mark before it.
_UNSAFE = re.compile(r"<(?=[\s/\\]*notice)|[\x00-\x08\n-\x1f\x85\u2028\u2029]", re.IGNORECASE)


@value_type
class UserDiff:
    text: str
    shown: Sequence[tuple[int, int]]  # ranges of the new text's lines
    unshown: int | None  # the first changed line that there was no room for


def inert(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"&#{ord(found[0])};", encoding.as_shown(text))


def fates(old: str, new: str, edits: Sequence[tuple[str, str]]) -> dict[Change, str]:
    """Each change from `old` to `new`, with what it did to one of the model's `edits`, if anything."""
    lines = new.split("\n")
    found = dict.fromkeys(text_changes(old, new), "")
    for before, after in edits:
        since = text_changes(after, old)
        made = text_changes(before, after)
        written = {
            at for _, _, start, end in made for n in range(start, end) if (at := line_after(since, n)) is not None
        }
        places = written | {gap_after(since, start) for _, _, start, _ in made}
        for change in found:
            old_start, old_end, start, end = change
            if places.isdisjoint(range(old_start - _NEAR_LINES, old_end + _NEAR_LINES + 1)):
                continue
            passage = "\n".join(["", *lines[max(start - 1, 0) : end + 1], ""])
            if new == before or f"\n{before}\n".count(passage) > f"\n{after}\n".count(passage):
                found[change] = REJECTED
            elif not found[change] and not written.isdisjoint(range(old_start, old_end)):
                found[change] = REWRITTEN
    return found


def user_diff(old: str, new: str, changes: dict[Change, str], room: int) -> UserDiff:
    """As many of these changes as fit in `room` characters."""
    old_lines, lines = old.split("\n"), new.split("\n")
    count = len(lines) - (not lines[-1])
    starts = [*(start for _, _, start, _ in changes), count]
    written: list[str] = []
    shown: list[tuple[int, int]] = []
    for number, ((old_start, old_end, start, end), fate) in enumerate(changes.items()):
        first = max(start - CONTEXT_LINES, shown[-1][1] if shown else 0)
        stop = max(min(end + CONTEXT_LINES, starts[number + 1], count), end)
        removed = old_lines[old_start:old_end]
        hunk = [
            f"@@ line {start + 1}{f': {fate}' if fate else ''} @@",
            *_marked(" ", lines[first:start]),
            *_marked("-", removed[:MAX_REMOVED_LINES]),
            *([f"[{more} more lines removed]"] if (more := len(removed) - MAX_REMOVED_LINES) > 0 else []),
            *_marked("+", lines[start:end]),
            *_marked(" ", lines[end:stop]),
        ]
        for at, line in enumerate(hunk):
            if (room := room - len(line) - 1) < 0:
                return UserDiff("\n".join([*written, *(hunk[:at] if at > CONTEXT_LINES + 1 else [])]), shown, start)
        written += hunk
        shown.append((first, stop))
    return UserDiff("\n".join(written), shown, None)


def _marked(mark: str, lines: Sequence[str]) -> Iterator[str]:
    """A long line is left out whole, since a secret that was cut in two would not be masked."""
    for line in lines:
        yield mark + (inert(line) if len(line) <= MAX_DIFF_LINE_LENGTH else f"[a line of {len(line):,} characters]")
