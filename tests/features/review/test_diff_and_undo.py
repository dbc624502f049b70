"""`/diff` shows only the agent's changes, and `/undo` takes back only those."""

import re

import pytest

from tests.support.gemini import call, read, replace, write
from tests.support.manners import HOLDING, JETBRAINS, ZED

LINES = "".join(f"line {number}\n" for number in range(1, 21))


def changed(said):
    return [line for block in re.findall(r"(?s)```diff\n(.*?)```", said) for line in re.findall(r"(?m)^[+-].*", block)]


def move(source, destination):
    return call("move_file", source=source, destination=destination)


@pytest.mark.parametrize("manner", [ZED, HOLDING, JETBRAINS], ids=lambda manner: manner.name)
async def test_typing_in_the_same_file_is_neither_shown_nor_undone(reviewing, manner):
    story = reviewing({"a": LINES, "b": "1\n"}, manner)
    story.type("a", "before\n" + LINES)
    await story.turn("Edit", replace("a", "line 5\n", "five\nand a half\n"), replace("b", "1", "2"))
    story.type("a", story.sees("a").replace("line 6\n", "six\n"))

    said = await story.answer("/diff")
    assert changed(said) == ["-line 5", "+five", "+and a half", "-1", "+2"]
    assert "2 files, +3 -2" in said
    assert "**`a` +2 -1**\n\n```diff\n@@ -3,7 +3,8 @@\n line 2\n" in said

    await story.answer("/undo a")
    assert (story.sees("a"), story.sees("b")) == ("before\n" + LINES.replace("line 6", "six"), "2\n")
    assert changed(await story.answer("/diff")) == ["-1", "+2"]
    assert "undid your changes to these files: a." in story.remembered[-1]

    await story.answer("/rewind undo", "files")
    assert changed(await story.answer("/diff a")) == ["-line 5", "+five", "+and a half"]


async def test_a_line_that_the_user_rewrote_is_theirs_and_the_conflict_is_named(reviewing):
    story = reviewing({"a": LINES, "b": "1\n"})
    await story.turn("Edit", replace("a", "line 5\n", "five\nsix\n"), replace("b", "1", "2"))
    story.type("a", typed := story.sees("a").replace("five", "FIVE"))

    assert changed(said := await story.answer("/diff a")) == ["-line 5", "+six"]
    assert "you have changed lines here since" in said
    assert "`a`: The agent's lines have been changed since" in await story.answer("/undo")
    assert (story.sees("a"), story.sees("b")) == (typed, "1\n")

    assert "`/rewind undo`" not in await story.answer("/undo a")
    await story.answer("/rewind undo", "files")
    assert (story.sees("a"), story.sees("b")) == (typed, "2\n")


async def test_what_the_user_or_the_agent_took_back_is_no_change(reviewing):
    story = reviewing({"a": LINES, "b": "1\n"})
    await story.turn("Edit", replace("a", "line 5\n", ""), replace("b", "1", "2"), replace("b", "2", "1"))
    story.type("a", LINES + "typed\n")

    assert await story.answer("/diff") == "The agent has no changes to show."
    assert await story.answer("/undo") == "The agent has no changes to undo."


async def test_undo_alone_goes_back_a_turn_at_a_time(reviewing):
    story = reviewing({"a": LINES})
    await story.turn("First", replace("a", "line 5\n", "five\n"))
    await story.turn("Second", replace("a", "five", "FIVE"), write("new", "x\n"))
    await story.turn("Only a question")

    assert "`Second`" in await story.answer("/undo")
    assert story.on_disk() == {"a": LINES.replace("line 5", "five").encode()}
    assert "`First`" in await story.answer("/undo")
    assert story.on_disk() == {"a": LINES.encode()}


async def test_moves_deletions_and_commands_are_named_and_go_back_one_by_one(reviewing):
    files = {"a": "1\n", "gone": "bye\r\n", "pkg/x": "x\n", "pkg/y": "y\n", "old": "o\n", "run": "r\n", "bin": b"\0a"}
    story = reviewing(files)
    before = story.on_disk()
    line = r"mv old new; chmod +x run; printf '\0b' > bin; mkdir -p out/deep; echo made > out/deep/file"
    await story.turn(
        "Change",
        *(replace("a", "1", "2"), move("a", "b"), replace("pkg/x", "x", "X"), move("pkg", "lib")),
        *(call("delete_file", file_path="gone"), story.shell(line)),
    )

    said = await story.answer("/diff")
    assert re.findall(r"(?m)^- (.*)", said) == [
        "`b` (moved from `a`) +1 -1",
        "`bin`",
        "`gone` (deleted) +0 -1",
        "`lib` (moved from `pkg`)",
        "`lib/x` +1 -1",
        "`new` (moved from `old`)",
        "`out/deep/file` (created) +1 -0",
        "`run`",
    ]
    assert "It is not text." in said
    assert "to 755" in said

    await story.answer("/undo lib/x")
    assert (story.sees("lib/x"), story.sees("b")) == ("x\n", "2\n")
    for name in ("new", "a", "gone", "out/deep/file", "bin run", "lib/"):
        assert "stay as they are" not in await story.answer(f"/undo {name}")
    assert story.on_disk() == before
    assert not (story.root / "out").exists()
    assert await story.answer("/diff") == "The agent has no changes to show."


