"""A rewind goes by what happened to a write, and not by what was meant."""

import asyncio

import pytest

from acp_server.conversations.checkpoints import ChangeEnded, FileChanged
from acp_server.features.rewind.plugin import Rewind
from acp_server.workspace.formatting import is_formatting
from acp_server.workspace.ports import EditorError
from tests.support.gemini import call, replace, write
from tests.support.manners import BARE, HOLDING, ZED
from tests.support.waiting import until

TEXT = "one\n\ntwo\n\nthree\n"


def on_write(story, number, action):
    """The editor does `action(usual)` for its write of this number."""
    files, usual, count = story.desk.files, story.desk.files.write, iter(range(1, 100))

    async def write(path, text):
        await (action(lambda: usual(path, text)) if next(count) == number else usual(path, text))

    files.write = write


async def refuse(usual):
    raise EditorError("no")


async def drop(usual):
    pass


async def fail_to_save(usual):
    await usual()
    raise EditorError("the disk is full")


def cut_off(story, kind):
    """The log as a kill just after the last entry of this kind leaves it."""
    log = story.agent.conversation.entries
    place = max(place for place, entry in enumerate(log) if isinstance(entry, kind))
    log[place + 1 :] = [entry for entry in log[place + 1 :] if not isinstance(entry, ChangeEnded)]


@pytest.mark.parametrize("manner", [ZED, HOLDING], ids=lambda manner: manner.name)
@pytest.mark.parametrize("typed", [" # mine", "\n", " "])
async def test_typing_just_after_a_write_stays(story_with, manner, typed):
    story = story_with(manner)
    path = story.desk.put("a", TEXT)

    async def write_then_type(usual):
        await usual()
        story.desk.type(path, story.desk.sees(path).replace("three", f"three{typed}"))

    on_write(story, 1, write_then_type)
    await story.turn("Go", replace("a", "one", "1"))
    await story.answer("/rewind 1")
    assert story.desk.sees(path) == TEXT.replace("three", f"three{typed}")


@pytest.mark.parametrize(
    ("sent", "saved", "expected"),
    [
        ("f('a')\nb\n", 'f(\n    "a",\n);\nb\n', True),
        ("import z\nimport b\n", "import b\nimport z\n", True),
        ("a( 1)\nb", "a( 1)\nb\n", True),
        ("a =1\nb\n", "a = 1\nb\n", True),
        ("A\nb\n", "A\nb \n", False),
        ("A\nb\n", "A\nb\n\n", False),
        ("A\nb\n", "A.\nb\n", False),
        ("a=1\nb\n", "a = 1\nb # mine\n", False),
    ],
)
def test_what_is_plainly_the_formatters(sent, saved, expected):
    assert is_formatting("a\nb\n", sent, saved) is expected


@pytest.mark.parametrize("fault", [refuse, drop, fail_to_save])
async def test_a_write_that_went_wrong_hides_no_earlier_edit(story_with, fault):
    story = story_with()
    path = story.desk.put("a", TEXT)
    on_write(story, 2, fault)
    await story.turn("Go", replace("a", "one", "1"), replace("a", "1", "uno"))
    await story.answer("/rewind 1")
    assert story.desk.sees(path) == TEXT


@pytest.mark.parametrize("fault", [refuse, drop])
async def test_a_rewind_whose_write_went_wrong_says_so_and_can_be_repeated(story_with, fault):
    story = story_with()
    path = story.desk.put("a", TEXT)
    on_write(story, 2, fault)
    await story.turn("Go", replace("a", "one", "1"))
    assert "stay as they are:\n\n- `a`" in await story.answer("/rewind 1", "files")
    await story.answer("/rewind 1")
    assert story.desk.sees(path) == TEXT


async def test_a_file_that_the_user_made_after_ours_failed_is_not_removed(story_with):
    story = story_with(BARE)
    blocker = story.desk.put("pkg", "")
    await story.turn("Go", write("pkg/__init__.py", ""))
    blocker.unlink()
    blocker.mkdir()
    story.desk.put("pkg/__init__.py", "")
    await story.answer("/rewind 1", "conversation")
    assert story.user.dialogs[-1][0].blocks[0].text.endswith("No file differs.")


