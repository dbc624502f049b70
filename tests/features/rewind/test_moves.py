"""`move_file` and `delete_file` take unsaved text along, and a rewind brings all of it back."""

import os
import random
import shutil
import tempfile
from pathlib import Path

import pytest

from acp_server.conversations.entries import CallFinished
from acp_server.workspace.disk import MAX_TEXT_BYTES
from acp_server.workspace.ports import EditorError
from tests.support.gemini import call, read, replace, together, write
from tests.support.manners import BARE, HOLDING, JETBRAINS, ZED

in_each_editor = pytest.mark.parametrize("manner", [ZED, HOLDING, JETBRAINS], ids=lambda manner: manner.name)


def move(source, destination):
    return call("move_file", source=source, destination=destination)


def delete(name):
    return call("delete_file", file_path=name)


def put(story, name, content):
    (story.root / name).parent.mkdir(parents=True, exist_ok=True)
    return story.desk.put(name, content)


def results(story):
    return [entry for entry in story.agent.conversation.entries if isinstance(entry, CallFinished)]


def sees(story):
    return {name: story.desk.sees(story.root / name) for name in story.on_disk()}


async def unsaved_elsewhere(story):
    """What a search or a command would get besides the files on disk."""
    return await story.agent.view.workspace.unsaved.buffer_only()


@in_each_editor
@pytest.mark.parametrize(("source", "destination"), [("pkg/a", "lib/deep/a"), ("pkg", "lib/deep")])
async def test_typing_goes_along_and_comes_back_with_what_was_typed_since(story_with, manner, source, destination):
    story = story_with(manner)
    old, new = put(story, "pkg/a", "one\r\n\r\ntwo\r\n"), story.root / "lib/deep/a"
    old.chmod(0o755)
    story.desk.type(old, "one\n\ntwo\ntyped\n")

    await story.turn("Go", move(source, destination), replace("lib/deep/a", "one", "1"), read("pkg/a"))
    assert sees(story) == {"lib/deep/a": "1\n\ntwo\ntyped\n"}
    assert "does not exist" in results(story)[-1].text
    assert await unsaved_elsewhere(story) == []
    assert (b"typed" in new.read_bytes()) is manner.saves_on_write

    story.desk.type(new, "1\n\ntwo\ntyped\nmore\n")
    assert "stay as they are" not in await story.answer("/rewind 1")
    assert "stay as they are" not in story.preview
    assert sees(story) == {"pkg/a": "one\n\ntwo\ntyped\nmore\n"}
    assert (old.stat().st_mode & 0o777, old.read_bytes()[:5]) == (0o755, b"one\r\n")
    assert not (story.root / "lib").exists()
    assert await unsaved_elsewhere(story) == []

    await story.answer("/rewind undo")
    assert sees(story) == {"lib/deep/a": "1\n\ntwo\ntyped\nmore\n"}


@in_each_editor
@pytest.mark.parametrize("tab", ["open", "closed", "typed in"])
async def test_a_deleted_file_comes_back_with_its_unsaved_text(story_with, manner, tab):
    story = story_with(manner)
    path, expected = put(story, "a", "one\r\n\r\ntwo\r\n"), "one\n\ntwo\ntyped\n"
    path.chmod(0o755)
    story.desk.type(path, expected)

    await story.turn("Go", delete("a"))
    assert (story.on_disk(), await unsaved_elsewhere(story)) == ({}, [])
    if tab == "closed":
        story.desk.buffers.close(path)
    elif tab == "typed in":
        story.desk.type(path, expected := "one\n\ntwo\ntyped on\n")

    assert "stay as they are" not in await story.answer("/rewind 1")
    assert sees(story) == {"a": expected}
    assert (path.stat().st_mode & 0o777, path.read_bytes()[:5]) == (0o755, b"one\r\n")
    assert (await story.agent.view.workspace.read(path)).text == expected


