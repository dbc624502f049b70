"""What a call shows counts as seen only once the model has had the result."""

import pytest

from acp_server.agent.events import CallEnded
from acp_server.plugins.changes import ChangeNotices
from acp_server.workspace.errors import FileError
from tests.support.gemini import read, replace, say, together, write
from tests.support.inprocess import Chat
from tests.support.manners import ZED


async def test_a_write_beside_its_read_is_refused_and_a_step_later_is_not(model, tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("one\ntwo\n")
    model.will(together(read("a.txt"), write("a.txt", "blind\n")), write("a.txt", "informed\n"), say("Done."))
    chat = Chat(model, tmp_path, ChangeNotices())

    await chat.prompt("Go.")

    assert [ended.failed for ended in chat.user.saw(CallEnded)] == [False, True, False]
    assert path.read_text() == "informed\n"


async def test_a_read_still_counts_after_an_edit_in_its_step(model, tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("one\ntwo\n")
    model.will(together(read("a.txt"), replace("a.txt", "one", "1")), write("a.txt", "all new\n"), say("Done."))

    await Chat(model, tmp_path, ChangeNotices()).prompt("Go.")

    assert path.read_text() == "all new\n"


async def test_typing_that_a_read_in_the_same_step_shows_is_kept(desk):
    path = desk.put("a.txt", "one\ntwo\nthree\n")
    await desk.read(path)
    desk.type(path, "one\ntwo\nthree\ntyped\n")
    desk.view.start_step()

    await desk.read(path)
    await desk.write(path, "1\ntwo\nthree\n")

    assert desk.sees(path) == "1\ntwo\nthree\ntyped\n"


async def test_an_overlap_or_a_deletion_stops_every_write_of_its_step(desk):
    typed, deleted = desk.put("a.txt", "one\n"), desk.put("b.txt", "one\n")
    await desk.read(typed)
    await desk.read(deleted)
    desk.type(typed, "typed\n")
    deleted.unlink()
    desk.view.start_step()

    for path in (typed, typed, deleted, deleted):
        with pytest.raises(FileError):
            await desk.write(path, "ours\n")

    desk.view.start_step()
    for path in (typed, deleted):
        assert (await desk.write(path, "ours\n")).after == "ours\n"


async def test_the_card_leaves_out_a_line_end_that_the_editor_adds(model, desk_with):
    desk = desk_with(ZED)
    desk.buffers.format_on_save = lambda text: text.rstrip() + "\n"
    path = desk.put("a.txt", "one\nlast")
    model.will(replace("a.txt", "one", "1"), say("Done."))
    chat = Chat(model, desk.root, files=desk.files)

    await chat.prompt("Go.")

    [ended] = chat.user.saw(CallEnded)
    assert (ended.card.blocks[0].new, path.read_text()) == ("1\nlast", "1\nlast\n")
    assert "formatting" not in ended.text
