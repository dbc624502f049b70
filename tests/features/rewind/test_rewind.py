"""A rewind takes back the agent's changes, and nobody else's."""

import dataclasses
import random
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from acp_server.agent.loop import run_turn
from acp_server.agent.plugin import Expansion
from acp_server.base.display import Diff
from acp_server.conversations.checkpoints import Checkpoint, FileChanged, Splice
from acp_server.conversations.conversation import Conversation
from acp_server.conversations.history import calls_in
from acp_server.features.rewind.records import record, replay
from acp_server.workspace.view import View
from tests.support.gemini import read, replace, say, write
from tests.support.manners import BARE, HOLDING, JETBRAINS, ZED

STORED = TypeAdapter(Checkpoint)


@pytest.mark.parametrize("manner", [ZED, HOLDING, JETBRAINS, BARE], ids=lambda manner: manner.name)
async def test_typing_before_between_after_and_during_the_preview_stays_and_undo_reverses(story_with, manner):
    story = story_with(manner)
    desk, path = story.desk, story.desk.put("a.txt", "a\nb\nc\n")

    def append(line):
        desk.type(path, desk.sees(path) + line + "\n")
        return "both"

    await story.turn("First", replace("a.txt", "a", "A"))
    append("1")
    await story.turn("Second", replace("a.txt", "b", "B"))
    append("2")
    await story.turn("Third", replace("a.txt", "c", "C"))
    append("3")
    assert "| 2 | `Second` | `a.txt` |" in await story.answer("/rewind")

    await story.answer("/rewind 2", lambda card, options: append("4"))
    assert story.user.dialogs[-1][0].blocks[1] == Diff(path, "A\nB\nC\n1\n2\n3\n", "A\nb\nc\n1\n2\n3\n")
    assert desk.sees(path) == "A\nb\nc\n1\n2\n3\n4\n"
    assert story.remembered == ["First"]

    append("5")
    await story.answer("/rewind undo")
    assert desk.sees(path) == "A\nB\nC\n1\n2\n3\n4\n5\n"
    assert "Third" in story.remembered

    await story.answer("/rewind undo")
    await story.turn("Fourth")
    assert desk.sees(path) == "A\nb\nc\n1\n2\n3\n4\n5\n"
    assert story.remembered[:2] == ["First", "Fourth"]
    assert "a.txt: changed" in story.remembered[2]


@pytest.mark.parametrize("manner", [ZED, BARE], ids=lambda manner: manner.name)
async def test_conflicts_are_reported_and_only_an_untouched_new_file_is_removed(story_with, manner):
    story = story_with(manner)
    desk, edited = story.desk, story.desk.put("edited", "old\n")
    await story.turn("Go", replace("edited", "old", "new"), write("ours", "x\n"), write("adopted", "x\n"))
    desk.type(edited, "newer\n")
    desk.type(story.root / "adopted", "x\ntyped\n")

    answer = await story.answer("/rewind 1")

    assert "`ours` (removed)" in answer
    assert "`edited`: The agent's lines have been changed since, near line 1." in answer
    assert "`adopted`: The agent created it, but" in answer
    assert sorted(story.on_disk()) == ["adopted", "edited"]
    assert (desk.sees(edited), desk.sees(story.root / "adopted")) == ("newer\n", "x\ntyped\n")
    await story.answer("/rewind undo")
    assert story.on_disk()["ours"] == b"x\n"


async def test_a_new_file_goes_though_the_editor_has_not_saved_the_agents_edit_of_it(story_with):
    story = story_with(HOLDING)
    await story.turn("Go", write("new", "x\n"), replace("new", "x", "y"))
    assert "`new` (removed)" in await story.answer("/rewind 1")
    assert (story.on_disk(), await story.agent.view.workspace.unsaved.buffer_only()) == ({}, [])


async def test_each_half_goes_back_alone_and_files_then_count_as_unread(story_with):
    story = story_with()
    path = story.desk.put("a", "a\nb\n")
    story.desk.put("other", "unread\n")
    await story.turn("First", read("other"), replace("a", "a", "A"))
    await story.turn("Second", replace("a", "b", "B"))

    assert await story.answer("/rewind 2", "cancel") == "Nothing was changed."
    await story.answer("/rewind 2", "conversation")
    assert (path.read_text(), story.remembered) == ("A\nB\n", ["First"])

    await story.answer("/rewind 1", "files")
    await story.turn("Third", write("other", "blind\n"))
    assert story.on_disk() == {"a": b"a\nb\n", "other": b"unread\n"}
    assert "took these files back to an earlier state: a." in story.remembered[1]


async def test_a_change_that_was_taken_back_cannot_conflict_with_a_later_rewind(story_with):
    story = story_with()
    path = story.desk.put("a", "a\nb\n")
    await story.turn("First", replace("a", "a", "A"))
    await story.turn("Second", replace("a", "b", "B"))
    await story.answer("/rewind 2")
    story.desk.type(path, "A\ntyped\n")
    await story.answer("/rewind 1")
    assert story.desk.sees(path) == "a\ntyped\n"


