"""Places a patch's hunks by the lines that they quote. Pure.

A hunk goes where its lines are, whole. Where they are in several places, its anchors, the end of the file or the hunk
before it must single one out. It forgives white space around lines, and nothing else.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from acp_server.base.values import value_type
from acp_server.features.files.patch.parser import Hunk
from acp_server.workspace import encoding
from acp_server.workspace.errors import FileError
from acp_server.workspace.indentation import BLANKS, Indentation, indent_of, step_of
from acp_server.workspace.masked import MaskedQuote
from acp_server.workspace.matching import MAX_LISTED_MATCHES, NoMatchError, nearest_lines, occurrences
from acp_server.workspace.numbering import has_numbers, number_remover, unnumbered
from acp_server.workspace.placing import Quote
from acp_server.workspace.tracing import LineTracer

#: The forms in which lines are compared, the strictest first.
_FORMS: tuple[Callable[[str], str], ...] = (str, lambda line: line.rstrip(BLANKS), lambda line: line.strip(BLANKS))


class _Text:
    def __init__(self, text: str) -> None:
        self.lines = text.removesuffix("\n").split("\n") if text else []
        self._shown = encoding.as_shown(text).split("\n")[: len(self.lines)]
        self._joined: dict[Callable[[str], str], str] = {}

    @cached_property
    def step(self) -> str:
        return step_of(self.lines)

    def matches(self, old: Sequence[str]) -> Iterator[list[int]]:
        """Where these lines start, in each form."""
        for form in _FORMS:
            if form not in self._joined:
                self._joined[form] = "\n".join(["", *map(form, self._shown), ""])
            yield [line for line, _ in occurrences(self._joined[form], "\n".join(["", *map(form, old), ""]))]

    def count(self, old: Sequence[str]) -> int:
        return len(next(filter(None, self.matches(old)), ()))

    def anchored(self, anchors: Sequence[str]) -> list[int]:
        """The lines that the last anchor can mean. Models often give only the start of a line."""
        found: list[int] = []
        for anchor in anchors:
            same = list(self.matches([anchor]))[-1] or [at for at, line in enumerate(self._shown) if anchor in line]
            inside = sorted({at for head in found for at in self.block(head)[1:]}.intersection(same))
            if not (found := inside or [at for at in same if not found or at > found[0]]):
                break
        return found

    def block(self, head: int) -> range:
        """A line with those that are indented under it. A line that only closes or opens brackets goes along."""
        depth, end = len(indent_of(self.lines[head])), head + 1
        for at in range(head + 1, len(self.lines)):
            line = self.lines[at]
            if line.strip() and len(indent_of(line)) <= depth and line.lstrip()[0] not in ")]}{":
                break
            end = at + 1
        return range(head, end if any(map(str.strip, self.lines[head + 1 : end])) else head + 1)


@value_type
class Hunks(Quote):
    """`old` and `new` hold the lines of all the hunks."""

    hunks: Sequence[Hunk] = ()

    def applied_to(self, text: str) -> str:
        file, result, done = _Text(text), list[str](), 0
        placed = enumerate(self._placed(file), 1)
        runs = [(*run, number) for number, (hunk, at) in placed for run in _runs(file, hunk, at, number)]
        for start, end, lines, number in sorted(runs, key=lambda run: run[:2]):
            if start < done:
                raise FileError(f"Hunk {number} changes line {start + 1}, as another does. Join them into one.")
            result += [*file.lines[done:start], *lines]
            done = end
        result += file.lines[done:]
        return encoding.normalise("\n".join(result) + "\n" * bool(result and text[-1:] in ("", "\n")))

    def has_drifted(self, seen: str, present: str) -> bool:
        if seen == present:
            return False
        then, now = _Text(seen), _Text(present)
        tracer, earlier = LineTracer(then.lines, now.lines), [at for _, at in self._as_far_as_placed(then)]
        for number, (hunk, at) in enumerate(self._as_far_as_placed(now)):
            counts = (then.count(hunk.old), now.count(hunk.old)) if hunk.old else (0, 0)
            if counts == (1, 1):
                if Quote("\n".join(hunk.old), "\n".join(hunk.new)).has_drifted(seen, present):
                    return True
            elif counts[0] and (
                number >= len(earlier) or tracer.find(was := earlier[number], was + len(hunk.old)) != at
            ):
                return True
        return False

    def _as_far_as_placed(self, file: _Text) -> Iterator[tuple[Hunk, int]]:
        with suppress(FileError):  # the model may quote text that only a command's output showed it
            yield from self._placed(file)

    def _placed(self, file: _Text) -> Iterator[tuple[Hunk, int]]:
        after = 0
        for number, hunk in enumerate(self.hunks, 1):
            hunk = _without_line_numbers(file, hunk)
            starts = _starts(file, hunk, number)
            if not starts and hunk.lines[-1] == (" ", "") and len(hunk.old) > 1:  # a gap before the next `@@`
                hunk = Hunk(hunk.anchors, hunk.lines[:-1], hunk.ends_file)
                starts = _starts(file, hunk, number)
            lead = len(list(itertools.takewhile(lambda line: line[0] == " ", hunk.lines))) % len(hunk.lines)
            starts = [start for start in starts if start + lead >= after] or starts
            if len(starts) != 1:
                raise _look_alikes(starts, number) if starts else _not_found(file, hunk, number)
            trail = len(list(itertools.takewhile(lambda line: line[0] == " ", reversed(hunk.lines)))) % len(hunk.lines)
            after = starts[0] + len(hunk.old) - trail
            yield hunk, starts[0]


@value_type
class MaskedHunks(MaskedQuote):
    hunks: Sequence[Hunk] = ()

    @property
    def plain(self) -> Quote:
        return Hunks(self.old, self.new, hunks=self.hunks)


def _without_line_numbers(file: _Text, hunk: Hunk) -> Hunk:
    """The hunk, less the numbers that it copied from a read."""
    anchors = [unnumbered(line) if has_numbers(line) and not file.anchored([line]) else line for line in hunk.anchors]
    lines = hunk.lines
    is_copy = any(map(has_numbers, hunk.old)) and not file.count(hunk.old)
    if is_copy and (remove := number_remover(hunk.old, "\n".join(file.lines))):
        lines = [(sign, remove(text)) for sign, text in lines]
    return Hunk(anchors, lines, hunk.ends_file)


def _starts(file: _Text, hunk: Hunk, number: int) -> list[int]:
    """The places that fit equally well."""
    heads, size = file.anchored(hunk.anchors), len(file.lines)
    if hunk.anchors and not heads:
        raise NoMatchError(f"The file has no line for the anchor of hunk {number}, {hunk.anchors[-1][:80]!r}.")
    if not (old := hunk.old):
        return [head + 1 for head in heads] if heads and not hunk.ends_file else [size]
    blocks = [file.block(head) for head in heads]
    # In text with no indentation an anchor has no block, and singles out only what follows it at once.
    near = {at for block in blocks for at in (block if len(block) > 1 else range(block.start, block.stop + 1))}
    beyond = list[int]()
    for found in file.matches(old):
        starts = [at for at in found if not hunk.ends_file or at + len(old) == size]
        if inside := [at for at in starts if not heads or at in near]:
            return inside
        if len(starts) == 1 or any(len(block) == 1 for block in blocks):
            beyond = beyond or [at for at in starts if at + len(old) > heads[0]]
    return beyond


def _runs(file: _Text, hunk: Hunk, at: int, number: int) -> Iterator[tuple[int, int, list[str]]]:
    """Each run of lines that changes, with what takes its place. The lines around it stay as the file has them."""
    found = file.lines[at : at + len(hunk.old)]
    indentation = None
    if any(indent_of(a) != indent_of(b) for a, b in zip(hunk.old, found, strict=True) if a.strip(BLANKS)):
        indentation = Indentation.learn(hunk.old, found, hunk.new, file.step)
        if indentation is None:
            raise NoMatchError(
                f"Hunk {number} is nested differently from the text at line {at + 1}. Keep the file's indentation.",
                excerpt=nearest_lines(file.lines, hunk.old),
            )
    for is_kept, group in itertools.groupby(hunk.lines, lambda line: line[0] == " "):
        lines = list(group)
        added = [text for sign, text in lines if sign == "+"]
        end = at + len(lines) - len(added)
        if not is_kept:
            replaced = "\n".join(file.lines[at:end])
            added = [indentation.translate(line) for line in added] if indentation else added
            yield at, end, [encoding.with_original_bytes(line, replaced) for line in added]
        at = end


def _look_alikes(starts: Sequence[int], number: int) -> FileError:
    listed = ", ".join(str(start + 1) for start in starts[:MAX_LISTED_MATCHES])
    return FileError(
        f"Hunk {number} matches {len(starts)} places, at lines {listed}. "
        "Quote more lines around it, or name its function or class after @@."
    )


def _not_found(file: _Text, hunk: Hunk, number: int) -> NoMatchError:
    where = "at the end of the file" if hunk.ends_file else "under its anchor" if hunk.anchors else "in the file"
    message = f"The lines of hunk {number} are not {where}. Copy them exactly as the file has them now."
    return NoMatchError(message, excerpt=nearest_lines([*file.lines, ""], hunk.old))
