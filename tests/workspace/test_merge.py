"""The three-way merge. In the tables, each letter is a line."""

import random
from collections import Counter

import pytest

from acp_server.workspace.merge import Conflict, line_changes, merge, text_changes


def merge_letters(base, theirs, ours):
    merged = merge(*("\n".join(text) for text in (base, theirs, ours)))
    return merged if isinstance(merged, Conflict) else merged.replace("\n", "")


@pytest.mark.parametrize(
    ("base", "theirs", "ours", "merged"),
    [
        pytest.param("abc", "abc", "aBc", "aBc", id="only ours"),
        pytest.param("abc", "aBc", "abc", "aBc", id="only theirs"),
        pytest.param("abcd", "aBcd", "abCd", "aBCd", id="neighbouring lines"),
        pytest.param("abc", "axbc", "aBc", "axBc", id="insertion above a change"),
        pytest.param("abc", "abxc", "aBc", "aBxc", id="insertion below a change"),
        pytest.param("abcd", "acd", "abd", "ad", id="neighbouring deletions"),
        pytest.param("abcde", "AbCde", "abCdE", "AbCdE", id="the same change counts once"),
        pytest.param("abxxcd", "Abxxxcd", "abxxxcD", "AbxxxcD", id="the same insertion among repeated lines"),
        pytest.param("abxxxcd", "Abxxcd", "abxxcD", "AbxxcD", id="the same deletion among repeated lines"),
        pytest.param("ar__bs", "ar__nt__bs", "aR__bs", "aR__nt__bs", id="a new block below a changed line"),
        pytest.param("ar__bs", "ar__Bs", "aR__bs", "aR__Bs", id="changes on both sides of like lines"),
        pytest.param("a_df", "a_dp_df", "a_Df", Conflict(2, 3), id="a new block begins as the changed one does"),
        pytest.param("axbx", "bxax", "aXbx", Conflict(3, 3), id="two like blocks are swapped"),
        pytest.param("axbcxd", "cxdaxb", "aXbcxd", "cxdaXb", id="a change follows its block"),
        pytest.param("axybxycxy", "cxybxyaxy", "axYbxycxy", Conflict(2, 3), id="a swap leaves two likely places"),
        pytest.param("axybxyc", "axyc", "axybXyc", Conflict(3, 3), id="their deletion leaves a look-alike"),
        pytest.param("axxb", "axxcxxb", "axb", Conflict(1, 3), id="a look-alike of our change is not our change"),
        pytest.param("ac", "axC", "axc", Conflict(1, 3), id="they typed our line, and changed its neighbour"),
        pytest.param("ax_", "axn_bx_", "axn_", Conflict(2, 6), id="one neighbour of our line has a look-alike"),
        pytest.param("axc", "axbxc", "axbyc", Conflict(2, 4), id="they typed a part of our block"),
        pytest.param("axybx", "axtybx", "nyaxYbx", "nyaxtYbx", id="our new block takes no line from another"),
        pytest.param("axxxb", "axxb", "axXxb", Conflict(1, 3), id="one of several like lines went"),
        pytest.param("abcd", "acdb", "acd", "acd", id="they moved what we deleted"),
        pytest.param("abc", "aXc", "aYc", Conflict(1, 2), id="one line changed twice"),
        pytest.param("abc", "xyabZ", "abC", Conflict(4, 5), id="the range is in their text"),
        pytest.param("abc", "ac", "aBc", Conflict(1, 1), id="they deleted what we changed"),
        pytest.param("abc", "aBc", "ac", Conflict(1, 2), id="we deleted what they changed"),
        pytest.param("ab", "axb", "ayb", Conflict(1, 2), id="two insertions at one place"),
        pytest.param("abcd", "abxcd", "ad", Conflict(1, 4), id="they typed inside what we deleted"),
    ],
)
def test_merging(base, theirs, ours, merged):
    assert merge_letters(base, theirs, ours) == merged


def test_two_texts_typed_into_an_empty_file_conflict():
    assert merge("", "mine", "yours\n") == Conflict(0, 1)


