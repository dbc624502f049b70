"""Cancels and new prompts at awkward moments."""

import asyncio
import itertools

from acp_server.agent.events import CallRunning
from tests.support.buffers import Buffers
from tests.support.desk import Files
from tests.support.editor import HOLDING
from tests.support.gemini import held, read, replace, say, think, together, write
from tests.support.inprocess import Chat
from tests.support.waiting import until


async def test_a_cancel_after_any_event_leaves_cards_closed_and_a_history_that_the_api_takes(model, project):
    steps = [together(think("Hm."), say("So,"), read("a"), read("b")), together(replace("a", "1", "2"), read("a"))]
    for moment in itertools.count(1):
        project.write("a", "1\n")
        chat = Chat(model, project.root, files=Files(Buffers(HOLDING, project.root)))
        model.will(*steps)

        def emit(event, chat=chat, moment=moment):
            chat.user.events.append(event)
            if len(chat.user.events) == moment:
                chat.cancel()

        chat.user.emit = emit
        if await chat.prompt("Go.") == "end_turn":
            break
        model.forget_script()
        assert await chat.prompt("And now?") == "end_turn"
    assert moment > 10


async def test_a_cancel_that_comes_with_the_approval_wins(model, project):
    chat = Chat(model, project.root)
    chat.user.answer = lambda card, options: chat.cancel() or "allow"
    model.will(write("a", "x"))

    assert await chat.prompt("Go.") == "cancelled"

    await chat.prompt("And now?")
    assert model.result.startswith("Not run")
    assert not chat.user.saw(CallRunning)
    assert not project.path("a").exists()


async def test_a_new_prompt_takes_over_from_those_before_it(model, project):
    chat = Chat(model, project.root)
    model.will(stream := held(say("Half")))
    first = chat.start_prompt("One.")
    await until(lambda: stream.waiting)

    stops = await asyncio.gather(first, chat.start_prompt("Two."), chat.start_prompt("Three."))

    assert stops == ["cancelled", "cancelled", "end_turn"]
    assert stream.abandoned
    assert model.turns[-1].text.startswith("One.\nHalf\n")
    assert model.turns[-1].text.endswith("Three.")


async def test_a_file_attached_to_a_prompt_that_was_never_sent_does_not_count_as_seen(model, project):
    project.write("a", "precious\n")
    project.write("b", "")
    files = Files(Buffers(HOLDING, project.root))
    chat = Chat(model, project.root, files=files)
    read_buffer = files.read

    async def cancel_at_b(path):
        if path.name == "b":
            chat.cancel()
            await asyncio.sleep(30)
        return await read_buffer(path)

    files.read = cancel_at_b
    assert await chat.prompt("See @a and @b") == "cancelled"
    model.will(write("a", "blind\n"))
    await chat.prompt("Write.")

    assert files.buffers.text(project.path("a")) == "precious\n"