async def test_after_a_kill_an_edit_is_looked_for_and_a_new_file_is_left(story_with):
    story = story_with(BARE)
    path = story.desk.put("a", TEXT)
    await story.turn("Go", replace("a", "one", "1"))
    cut_off(story, FileChanged)
    await story.turn("On", write("new", ""))
    cut_off(story, FileChanged)
    assert "`new`: A change to it has no known outcome" in await story.answer("/rewind 1")
    assert story.on_disk() == {path.name: TEXT.encode(), "new": b""}


@pytest.mark.parametrize("killed", [False, True])
async def test_a_rewind_that_is_cut_short_says_how_far_it_came_and_can_be_finished(story_with, killed):
    story = story_with()
    paths = [story.desk.put(name, TEXT) for name in "abc"]
    await story.turn("Go", *(replace(name, "one", "1") for name in "abc"))
    log, at_the_kill = story.agent.conversation.entries, []

    async def hang(usual):
        at_the_kill.extend(log)
        await asyncio.Event().wait()

    on_write(story, 2, hang)
    story.user.answer = "both"
    rewinding = story.start_prompt("/rewind 1")
    await until(lambda: at_the_kill)
    story.cancel()
    await rewinding
    if killed:
        log[:], story.user.events = at_the_kill, []
        story.agent.plugins[1] = Rewind(story.shadows, lambda: False, lambda work: None)

    await story.turn("Look")
    [notice] = story.user.notices
    assert "Went back: a. May not have: b, c." in notice
    assert "Went back: a." in story.model.turns[-1].text
    await story.answer("/rewind 1")
    assert [story.desk.sees(path) for path in paths] == [TEXT] * 3


async def test_a_write_with_no_known_outcome_is_never_merged_out(story_with):
    story = story_with()
    path = story.desk.put("a", TEXT)
    on_write(story, 1, drop)
    await story.turn("Go", replace("a", "one", "1"))
    story.desk.type(path, "two\n\nthree\n")
    await story.answer("/rewind 1", "conversation")
    assert "`a`: A change to it has no known outcome" in story.preview


async def test_the_users_undo_of_one_edit_does_not_confuse_the_one_before(story_with):
    story = story_with()
    path = story.desk.put("a", "def f():\n    return 1\nend\n")
    await story.turn("Go", replace("a", "return 1", "x = 2"), replace("a", "    x = 2", "    return 1\n    x = 2"))
    story.desk.type(path, "def f():\n    x = 2\nend\n")
    await story.answer("/rewind 1")
    assert story.desk.sees(path) == "def f():\n    return 1\nend\n"


async def test_an_undo_in_the_editor_just_after_a_rewind_is_the_users(story_with):
    story = story_with(commands=True)
    path = story.desk.put("a", TEXT)
    await story.turn("Go", story.shell("echo four >> a"))
    await story.answer("/rewind 1")
    assert story.desk.sees(path) == TEXT
    story.desk.type(path, f"{TEXT}four\n")
    assert (await story.agent.view.workspace.read(path)).text == f"{TEXT}four\n"


async def test_a_delete_that_was_killed_before_it_began_brings_no_unsaved_text_back(story_with):
    story = story_with()
    path = story.desk.put("a", TEXT)
    story.desk.type(path, TEXT + "typed\n")
    await story.turn("Go", call("delete_file", file_path="a"))
    cut_off(story, FileChanged)
    path.write_text(TEXT)
    story.desk.buffers.discard(path)

    await story.answer("/rewind 1", "conversation")

    assert "No file differs" in story.preview


async def test_a_rewind_does_not_bring_back_a_file_that_the_user_saved_and_deleted(story_with):
    story = story_with()
    path = story.desk.put("a", TEXT)
    await story.turn("Go", replace("a", "one", "1"))
    story.desk.type(path, story.desk.sees(path) + "typed\n")
    story.desk.buffers.save(path)
    path.unlink()

    await story.answer("/rewind 1", "conversation")

    assert "deleted since" in story.preview


async def test_a_line_of_the_agents_that_the_user_brought_back_is_reported(story_with):
    story = story_with()
    path = story.desk.put("a", "if:\n  run\n  stop\n")
    await story.turn("Go", replace("a", "run", "walk"), replace("a", "  walk\n", ""))
    story.desk.type(path, "  walk\n  stop\n")

    await story.answer("/rewind 1", "conversation")

    assert "stay as they are" in story.preview