def test_only_a_line_feed_ends_a_line():
    assert merge("a\x0cb\u2028c", "A\x0cb\u2028c", "a\x0cb\u2028C") == Conflict(0, 1)
    assert merge("\udce9\nb\n", "\udce9!\nb\n", "\udce9\nb") == "\udce9!\nb"


def edited(rng, lines, mark):
    """`lines` after a few random edits. Each new line is unique."""
    lines = list(lines)
    for edit in range(rng.randint(1, 3)):
        start = rng.randint(0, len(lines))
        lines[start : start + rng.randint(0, 2)] = [f"{mark}{edit}.{n}" for n in range(rng.randint(0, 2))]
    return lines


def is_subsequence(part, whole):
    remaining = iter(whole)
    return all(line in remaining for line in part)


@pytest.mark.parametrize("repeats", [False, True])
def test_no_change_of_either_side_is_lost(repeats):
    rng = random.Random(1)
    outcomes = Counter()
    for _ in range(3000):
        base = [rng.choice(["", "}", str(n)]) if repeats else str(n) for n in range(rng.randint(8, 20))]
        theirs, ours = edited(rng, base, "t"), edited(rng, base, "o")
        texts = ["\n".join(lines) for lines in (base, theirs, ours)]
        result, mirrored = merge(*texts), merge(texts[0], texts[2], texts[1])
        outcomes[type(result)] += 1
        if isinstance(result, Conflict):
            assert 0 <= result.start <= result.end <= len(theirs)
            continue
        assert result == mirrored or isinstance(mirrored, Conflict)
        merged = result.split("\n")
        added, kept = {*theirs, *ours} - {*base}, {*theirs} & {*ours}
        expected = (added | kept) - {"", "}"}
        assert sorted(line for line in merged if line not in ("", "}")) == sorted(expected), texts
        for side in (theirs, ours):
            assert is_subsequence([line for line in side if line in expected], merged), texts
    assert outcomes[str] > outcomes[Conflict] > 100


def test_edits_of_different_halves_always_merge():
    rng = random.Random(2)
    for _ in range(500):
        top, bottom = [f"a{n}" for n in range(6)], [f"b{n}" for n in range(6)]
        new_top, new_bottom = edited(rng, top, "t"), edited(rng, bottom, "o")
        base, theirs, ours, both = (
            "\n".join([*a, "middle", *b])
            for a, b in [(top, bottom), (new_top, bottom), (top, new_bottom), (new_top, new_bottom)]
        )
        assert merge(base, theirs, ours) == both


@pytest.mark.parametrize(("size", "runs"), [(0, 20), (12, 1000), (20_000, 3)])
def test_line_changes_turn_the_old_lines_into_the_new(size, runs):
    rng = random.Random(3)
    for _ in range(runs):
        old = [rng.choice(["", "\0", "a", str(n)]) for n in range(size)]
        new = edited(rng, [*edited(rng, old, "x"), "last"], "y")[rng.randint(0, 1) :]
        rebuilt, limit = list(old), size + 1
        for old_start, old_end, new_start, new_end in reversed(line_changes(old, new)):
            assert old_end < limit
            assert old[old_start:old_end] != new[new_start:new_end]
            rebuilt[old_start:old_end], limit = new[new_start:new_end], old_start
        assert rebuilt == new


def test_texts_differ_as_their_lines_do():
    rng = random.Random(4)
    for _ in range(5000):
        old, new = ("".join(rng.choices(["a", "\n", "\n", "\udc80", "😀"], k=rng.randint(0, 7))) for _ in range(2))
        assert text_changes(old, new) == line_changes(old.split("\n"), new.split("\n")), (old, new)


def test_a_long_text_that_was_sorted_is_one_change():
    lines = [str(number) for number in random.Random(5).sample(range(10**6), 100_000)]

    assert line_changes(lines, sorted(lines)) == [(0, 100_000, 0, 100_000)]


def test_many_edits_of_a_long_file_merge():
    def text(*changed):
        return "\n".join(f"line {n}{'!' * (n % 100 in changed)}" for n in range(20_000))

    assert merge(text(), text(7), text(8)) == text(7, 8)