async def test_a_file_that_was_deleted_to_make_room_comes_back_too(reviewing):
    story = reviewing({"a": "new\n", "b": "old\n"})
    await story.turn("Swap", call("delete_file", file_path="b"), move("a", "b"))

    assert changed(await story.answer("/diff")) == ["-old"]
    await story.answer("/undo b")
    assert story.on_disk() == {"a": b"new\n", "b": b"old\n"}


async def test_paths_are_read_as_people_type_them(reviewing):
    names = ["my notes/to do.md", "src/app.py", "src/it's.py"]
    story = reviewing(dict.fromkeys([*names, "same.py"], "1\n"))
    await story.turn("Edit", *(replace(name, "1", "2") for name in names))

    for typed, expected in {
        "my notes/to do.md": names[:1],
        '"my notes" ./src/app.py': names[:2],
        r"src/it's.py my\ notes": [names[0], names[2]],
        f"{story.root}/src/": names[1:],
        "@src/app.py, `src/it's.py`": names[1:],
        "*.md": names[:1],
        ".": names,
    }.items():
        assert re.findall(r"\*\*`(.*?)`", await story.answer(f"/diff {typed}")) == expected
    for typed in ("app.py", "src/ap.py", "SRC/App.py", "src/it's.py scr/app.py"):
        assert "Did you mean `src/app.py`?" in await story.answer(f"/undo {typed}")
    assert "Did you mean `my notes/to do.md`?" in await story.answer("/undo my notes/todo.md")
    assert "no change in `same.py`" in await story.answer("/undo same.py")
    assert [story.sees(name) for name in names] == ["2\n"] * 3


async def test_a_long_diff_comes_in_pages_that_leave_nothing_out(reviewing):
    story = reviewing({})
    await story.turn("Make", story.shell("seq 8000 > long; echo '```' > short"))

    pages = [await story.answer("/diff")]
    while command := re.search(r"`(/diff --page \d+)`", pages[-1]):
        pages.append(await story.answer(command[1]))

    assert max(map(len, pages)) < 41_000
    assert re.findall(r"(?m)^\+(\d+)$", "\n".join(pages)) == [str(number) for number in range(1, 8001)]
    assert "````diff\n@@ -0,0 +1,1 @@\n+```\n````" in pages[-1]
    assert "There is no page 99" in await story.answer("/diff --page 99")


async def test_secrets_stay_masked(reviewing):
    story = reviewing({".env": "TOKEN=first-value\nOTHER=near-value\n"})
    key = r"-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkq\n"
    line = f"sed -i s/first/second/ .env; printf -- '{key}' > notes; echo AIza{'k' * 35} > app"
    await story.turn("Rotate", story.shell(line))

    said = await story.answer("/diff")

    assert changed(said) == ["-TOKEN=[redacted]", "+TOKEN=[redacted]", "+[redacted]"]
    assert not re.search("-value|MIIE", said)


async def test_undo_leaves_a_hunk_that_was_kept_and_a_rewind_does_not(reviewing):
    story = reviewing({"a": LINES})
    await story.turn("Edit", read("a"), write("a", LINES.replace("line 3\n", "three\n").replace("line 15", "fifteen")))
    changes = await story.changes()
    await changes.keep(changes.find(changes.files[0].hunk_ids[:1]))

    assert changed(await story.answer("/diff")) == ["-line 15", "+fifteen"]
    await story.answer("/undo")
    assert story.sees("a") == LINES.replace("line 3\n", "three\n")
    await story.answer("/rewind undo", "files")
    assert changed(await story.answer("/diff")) == ["-line 15", "+fifteen"]
    await story.answer("/rewind 1", "files")
    assert story.sees("a") == LINES
    assert await story.answer("/diff") == "The agent has no changes to show."


@pytest.mark.parametrize("manner", [ZED, HOLDING], ids=lambda manner: manner.name)
async def test_a_file_that_a_command_renamed_goes_back_with_the_typing_in_it(reviewing, manner):
    story = reviewing({"old": LINES}, manner)
    await story.turn("Rename", story.shell("sed -i 's/line 5/five/' old"), story.shell("mv old new"))
    story.type("new", story.sees("new") + "typed\n")

    assert "`old` (moved back from `new`)" in await story.answer("/undo")
    assert (list(story.on_disk()), story.sees("old")) == (["old"], LINES + "typed\n")
    assert await story.answer("/diff") == "The agent has no changes to show."
    await story.answer("/rewind undo", "files")
    assert "**`new` (moved from `old`) +1 -1**" in await story.answer("/diff")
    assert story.sees("new") == LINES.replace("line 5", "five") + "typed\n"