async def test_formatting_on_save_goes_back_with_its_edit(story_with):
    story = story_with()
    path = story.desk.put("a", "x = 1\n")
    story.desk.buffers.format_on_save = lambda text: text.replace("x=", "x = ")
    await story.turn("Go", replace("a", "x = 1", "x=2"), write("new", "x=3\n"))
    await story.answer("/rewind 1")
    assert story.on_disk() == {path.name: b"x = 1\n"}


@pytest.mark.parametrize(
    "data", [b"\xef\xbb\xbfa\r\nb\r\n", "a\nb".encode("utf-16"), b"caf\xe9 \\n a\nb\r\n"], ids=["bom", "utf16", "latin"]
)
async def test_a_file_comes_back_byte_for_byte(story_with, data):
    story = story_with(BARE)
    path = story.desk.put("a", data)
    await story.turn("Go", replace("a", "b", "B\nC"))
    assert path.read_bytes() != data
    await story.answer("/rewind 1")
    assert path.read_bytes() == data


async def test_restore_goes_to_one_step_of_a_turn(story_with):
    story = story_with()
    await story.turn("Go", write("a", "a\n"), read("a"), write("b", "b\n"))
    assert "| 2 | `write_file` | `b` |" in await story.answer("/restore")
    await story.answer("/restore 2")
    await story.turn("On")
    assert story.on_disk() == {"a": b"a\n"}
    assert [call["name"] for c in story.agent.conversation.contents for call in calls_in(c["parts"])] == [
        "write_file",
        "read_file",
    ]


async def test_a_subagents_edit_is_in_the_sessions_log_before_it_is_made(story_with):
    story = story_with()
    path, log = story.desk.put("a", "old\n"), story.agent.conversation.entries
    await story.turn("Go")
    logged = []
    story.desk.buffers.format_on_save = lambda text: logged.append(log[-1]) or text
    view = View(story.agent.view.workspace)
    helper = dataclasses.replace(story.agent, conversation=Conversation(), view=view, name="helper")
    story.model.will(replace("a", "old", "new"), say("Done."))
    await run_turn(helper, ["Help"], Expansion([{"text": "Help"}]))

    assert [entry.path for entry in logged] == [path]
    await story.answer("/rewind 1")
    assert path.read_text() == "old\n"


async def test_a_damaged_record_or_a_name_that_became_a_link_is_never_written(story_with, tmp_path):
    story = story_with(BARE)
    story.desk.put("damaged", "old\n")
    await story.turn("Go", replace("damaged", "old", "new"), write("linked", "x\n"))
    log = story.agent.conversation.entries
    place = next(place for place, entry in enumerate(log) if isinstance(entry, FileChanged))
    log[place] = dataclasses.replace(log[place], before=[Splice(0, 0, "garbled")])
    (story.root / "linked").symlink_to((story.root / "linked").rename(tmp_path / "moved"))

    await story.answer("/rewind 1", "conversation")

    [preview] = story.user.dialogs[-1][0].blocks
    assert "missing or damaged" in preview.text
    assert "through a link" in preview.text


async def test_mistakes_are_explained(story_with):
    story = story_with()
    assert "no prompt" in await story.answer("/rewind 1")
    assert "no rewind" in await story.answer("/rewind undo")
    await story.turn("Go")
    assert "no checkpoint" in await story.answer("/restore")
    for argument in ("0", "2", "-1", "²", "9" * 5000, "last"):
        assert "is not a number from 1 to 1" in await story.answer(f"/rewind {argument}")
    story.user.present = False
    assert "nobody to ask" in await story.answer("/rewind 1")


async def test_many_edits_of_a_large_file_store_it_once(story_with):
    story = story_with(BARE)
    text = "".join(f"<{number}>\n" for number in range(5000))
    path = story.desk.put("big", text)
    await story.turn("Go", *(replace("big", f"<{number}>", "edited") for number in range(0, 5000, 500)))
    records = [entry for entry in story.agent.conversation.entries if isinstance(entry, FileChanged)]
    assert sum(len(STORED.dump_json(entry)) for entry in records) < 1.3 * len(text)
    await story.answer("/rewind 1")
    assert path.read_text() == text


@pytest.mark.parametrize("long", [[], ["one, two; " * 120, "x" * 1100, " ", ";"]], ids=["short lines", "long lines"])
def test_any_run_of_texts_survives_the_stored_form(long):
    chance = random.Random(1)
    pieces = ["\n", "\n", "a", "b", "\\", "\\n", "é", "\udce9", "😀", *long]

    def text():
        return "".join(chance.choices(pieces, k=chance.randrange(9)))

    for _ in range(60 if long else 300):
        pairs = [(chance.choice([None, text(), text()]), text()) for _ in range(4)]
        previous = [None, *(after for _, after in pairs)]
        records = [record(Path("a"), last, *pair) for last, pair in zip(previous, pairs, strict=False)]
        loaded = [STORED.validate_json(STORED.dump_json(entry)) for entry in records]
        changes = [change for _, change in replay(enumerate(loaded), {0, 1, 2, 3})]
        assert [(change.before and change.before.text, change.after.text) for change in changes] == pairs
