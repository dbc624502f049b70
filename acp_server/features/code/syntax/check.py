"""The syntax error that an edit adds to a file. When in doubt it finds none. Blocks.

Only the first new error is given, since those after it are mostly its echoes.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from acp_server.features.code.findings import SYNTAX, Finding, added
from acp_server.features.code.syntax.code import c_errors, indent_of, python_error, python_errors
from acp_server.features.code.syntax.data import data_checker, is_template
from acp_server.features.code.syntax.grammars import Grammar, grammars
from acp_server.workspace.merge import text_changes

MAX_CHECKED_CHARACTERS = 2_000_000
_MAX_PASSAGES = 8  # past that many changes, the whole file is as quick
_MAX_PASSAGE_LINES = 400
_NEAR_LINES = 20  # further from a change, a passage need not wait for a blank line


def is_too_long(*texts: str | None) -> bool:
    return any(len(text or "") > MAX_CHECKED_CHARACTERS for text in texts)


def new_syntax_error(path: Path, before: str | None, after: str) -> Finding | None:
    if is_too_long(before, after):
        return None
    try:
        grammar = grammars().get(path.suffix.lower())
        broken = _broken_passages(grammar, before, after) if grammar and before else []
        if broken is None or not (new := _errors(path, before, after)):
            return None
        is_plain = new[0].is_certain or _open_brackets(after) != _open_brackets(before or "")
        if is_plain and any(new[0].line - 1 in passage for passage in broken):
            return new[0]  # it lies in what parsed before, so the old text need not be
        if not is_plain and grammar and not grammar.macros and not _is_understood(grammar, before, after):
            return None
        old = _errors(path, before, before) if before else []
    except (TimeoutError, RecursionError, MemoryError):  # the last two are how parsers refuse deep nesting
        return None
    if len(new) > len(old):
        return added(old, new, before or "", after)[0]
    # A parser that stops at its first error can only tell of one that comes before the old one, which is still there.
    return new[0] if new[0].is_certain and _hides(new[0], old[0], before or "", after) else None


def _errors(path: Path, before: str | None, text: str) -> list[Finding]:
    is_certain = False
    if checker := data_checker(path, before):
        errors, is_certain = [error for error in checker(text) if not is_template(text, error[0])], True
    elif not (grammar := grammars().get(path.suffix.lower())) or "@flow" in text[:2000]:
        errors = []
    elif grammar.name == "python":
        errors, is_certain = python_errors(text, grammar)
    else:
        errors = c_errors(text, grammar) if grammar.macros else grammar.errors(text)
    last = text.rstrip().count("\n") + 1
    return [Finding(path, min(line, last), message, SYNTAX, is_certain=is_certain) for line, message in errors]


def _open_brackets(text: str) -> list[int]:
    return [text.count(opening) - text.count(closing) for opening, closing in ("()", "[]", "{}")]


def _is_understood(grammar: Grammar, before: str | None, after: str) -> bool:
    """Not if the file has code that the grammar cannot read. After that, it reports errors in sound code too."""
    return (not before or grammar.accepts(before)) and not grammar.stumbles_on_unknown(after)


def _hides(new: Finding, old: Finding, before: str, after: str) -> bool:
    return any(
        old_end < old.line - 1 and new_start < new.line <= new_end
        for _, old_end, new_start, new_end in text_changes(before, after)
    )


def _broken_passages(grammar: Grammar, before: str, after: str) -> list[range] | None:
    """For each passage that parsed by itself before and does not now, its lines from the change on, counted from 0.

    None if each change lies in a passage that parses before and after. That spares parsing the file.
    """
    changes = text_changes(before, after)
    if len(changes) > _MAX_PASSAGES:
        return []
    lines, new_lines, broken = before.split("\n"), after.split("\n"), []

    def accepts(text: str) -> bool:
        if grammar.name == "python":
            return not python_error(text)
        return not c_errors(text, grammar) if grammar.macros else grammar.accepts(text)

    def is_sound(start: int, end: int, new_start: int, new_end: int) -> bool:
        for first, stop in _passages_around(lines, start, end):
            old = "\n".join(lines[first:stop])
            if frame := next((frame for frame in grammar.frames if accepts(frame.replace("§", old))), None):
                new = "\n".join([*lines[first:start], *new_lines[new_start:new_end], *lines[end:stop]])
                if accepts(frame.replace("§", new)):
                    return indent_of(new.lstrip("\n")) == indent_of(old)
                broken.append(range(new_start, new_end + stop - end))
                break
        return False

    # Two changes near each other may be halves of one, such as an opening bracket and its partner.
    whole = [(changes[0][0], changes[-1][1], changes[0][2], changes[-1][3])] if changes else []
    is_whole = all(is_sound(*change) for change in changes) or (len(changes) > 1 and is_sound(*whole[0]))
    return None if is_whole else broken


def _passages_around(lines: Sequence[str], start: int, end: int) -> Iterator[tuple[int, int]]:
    """Ever wider runs of lines that hold these. Each begins and ends where a statement is likely to begin."""

    def opens(number: int, depth: int) -> bool:
        line = lines[number]
        if not line.strip() or indent_of(line) > depth:
            return False
        is_far = not start - _NEAR_LINES < number < end + _NEAR_LINES
        return not lines[number - 1].strip() or (is_far and line.lstrip()[0].isalpha())

    depth = min((indent_of(line) for line in lines[start : end + 1] if line.strip()), default=0)
    first = min(start, len(lines) - 1)
    while depth >= 0:
        first = next((number for number in range(first, 0, -1) if opens(number, depth)), 0)
        depth = min(depth, indent_of(lines[first]))
        stop = next((number for number in range(max(end, first + 1), len(lines)) if opens(number, depth)), len(lines))
        if stop - first > _MAX_PASSAGE_LINES:
            return
        # The passage's block may end with no blank line, as at a closing brace.
        outer = (n for n in range(max(end, first + 1), stop) if lines[n].strip() and indent_of(lines[n]) < depth)
        yield first, next(outer, stop)
        depth -= 1