@in_each_editor
async def test_typing_in_the_old_tab_gets_its_file_back(story_with, manner):
    story = story_with(manner)
    path = put(story, "a", "one\n")
    story.desk.type(path, "one\ntyped")
    await story.turn("Go", move("a", "b"))
    story.desk.type(path, "one\ntyped on\n")
    await story.answer("/rewind 1")
    assert sees(story) == {"a": "one\ntyped on\n"}
    assert (await story.agent.view.workspace.read(path)).text == "one\ntyped on\n"


@pytest.mark.parametrize("manner", [ZED, HOLDING, BARE], ids=lambda manner: manner.name)
@pytest.mark.parametrize("seed", [0, 10, 22, 45])
async def test_any_run_of_moves_edits_and_deletions_goes_back_to_each_prompt(story_with, manner, seed):
    story, chance = story_with(manner), random.Random(seed)
    for name in ("a", "b", "d/a"):
        put(story, name, f"{name}\nend\n")
    names, states = ["a", "b", "c", "d/a", "d/b", "e/a"], []
    for number in range(9):
        states.append(before := sees(story))
        there, free = sorted(before), [name for name in names if name not in before]
        choices = [write(chance.choice(free), f"new {number}\nend\n")] if free else []
        choices += [move(old, new) for old, new in ("de", "ed") if (story.root / old).exists()]
        if there:
            name = chance.choice(there)
            choices += [delete(name), replace(name, "end", f"{number}\nend")]
            choices += [move(name, chance.choice(free))] * 2 if free else []
        await story.turn("Go", chance.choice(choices))
    while states:
        number, now = chance.randrange(len(states)), sees(story)
        for command, expected in [(f"/rewind {number + 1}", states[number]), *[("/rewind undo", None)] * 2]:
            answer = await story.answer(command, lambda card, options: options[0].id)
            assert "stay as they are" not in answer + story.preview
            expected, now = expected if expected is not None else now, now if expected is not None else states[number]
            assert sees(story) == expected
        del states[number:]


async def test_a_move_never_overwrites_and_says_why(story_with):
    story = story_with()
    for name in ("a", "b", "d/x"):
        put(story, name, name)
    (story.root / "dangling").symlink_to("nowhere")
    os.link(story.root / "a", story.root / "A")
    story.desk.type(story.root / "typed", "only here")
    before = story.on_disk()
    refusals = {
        ("a", "b"): "never overwrites",
        ("a", "A"): "never overwrites",
        ("a", "dangling"): "never overwrites",
        ("a", "d"): "give d/a",
        ("a", "new/"): "such as new/a",
        ("a", "typed"): "unsaved text for typed",
        ("a", "b/c"): "part of its path is a file",
        ("a", "./a"): "that name already",
        ("a", "x" * 300): "too long",
        ("a", "x\0"): "not a valid file name",
        ("d", "x\0"): "not a valid file name",
        ("d", "d/inner"): "into itself",
        (".", "../elsewhere"): "the editor has open",
        ("nothing", "c"): "does not exist",
        ("typed", "c"): "only as unsaved text",
    }
    await story.turn("Go", together(*(move(*names) for names in refusals)), delete("d"), delete("typed"))
    for result, expected in zip(results(story), [*refusals.values(), "folder", "only as unsaved"], strict=True):
        assert result.failed
        assert expected in result.text
    assert story.on_disk() == before


async def test_a_move_stays_if_the_user_has_taken_the_old_name(story_with):
    story = story_with()
    put(story, "a", "agent's\n")
    await story.turn("Go", move("a", "b"), move("b", "c"))
    put(story, "b", "mine\n")
    assert "`c`: Its old name has been taken" in await story.answer("/rewind 1", "conversation") + story.preview
    assert story.on_disk() == {"b": b"mine\n", "c": b"agent's\n"}


async def test_a_moved_file_whose_name_was_used_again_is_reported_by_its_last_name(story_with):
    story = story_with()
    await story.turn("Go", write("a", "first\n"), move("a", "b"), write("a", "second\n"))
    answer = await story.answer("/rewind 1")
    for report in (story.preview, answer):
        assert [line for line in report.splitlines() if line.startswith("- ")] == ["- `a` (removed)", "- `b` (removed)"]
    assert story.on_disk() == {}


