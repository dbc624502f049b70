"""Finds the text that `replace` is to change. Pure. It forgives white space around lines, and nothing else."""

import itertools
from collections.abc import Iterator, Sequence

from acp_server.base.values import value_type
from acp_server.workspace import encoding
from acp_server.workspace.errors import FileError
from acp_server.workspace.indentation import BLANKS, Indentation, indent_of, step_of
from acp_server.workspace.merge import line_changes
from acp_server.workspace.numbering import first_number, has_numbers, number_remover

MAX_LISTED_MATCHES = 20
MAX_QUOTED_LINES = 40
MAX_QUOTED_LINE_LENGTH = 500
_MIN_LIKENESS = 50  # of 100


class NoMatchError(FileError):
    """The text to replace is not in the file."""


@value_type
class _Match:
    """Whole lines that hold the quoted text, and what they have before and after it."""

    start: int
    end: int
    before: str
    after: str


def replace(text: str, old: str, new: str, allow_multiple: bool = False) -> str:
    """`text`, which has LF line ends, with `old` changed to `new`. Raises `NoMatchError` or another `FileError`."""
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if not old:
        if text:
            raise FileError("old_string is empty, but the file has text. Quote the text to replace, or use write_file.")
        return new
    if encoding.REPLACEMENT in old and old not in text:
        old, new = _with_the_files_bytes(text, old, new)
    if old not in text:
        return _replace_loosely(text, old, new, allow_multiple)
    if not allow_multiple:
        _require_one([line for line, _ in itertools.islice(occurrences(text, old), MAX_LISTED_MATCHES + 1)])
    return text.replace(old, new)


def lines_of(text: str, old: str) -> list[range]:
    """The lines, counted from 0, of the first two places where `replace` would find `old`."""
    if old in text:
        size = old.removesuffix("\n").count("\n") + 1
        return [range(line, line + size) for line, _ in itertools.islice(occurrences(text, old), 2)]
    found = _loose_matches(text.split("\n"), old.removesuffix("\n").split("\n"))
    return [range(match.start, match.end) for match in itertools.islice(found, 2)]


def without_line_numbers(text: str, old: str, new: str) -> tuple[str, str]:
    """Both strings, less the numbers that they copied from a read. What the file holds as quoted is no such copy."""
    if not old or not (has_numbers(old) or has_numbers(new)):
        return old, new
    old_lines, new_lines = (side.replace("\r\n", "\n").split("\n") for side in (old, new))
    if not (places := lines_of(text, "\n".join(old_lines))):
        remove = number_remover(old_lines, text)
        return ("\n".join(map(remove, old_lines)), "\n".join(map(remove, new_lines))) if remove else (old, new)
    if len(new_lines) > 1 and not has_numbers(text) and first_number(new_lines) == places[0].start + 1:
        remove = number_remover(new_lines, text)
        if remove and not set(map(str.strip, old_lines)).isdisjoint(remove(line).strip() or "\n" for line in new_lines):
            return old, "\n".join(map(remove, new_lines))
    return old, new


def _with_the_files_bytes(text: str, old: str, new: str) -> tuple[str, str]:
    """Both strings with the file's own bytes in place of the U+FFFD that a model is shown for them, and quotes."""
    places = list(occurrences(encoding.as_shown(text), old))
    spellings = {text[offset : offset + len(old)] for _, offset in places}
    if len(spellings) > 1:
        _require_one([line for line, _ in places])
    stored = next(iter(spellings), old)
    return stored, encoding.with_original_bytes(new, stored)


def occurrences(text: str, part: str) -> Iterator[tuple[int, int]]:
    """The 0-based line and the offset of each, overlapping ones included."""
    line = counted = 0
    offset = text.find(part)
    while offset >= 0:
        line += text.count("\n", counted, offset)
        counted = offset
        yield line, offset
        offset = text.find(part, offset + 1)


