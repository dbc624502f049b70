"""Translates the indentation that a model wrote into the indentation that a file uses. Pure."""

import itertools
from collections import Counter
from collections.abc import Sequence

from acp_server.base.values import value_type

BLANKS = " \t"
_STEPS = ("\t", " " * 2, " " * 4, " " * 8)  # any other increase is taken for alignment
_SAMPLE_LINES = 2000


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(BLANKS))]


@value_type
class Indentation:
    known: dict[str, str]  # the model's indents, and the file's on the same lines
    model_step: str
    file_step: str

    @classmethod
    def learn(
        cls, quoted: Sequence[str], found: Sequence[str], new: Sequence[str], usual_step: str
    ) -> "Indentation | None":
        """The translation from lines as the model `quoted` them to those `found`. None if they nest differently."""
        pairs = {(indent_of(a), indent_of(b)) for a, b in zip(quoted, found, strict=True) if a.strip(BLANKS)}
        widths = sorted((_width(model), _width(actual)) for model, actual in pairs)
        if any(a[0] == b[0] or a[1] >= b[1] for a, b in itertools.pairwise(widths) if a != b):
            return None
        shifts = {actual - model for model, actual in widths}
        has_tabs = any("\t" in model + actual for model, actual in pairs)
        off_grid = any(actual % _width(usual_step or " ") for _, actual in widths)
        if len(shifts) == 1 and not has_tabs and (len(widths) > 1 or off_grid):
            return cls(dict(pairs), " ", " ")  # the same style, only shifted
        model_step, file_step = step_of(quoted) or step_of(new), step_of(found) or usual_step
        # Where no line is deeper than the one before, only tabs against spaces can be told.
        model_step = model_step or _step_like([*quoted, *new], file_step)
        return cls(dict(sorted(pairs)), model_step, file_step or _step_like(found, model_step))

    def translate(self, line: str) -> str:
        indent = indent_of(line)
        if indent == line or not self.known:
            return line
        return self._file_indent(indent) + line[len(indent) :]

    def _file_indent(self, indent: str) -> str:
        if indent in self.known:
            return self.known[indent]
        shallower = [known for known in self.known if _width(known) <= _width(indent)]
        anchor = max(shallower, key=_width) if shallower else min(self.known, key=_width)
        levels, spaces = divmod(_width(indent) - _width(anchor), _width(self.model_step))
        start = self.known[anchor]
        if levels < 0:
            return start[: levels * len(self.file_step)] + " " * spaces
        if spaces and self.file_step != "\t":  # aligned under something, so the distance counts
            return start + " " * (_width(indent) - _width(anchor))
        return start + self.file_step * levels + " " * spaces


def _width(indent: str) -> int:
    return len(indent.expandtabs(4))


def step_of(lines: Sequence[str]) -> str:
    """The commonest increase from one line to the next, or an empty string."""
    indents = [indent_of(line) for line in lines[:_SAMPLE_LINES] if line.strip(BLANKS)]
    steps = Counter(b[len(a) :] for a, b in itertools.pairwise(indents) if b.startswith(a) and b[len(a) :] in _STEPS)
    return steps.most_common(1)[0][0] if steps else ""


def _step_like(lines: Sequence[str], other: str) -> str:
    """A step of the character that `lines` are indented with: `other`, if that fits."""
    character = next((line[0] for line in lines if line.strip(BLANKS) and line[0] in BLANKS), "")
    if other and other.startswith(character):
        return other
    return "\t" if character == "\t" else " " * 4
