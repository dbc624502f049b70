"""The bridge's lines against a plain string, in each of LSP's encodings."""

import random
import re

import pytest

from ide_companion.bridge.text import Text, plain

PIECES = ["a", "bc", "é", "語", "😀", "\f", "\u2028", "\n", "\n", "\r\n"]
CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


def scribble(dice, most):
    return "".join(dice.choices(PIECES, k=dice.randint(0, most)))


def point(raw, offset, encoding):
    codec, width = CODECS[encoding]
    *above, line = re.split(r"\r\n|\n", raw[:offset])
    return len(above), len(line.encode(codec)) // width


@pytest.mark.parametrize("encoding", CODECS)
def test_changes_land_where_the_editor_made_them(encoding):
    dice = random.Random(7)
    for _ in range(100):
        raw = scribble(dice, 20)
        text = Text(raw, encoding)
        for _ in range(10):
            places = [at for at in range(len(raw) + 1) if not raw[:at].endswith("\r")]
            start, end = sorted(dice.choices(places, k=2))
            new, span = scribble(dice, 3), (point(raw, start, encoding), point(raw, end, encoding))
            assert text.between(*span) == plain(raw[start:end])
            text.replace(*span, new)
            raw = raw[:start] + new + raw[end:]
            assert str(text) == plain(raw)


@pytest.mark.parametrize("encoding", CODECS)
def test_replacements_turn_one_text_into_another(encoding):
    dice = random.Random(11)
    for _ in range(500):
        text, wanted = Text(dice.choice(["", "\ufeff"]) + scribble(dice, 20), encoding), plain(scribble(dice, 20))
        for change in reversed(text.replacements(wanted)):
            text.replace(change.start, change.end, change.text)
        assert str(text) == wanted


def test_only_the_differing_lines_are_replaced_and_in_the_file_s_style():
    changes = Text("a\r\nb\r\nc\r\nd\r\n", "utf-16").replacements("A\nb\nc\nD\n")

    assert [(it.start, it.end, it.text) for it in changes] == [((0, 0), (1, 0), "A\r\n"), ((2, 1), (3, 1), "\r\nD")]


def test_a_position_past_the_end_is_the_end():
    text = Text("é😀\nlast", "utf-16")
    text.replace((0, 99), (0, 99), "!")
    text.replace((1, 99), (7, 0), "?")

    assert str(text) == "é😀!\nlast?"