def _require_one(lines: Sequence[int]) -> None:
    if len(lines) > 1:
        count = len(lines) if len(lines) <= MAX_LISTED_MATCHES else f"more than {MAX_LISTED_MATCHES}"
        listed = ", ".join(str(line + 1) for line in lines[:MAX_LISTED_MATCHES])
        raise FileError(
            f"old_string matches {count} places, at lines {listed}. Nothing was changed. "
            "Add neighbouring text to single one out, or set allow_multiple to change them all."
        )


def _replace_loosely(text: str, old: str, new: str, allow_multiple: bool) -> str:
    # The quote may end in a line end that the file's last line lacks.
    padded = old.rstrip(BLANKS).endswith("\n") and not text.endswith("\n")
    lines = (text + "\n" * padded).split("\n")
    old_lines, new_lines = old.split("\n"), new.split("\n")
    found = _loose_matches(lines, old_lines)
    # With more matches than lines, two share a line, which is refused below.
    matches = list(itertools.islice(found, (len(lines) if allow_multiple else MAX_LISTED_MATCHES) + 1))
    if not matches:
        raise _no_match(lines, old_lines)
    if not allow_multiple:
        _require_one([match.start for match in matches])

    ends_line = not old_lines[-1] and (not new_lines[-1] or not new)
    if ends_line:  # leave the next line out of it, so that a match can start there
        old_lines, new_lines = old_lines[:-1], new_lines[:-1]
        matches = [_Match(match.start, match.end - 1, match.before, "") for match in matches]
    result: list[str] = []
    done, step = 0, step_of(lines)
    for match in matches:
        if match.start < done:
            raise FileError(
                f"old_string matches only if white space is ignored, and two matches share line {match.start + 1}. "
                "Nothing was changed. Quote the text exactly.",
                excerpt=_quote(lines, match.start, match.end),
            )
        result += lines[done : match.start]
        if ends_line and not new_lines:
            lines[match.end] = match.before + lines[match.end]
        else:
            result += _rewrite(lines, match, old_lines, new_lines, step)
        done = match.end
    return "\n".join(result + lines[done:]).removesuffix("\n" * padded)


def _loose_matches(lines: list[str], old: list[str]) -> Iterator[_Match]:
    bare = [line.strip(BLANKS) for line in old]
    if not any(bare):
        return
    # White space at an end of the quote stands for the edge of a line: " x" must not match in "max".
    opens_line = bool(bare[0]) and old[0][0] in BLANKS
    closes_line = bool(bare[-1]) and old[-1][-1] in BLANKS
    text = "\n".join(["", *(line.strip(BLANKS) for line in lines), ""])
    part = "\n" * opens_line + "\n".join(bare) + "\n" * closes_line
    for line, _ in occurrences(text, part):
        start = line if opens_line else line - 1
        end = start + len(old)
        if start < 0 or end > len(lines):
            continue
        first, last = lines[start].rstrip(BLANKS), lines[end - 1].lstrip(BLANKS)
        before = "" if opens_line else first.removesuffix(bare[0])
        after = "" if closes_line else last.removeprefix(bare[-1])
        yield _Match(start, end, before if before.strip(BLANKS) else "", after)


def _rewrite(lines: list[str], match: _Match, old: list[str], new: list[str], step: str) -> list[str]:
    """What the matched lines become. Those that the model left alone keep their own white space."""
    found = lines[match.start : match.end]
    before = match.before
    skip = 1 if before else 0
    indentation = Indentation.learn(old[skip:], found[skip:], new, step)
    if indentation is None and not indent_of(old[0]) and _same_indents(old[1:], found[1:]):
        before = indent_of(found[0])  # the quote starts after the first line's indentation
        indentation = Indentation.learn(old[1:], found[1:], new, step)
    if indentation is None:
        raise NoMatchError(
            f"old_string is nested differently from the text at line {match.start + 1}, so the indentation of "
            "new_string is unclear. Nothing was changed. Quote the lines with the file's indentation.",
            excerpt=_quote(lines, match.start, match.end),
        )

    after = match.after
    if not old[-1].strip(BLANKS) and old[-1] in ("", new[-1]):
        # The quote stops short of the words of its last line, which keeps its own indentation.
        new, after = [*new[:-1], new[-1].removesuffix(old[-1])], found[-1]
    result = [indentation.translate(line) for line in new]
    if before:
        result[0] = before + new[0]
    result[-1] += after
    for old_index, new_index in _unchanged(old, new):
        # The text around the quote must stay at the ends.
        moves_start = before and (old_index == 0) != (new_index == 0)
        moves_end = after and (old_index == len(old) - 1) != (new_index == len(new) - 1)
        if not (moves_start or moves_end):
            result[new_index] = found[old_index]
    return result