async def test_a_file_that_comes_back_without_its_typing_is_not_said_to_stay(story_with):
    story = story_with()
    path = put(story, "a", "one\n")
    await story.turn("Go", read("a"), replace("a", "one", "two"), delete("a"))

    async def refuse(*_):
        raise EditorError("no")

    story.desk.files.write = refuse
    story.desk.type(path, "typed\ntwo\n")
    answer = await story.answer("/rewind 1")
    assert story.on_disk() == {"a": b"two\n"}
    assert "only in part:\n\n- `a`: The file is back" in answer
    assert "stay" not in answer


async def test_links_binary_and_huge_files_move_as_they_are(story_with):
    story = story_with()
    put(story, "target", "text\n")
    put(story, "image", b"\0\1\2")
    os.truncate(put(story, "huge", ""), MAX_TEXT_BYTES + 1)
    for name in ("link", "other"):
        (story.root / name).symlink_to("target")
    await story.turn("Go", move("link", "d/link"), move("huge", "d/huge"), delete("image"), delete("other"))
    assert "now leads elsewhere" in results(story)[0].text
    assert sorted(os.listdir(story.root)) == ["d", "target"]
    await story.answer("/rewind 1")
    assert [os.readlink(story.root / name) for name in ("link", "other")] == ["target"] * 2
    assert (story.root / "image").read_bytes() == b"\0\1\2"
    assert (story.root / "huge").stat().st_size == MAX_TEXT_BYTES + 1


async def test_a_folder_moves_to_another_file_system_and_back(story_with):
    story = story_with(BARE)
    if not os.path.isdir("/dev/shm") or os.stat("/dev/shm").st_dev == story.root.stat().st_dev:
        pytest.skip("needs a second file system")
    put(story, "d/a", "one\n").chmod(0o755)
    elsewhere = Path(tempfile.mkdtemp(dir="/dev/shm"))
    try:
        await story.turn("Go", move("d", str(elsewhere / "d")))
        assert (story.on_disk(), (elsewhere / "d/a").stat().st_mode & 0o777) == ({}, 0o755)
        await story.answer("/rewind 1")
        assert (story.on_disk(), os.listdir(elsewhere)) == ({"d/a": b"one\n"}, [])
    finally:
        shutil.rmtree(elsewhere)


async def test_an_editor_that_fails_loses_no_typing(story_with):
    story = story_with()
    path, files = put(story, "d/a", "one\n"), story.desk.files
    story.desk.type(path, "typed\n")

    async def refuse(*_):
        raise EditorError("no")

    files.write = refuse
    await story.turn("Go", move("d", "e"))
    assert "the unsaved text of d/a is still under that name" in results(story)[-1].text
    assert await unsaved_elsewhere(story) == [path]

    files.read = refuse
    await story.turn("Go", move("e", "f"), delete("e/a"))
    assert story.on_disk() == {"e/a": b"one\n"}


async def test_typing_during_the_dialog_stops_a_deletion_and_goes_along_with_a_move(story_with):
    story = story_with()
    story.agent.controls.mode = story.agent.controls.mode.DEFAULT
    path = put(story, "a", "one\n")
    story.user.answer = lambda card, options: story.desk.type(path, story.desk.sees(path) + "typed\n") or "allow"
    await story.turn("Go", delete("a"), move("a", "b"))
    assert sees(story) == {"b": "one\ntyped\ntyped\n"}


async def test_what_the_model_has_read_follows_the_file(story_with):
    story = story_with()
    for name in "ab":
        put(story, name, "old\n")
    steps = together(move("a", "c"), write("a", "again\n"), delete("b"), write("b", "again\n"))
    await story.turn("Go", together(read("a"), read("b")), steps, write("c", "new\n"))
    assert sees(story) == {"a": "again\n", "b": "again\n", "c": "new\n"}
    assert "<notice>" not in "".join(story.remembered)
