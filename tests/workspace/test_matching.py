"""What `replace` matches, what it writes there, and what it refuses."""

import random

import pytest

from acp_server.workspace.errors import FileError
from acp_server.workspace.matching import NoMatchError, replace

REPLACEMENTS = {
    "part of a line": ("x = 1 + 2\n", "1 +", "3 -", "x = 3 - 2\n"),
    "literal text": ("a.c abc\n", "a.c", r"$& \1 \n", "$& \\1 \\n abc\n"),
    "exact beats loose": ("a \nb\na\nb\n", "a\nb", "c", "a \nb\nc\n"),
    "CRLF in the quote": ("a\nb\n", "a\r\nb\r\n", "a\r\nB\r\n", "a\nB\n"),
    "untouched lines keep trailing space": ("a  \nb \nc\t\n", "a\nb\nc", "a\nB\nc", "a  \nB\nc\t\n"),
    "trailing space in the quote": ("x = a\n", "a ", "b", "x = b\n"),
    "a blank line with spaces": ("a\n  \nb\n", "a\n\nb", "a\n\nB", "a\n  \nB\n"),
    "quoted too shallow": ("    a\n    b\n", "a\nb", "if c:\n    a\n\nb", "    if c:\n        a\n\n    b\n"),
    "quoted too deep": ("a\n  b\n", "    a\n      b", "    a\n      b\n        c", "a\n  b\n    c\n"),
    "spaces for tabs": ("f\n\ta\n\t\tb\n", "    a\n        b\n", "    a\n            c\nd\n", "f\n\ta\n\t\t\tc\nd\n"),
    "tabs for spaces": ("f\n  a\n", "\ta", "\tif b\n\t\ta", "f\n  if b\n    a\n"),
    "two spaces for four": ("f\n    a\n", "f\n  a", "f\n  b\n    c", "f\n    b\n        c\n"),
    "alignment": ("  a\n  b\n", "a\nb", "a\nfunc(x,\n     y)", "  a\n  func(x,\n       y)\n"),
    "an odd margin": ("f\n        x\n a\n b\n", "a\nb", "a\n    c\nb", "f\n        x\n a\n     c\n b\n"),
    "a Makefile keeps its tab": ("all:\n\tcc a\n", "all:\n    cc a", "all:\n    cc b", "all:\n\tcc b\n"),
    "from after the indentation": ("    a \n    b\n", "a\n    b", "A\n    B", "    A\n    B\n"),
    "from and to mid-line": ("x = f( \n  a) + 1\n", "f(\n  a)", "g(a)", "x = g(a) + 1\n"),
    "no final line end": ("a\nb", "b\n", "c\n", "a\nc"),
    "deleting whole lines": ("\ta\n\tb\n\tc\n", "  b\n", "", "\ta\n\tc\n"),
    "joining lines": ("a \n  b\n", "a\n", "a,", "a,  b\n"),
    "from a line end": ("a\n\tb\n\tc\n", "\n  b", "\n  B", "a\n\tB\n\tc\n"),
    "filling an empty file": ("", "", "a\n", "a\n"),
}


@pytest.mark.parametrize(("text", "old", "new", "result"), REPLACEMENTS.values(), ids=REPLACEMENTS)
def test_replacing(text, old, new, result):
    assert replace(text, old, new) == result


def test_allow_multiple_changes_every_match_with_its_own_indentation():
    assert replace("a a\na\n", "a", "b", allow_multiple=True) == "b b\nb\n"
    assert replace("\ta\n\t\ta\n", "  a\n", "  b\n", allow_multiple=True) == "\tb\n\t\tb\n"


@pytest.mark.parametrize(
    ("text", "old", "message"),
    [
        ("a\nb\na\n", "a", "2 places, at lines 1, 3"),
        ("x\nx\nx\n", "x\nx", "2 places, at lines 1, 2"),
        ("\ta\nb\n\t\ta\n", "  a", "2 places, at lines 1, 3"),
        ("a\n" * 1000, "a", "more than 20 places"),
        ("a\n", "", "the file has text"),
    ],
)
def test_an_ambiguous_quote_is_refused(text, old, message):
    with pytest.raises(FileError, match=message) as caught:
        replace(text, old, "new")
    assert not isinstance(caught.value, NoMatchError)


@pytest.mark.parametrize(
    ("text", "old"),
    [
        ("a  = 1\n", "a = 1"),
        ("max\n", " x"),
        ("max\n", "m "),
        ("a\nb\n", "a\\nb"),
        ("a\n\nb\n", "a\nb"),
        ("Name\n", "name"),
        ("a\n\nb\n", "   "),
        ("", "a"),
        ("if a:\n    b\nc\n", "if a:\n    b\n    c"),
        ("if a:\n    b\n", "if a:\nb"),
    ],
)
def test_nothing_else_is_forgiven(text, old):
    with pytest.raises(NoMatchError):
        replace(text, old, "new")


def test_a_near_miss_quotes_the_nearest_lines_apart_from_the_message():
    text = "import os\n" * 50 + "def total(items):\n    return sum(prices)\n" + "pass\n" * 50
    with pytest.raises(NoMatchError) as caught:
        replace(text, "def total(item):\n    return sum(price)", "")
    assert "51: def total(items):\n52:     return sum(prices)" in caught.value.excerpt
    assert "prices" not in str(caught.value)


def test_a_quote_in_any_indentation_style_gives_the_files_own():
    rng = random.Random(1)

    def styled(lines, step, shift=0):
        return "".join(f"{step * (depth + shift)}{words}\n" for depth, words in lines)

    for _ in range(1000):
        lines = [(0, "top;"), (1, "body;")]
        for n in range(10):
            lines.append((rng.randint(0, lines[-1][0] + 1), f"line {n};"))
        start = rng.randrange(10)
        old = lines[start : start + rng.randint(2, 4)]
        new = [old[0], (old[0][0] + 1, "added;"), *old[1:-1], (old[-1][0], "changed;")]
        file_step, model_step = rng.sample(["\t", "  ", "    "], 2)
        shift = rng.randint(-min(depth for depth, _ in old), 1)
        text, quote = styled(lines, file_step), styled(old, model_step, shift)
        if quote not in text:
            expected = styled([*lines[:start], *new, *lines[start + len(old) :]], file_step)
            assert replace(text, quote, styled(new, model_step, shift)) == expected


def test_a_loose_match_changes_only_white_space_beyond_what_was_asked():
    rng = random.Random(2)

    def noise(size):
        return "".join(rng.choices("abc \t\n\n", k=size))

    def words(text):
        return "".join(text.split())

    applied = 0
    for _ in range(20_000):
        head, old, tail, new = noise(4), noise(2) + "X" + noise(3), noise(4), noise(rng.randint(0, 5))
        if rng.random() < 0.5:
            new = rng.choice([new + old, old + new, old.replace("X", new)])
        text = head + old.replace("\n", " \n") + tail
        try:
            result = replace(text, old, new)
        except NoMatchError:
            continue
        applied += old not in text
        assert words(result) == words(head + new + tail), (text, old, new)
    assert applied > 5000
