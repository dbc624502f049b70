"""What a call shows counts as seen only once the model has had the result."""

import pytest

from acp_server.agent.events import CallEnded, Stop
from acp_server.agent.plugin import Halt, Plugin
from acp_server.agent.tool import Result
from acp_server.conversations.compaction import Summarised
from acp_server.conversations.entries import Rewound
from acp_server.features.files.pairing import ChangeNotices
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


async def test_typing_that_a_read_in_the_same_step_shows_is_kept(model, tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("one\ntwo\nthree\n")
    chat = Chat(model, tmp_path)
    model.will(read("a.txt"), say("Read."))
    await chat.prompt("Look.")
    path.write_text("one\ntwo\nthree\ntyped\n")
    model.will(together(read("a.txt"), write("a.txt", "1\ntwo\nthree\n")), say("Done."))

    await chat.prompt("Go.")

    assert path.read_text() == "1\ntwo\nthree\ntyped\n"


async def test_an_overlap_or_a_deletion_stops_every_write_of_its_step(model, tmp_path):
    typed, deleted = tmp_path / "a.txt", tmp_path / "b.txt"
    for path in (typed, deleted):
        path.write_text("one\n")
    chat = Chat(model, tmp_path)
    model.will(read("a.txt"), read("b.txt"), say("Read."))
    await chat.prompt("Look.")
    typed.write_text("typed\n")
    deleted.unlink()
    writes = [write(name, "ours\n") for name in ("a.txt", "b.txt")]
    model.will(together(*writes, *writes), together(*writes), say("Done."))

    await chat.prompt("Go.")

    assert [ended.failed for ended in chat.user.saw(CallEnded)][2:] == [True] * 4 + [False] * 2


@pytest.mark.parametrize("lost_by", ["a refused prompt", "a withheld result", "a rewind", "a summary"])
async def test_a_read_that_the_model_does_not_have_does_not_count(model, tmp_path, lost_by):
    class Guard(Plugin):
        async def before_turn(self, agent, prompt):
            if lost_by == "a refused prompt" and "@" in prompt[0]["text"]:
                raise Halt(Stop.END_TURN)
            return prompt

        async def after_call(self, agent, call, result):
            return Result("Withheld.") if lost_by == "a withheld result" and not result.failed else result

    (tmp_path / "a.txt").write_text("mine\n")
    chat = Chat(model, tmp_path, Guard())
    await chat.prompt("Look at @a.txt")
    if entry := {"a rewind": Rewound(0), "a summary": Summarised(1, "Looked.")}.get(lost_by):
        chat.agent.conversation.append(entry)
    model.will(write("a.txt", "guess\n"), say("Done."))

    await chat.prompt("Go.")

    assert "have not read" in model.result
    assert (tmp_path / "a.txt").read_text() == "mine\n"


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