def _same_indents(quoted: list[str], found: list[str]) -> bool:
    return all(indent_of(a) == indent_of(b) for a, b in zip(quoted, found, strict=True) if a.strip(BLANKS))


def _unchanged(old: list[str], new: list[str]) -> Iterator[tuple[int, int]]:
    old_done = new_done = 0
    for old_start, old_end, new_start, new_end in [*line_changes(old, new), (len(old), 0, len(new), 0)]:
        yield from zip(range(old_done, old_start), range(new_done, new_start), strict=True)
        old_done, new_done = old_end, new_end


def _no_match(lines: list[str], old: list[str]) -> NoMatchError:
    message = "old_string is not in the file. Nothing was changed. Copy the text exactly as the file has it now."
    return NoMatchError(message, excerpt=nearest_lines(lines, old))


def nearest_lines(lines: list[str], old: list[str]) -> str:
    """A quotation of the lines that are most like `old`, if any are."""
    if look_alike := _look_alike(lines, old):
        return look_alike
    start = _nearest(lines, old[:MAX_QUOTED_LINES])
    return "" if start is None else "The nearest lines:\n" + _quote(lines, start - 1, start + len(old) + 1)


def _look_alike(lines: list[str], old: list[str]) -> str:
    """The lines that differ from `old` only by characters that nobody can tell apart, with the names of those."""
    from acp_server.workspace.look_alikes import difference, skeleton

    quoted = "\n".join(old).removesuffix("\n")
    match = next(_loose_matches(skeleton("\n".join(lines)).split("\n"), skeleton(quoted).split("\n")), None)
    if not match or not (cause := difference(quoted, "\n".join(lines[match.start : match.end]))):
        return ""
    return f"This text looks the same, but it {cause}:\n{_quote(lines, match.start, match.end)}"


def _nearest(lines: list[str], old: list[str]) -> int | None:
    """Where the run of lines most like `old` starts. Only places that resemble one of its longest lines are tried."""
    from rapidfuzz import fuzz, process

    lines, old = ([line.strip(BLANKS)[:MAX_QUOTED_LINE_LENGTH] for line in side] for side in (lines, old))
    clues = sorted((index for index, line in enumerate(old) if line), key=lambda index: -len(old[index]))[:3]
    starts = {
        max(0, index - clue)
        for clue in clues
        for _, _, index in process.extract(old[clue], lines, scorer=fuzz.ratio, limit=10)
    }
    wanted = "\n".join(old)
    likeness = {start: fuzz.ratio(wanted, "\n".join(lines[start : start + len(old)])) for start in sorted(starts)}
    best = max(likeness, key=likeness.__getitem__, default=None)
    if best is not None and likeness[best] >= _MIN_LIKENESS:
        return best
    if len(old) == 1 and clues:  # it may be a small part of a long line
        longer = {index: line for index, line in enumerate(lines) if len(line) > len(wanted)}
        hit = process.extractOne(wanted, longer, scorer=fuzz.partial_ratio, score_cutoff=75)
        return hit[2] if hit else None
    return None


def _quote(lines: list[str], start: int, end: int) -> str:
    start = max(0, start)
    end = min(end, start + MAX_QUOTED_LINES, len(lines) - (not lines[-1]))
    return "\n".join(
        f"{number}: {line[:MAX_QUOTED_LINE_LENGTH]}{'…' * (len(line) > MAX_QUOTED_LINE_LENGTH)}"
        for number, line in enumerate(lines[start:end], start + 1)
    )
