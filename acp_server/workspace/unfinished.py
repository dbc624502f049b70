"""Tells the lines that the user has finished from those still being typed, with no cursor to go by. Pure."""

from collections.abc import Container, Iterable, Mapping

from acp_server.workspace.merge import Change
from acp_server.workspace.user_diffs import REJECTED

_A_DELETION = "\n"  # stands for the lines of a change that has none


def typed_lines(new: str, changes: Iterable[Change]) -> set[str]:
    lines = new.split("\n")
    return {line for _, _, start, end in changes for line in lines[start:end] or [_A_DELETION]}


def without_unfinished(old: str, new: str, changes: Mapping[Change, str], still: Container[str]) -> str:
    """`new`, with each change only as far as its lines have stood still. One that leaves a bracket open goes on."""
    was, now = old.split("\n"), new.split("\n")
    finished: dict[Change, int] = {}  # of each change that is not told whole, how many lines are
    for change, fate in changes.items():
        typed = now[change[2] : change[3]] or [_A_DELETION]
        count = next((at for at, line in enumerate(typed) if line not in still), len(typed))
        if count == len(typed) and _open_brackets(typed) > _open_brackets(was[change[0] : change[1]]):
            count -= 1
        if fate != REJECTED and count < len(typed):
            finished[change] = count
    # Half of a move would read as a deletion, or as a copy.
    waiting = list(finished)
    while waiting:
        came = {line for _, _, start, end in waiting for line in now[start:end] if line.strip()}
        went = {line for start, end, _, _ in waiting for line in was[start:end] if line.strip()}
        others = (change for change in changes if finished.get(change) != 0)
        waiting = [each for each in others if came & {*was[each[0] : each[1]]} or went & {*now[each[2] : each[3]]}]
        finished |= dict.fromkeys(waiting, 0)
    for (old_start, old_end, start, end), count in sorted(finished.items(), reverse=True):
        now[start + count : end] = was[old_start + count : old_end]
    return "\n".join(now)


def _open_brackets(lines: list[str]) -> int:
    text = "".join(lines)
    return sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))
