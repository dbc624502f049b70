"""Repetitive text whose lines have identities that the product never sees, and the ways in which people change it."""

import difflib
import itertools
from typing import NamedTuple


class Line(NamedTuple):
    id: int  # stays with the line when it is changed or moved; a copy gets its own
    text: str


# No line is the end of another, so a quote of whole lines can only match whole lines.
BLOCKS = {
    ".py": ["@cached", "def {}():", "    check()", "    return 1", ""],
    ".yaml": ["- name: {}", "  port: 80", "  debug: true"],
    ".js": ["if ({}) {{", "  run();", "  stop();", "}}", ""],
}
_STARTS = ("@", "def ", "- ", "if ")
_ids = itertools.count()


def fresh(texts):
    return tuple(Line(next(_ids), text) for text in texts)


def text_of(lines):
    return None if lines is None else "".join(f"{line.text}\n" for line in lines)


def formatted(lines):
    """What format on save makes: no trailing space, no two blank lines together, and sorted imports."""
    lines = [Line(line.id, line.text.rstrip()) for line in lines]
    lines = [line for at, line in enumerate(lines) if line.text or not at or lines[at - 1].text]
    runs = itertools.groupby(lines, lambda line: line.text.startswith("import "))
    return tuple(
        line for imports, run in runs for line in (sorted(run, key=lambda line: line.text) if imports else run)
    )


def difference(before, after):
    """One line for a story. A whole text has `|` between its lines."""
    if before is None or after is None:
        return "(no file)" if after is None else "|".join(line.text for line in after)
    opcodes = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    return "; ".join(
        f"line {a + 1}: {[line.text for line in before[a:b]]} -> {[line.text for line in after[c:d]]}"
        for tag, a, b, c, d in opcodes
        if tag != "equal"
    )


class Author:
    """Each way to change a text takes its lines and gives the new ones."""

    def __init__(self, random, suffix):
        self._random, self._block = random, BLOCKS[suffix]

    def new_file(self, blocks):
        imports = fresh(sorted(f"import {self._word()}" for _ in range(self._random.choice([0, 0, 2]))))
        return imports + tuple(line for _ in range(blocks) for line in self._new_block())

    def change_line(self, lines):
        if not (places := [at for at, line in enumerate(lines) if line.text]):
            return self.add_line(lines)
        at = self._random.choice(places)
        return (*lines[:at], Line(lines[at].id, self._new_text(but=lines[at].text)), *lines[at + 1 :])

    def add_line(self, lines):
        at = self._random.randint(0, len(lines))
        is_import = at < len(lines) and lines[at].text.startswith("import ")
        return lines[:at] + fresh([f"import {self._word()}" if is_import else self._new_text()]) + lines[at:]

    def delete_line(self, lines):
        if len(lines) < 3:
            return self.add_line(lines)
        at = self._random.randrange(len(lines))
        return lines[:at] + lines[at + 1 :]

    def add_block(self, lines):
        return self._with_block(lines, self._new_block())

    def copy_block(self, lines):
        return self._with_block(lines, fresh(line.text for line in self._random.choice(_blocks(lines))))

    def swap_blocks(self, lines):
        if len(blocks := _blocks(lines)) < 2:
            return self.add_block(lines)
        one, other = self._random.sample(range(len(blocks)), 2)
        blocks[one], blocks[other] = blocks[other], blocks[one]
        return sum(blocks, ())

    def delete_block(self, lines):
        if len(blocks := _blocks(lines)) < 3:
            return self.add_block(lines)
        del blocks[self._random.randrange(len(blocks))]
        return sum(blocks, ())

    def _with_block(self, lines, block):
        blocks = _blocks(lines)
        blocks.insert(self._random.randint(0, len(blocks)), block)
        return sum(blocks, ())

    def _new_block(self):
        name = self._word()
        return fresh(text.format(name) for text in self._block if "{}" in text or self._random.random() < 0.85)

    def _new_text(self, but=None):
        if self._random.random() < 0.4:
            return self._random.choice([text for text in self._common() if text != but])
        return f"  {self._word()} = 2" + self._random.choice(["", "", "", " "])

    def _common(self):
        return [text.format() for text in self._block if "{}" not in text]

    def _word(self):
        return "".join(self._random.choices("bcdfghklmnprstvwz", k=4))


def _blocks(lines):
    starts = [
        at for at in range(1, len(lines)) if lines[at].text.startswith(_STARTS) and lines[at - 1].text != "@cached"
    ]
    return [lines[start:stop] for start, stop in itertools.pairwise([0, *starts, len(lines)])]
