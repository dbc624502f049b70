"""Long diffs cut down for the log, so that many edits of a large file stay quick to store and replay. Pure."""

import dataclasses

from acp_server.base.display import Card, Diff
from acp_server.workspace.long_lines import has_long_line, shared_runs

WHOLE_DIFF_CHARACTERS = 4_000
_CONTEXT_LINES = 4
_CONTEXT_CHARACTERS = 120
_MOST_LINES_COMPARED = 10_000  # comparing is quadratic
_GAP = "\N{MIDLINE HORIZONTAL ELLIPSIS}\n"


def abridged(card: Card) -> Card:
    """The card with each long diff cut down to its changes and the lines around them."""
    blocks = [_excerpt(block) if isinstance(block, Diff) else block for block in card.blocks]
    return dataclasses.replace(card, blocks=blocks)


def _excerpt(diff: Diff) -> Diff:
    if diff.old is None or len(diff.old) <= WHOLE_DIFF_CHARACTERS:
        return diff
    before, after = (text.splitlines(keepends=True) for text in _with_short_ends(diff.old, diff.new))
    for old_start, new_start, size in reversed(common_runs(before, after)):
        if size > 2 * _CONTEXT_LINES + 1:
            before[old_start + _CONTEXT_LINES : old_start + size - _CONTEXT_LINES] = [_GAP]
            after[new_start + _CONTEXT_LINES : new_start + size - _CONTEXT_LINES] = [_GAP]
    return Diff(diff.path, *_with_short_lines("".join(before), "".join(after)))


def _with_short_lines(old: str, new: str) -> tuple[str, str]:
    """Both texts without the middle of what they share of a long line."""
    if not has_long_line(old):
        return old, new
    before, after, old_done, new_done = [], [], 0, 0
    for old_start, new_start, size in shared_runs(old, new):
        shared = "\n".join(map(_ends, old[old_start : old_start + size].split("\n")))
        before += [old[old_done:old_start], shared]
        after += [new[new_done:new_start], shared]
        old_done, new_done = old_start + size, new_start + size
    return "".join([*before, old[old_done:]]), "".join([*after, new[new_done:]])


def _ends(line: str) -> str:
    if len(line) <= 3 * _CONTEXT_CHARACTERS:
        return line
    return f"{line[:_CONTEXT_CHARACTERS]} {_GAP.strip()} {line[-_CONTEXT_CHARACTERS:]}"


def _with_short_ends(old: str, new: str) -> tuple[str, str]:
    """Both texts without the bulk of the start and end that they share, which is slow to compare line by line."""
    from rapidfuzz.distance import Postfix, Prefix

    head = Prefix.similarity(old, new)
    tail = min(Postfix.similarity(old, new), len(old) - head, len(new) - head)
    start, end = _without_middle(old, 0, head), _without_middle(old, len(old) - tail, len(old))
    return start + old[head : len(old) - tail] + end, start + new[head : len(new) - tail] + end


def _without_middle(text: str, start: int, stop: int) -> str:
    """The range's first and last lines, enough that a gap is still marked. The rest is never copied."""
    cut_from, cut_to = start, stop
    for _ in range(2 * _CONTEXT_LINES + 2):
        cut_from = text.find("\n", cut_from, cut_to) + 1
        if not cut_from or (cut_to := text.rfind("\n", cut_from, cut_to)) < 0:
            return text[start:stop]
    return text[start:cut_from] + text[cut_to + 1 : stop]


def common_runs(before: list[str], after: list[str]) -> list[tuple[int, int, int]]:
    """Where each run of shared lines starts in either text, and its length."""
    from rapidfuzz.distance import Indel, Postfix, Prefix

    numbers: dict[str, int] = {}  # the library would compare lines by their hashes alone
    old, new = ([numbers.setdefault(line, len(numbers)) for line in lines] for lines in (before, after))
    head = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[head:], new[head:])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    inner = Indel.opcodes(old, new).as_matching_blocks() if max(len(old), len(new)) <= _MOST_LINES_COMPARED else []
    runs = [(head + run.a, head + run.b, run.size) for run in inner]
    return [run for run in [(0, 0, head), *runs, (len(before) - tail, len(after) - tail, tail)] if run[2]]
