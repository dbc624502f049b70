"""What the user sends during a turn passes the same hooks as a prompt."""

import asyncio

import pytest

from tests.support.gemini import held, read, say
from tests.support.hooks import group, hooked, specific
from tests.support.waiting import until


def guard(event):
    if "password" in event["prompt"]:
        return {"decision": "deny", "reason": "No passwords."}
    return (
        {"continue": False, "stopReason": "Enough."}
        if "halt" in event["prompt"]
        else specific(additionalContext="Vetted.")
    )


async def steer(chat, model, pause, *messages):
    turn = chat.start_prompt("Go.")
    await until(lambda: model.requests)
    for message in messages:
        assert chat.session.steer([message])
    if pause:
        pause.release()
    else:
        chat.cancel()
    return await turn


@pytest.mark.parametrize("ending", ["call", "answer", "cancel"])
async def test_each_message_is_judged_however_the_step_ends(ending, model, project, env):
    pause = held(read("a.txt") if ending == "call" else say("Hm."))
    model.will(pause, say("Done."))
    async with hooked(model, project, BeforeAgent=[group(guard)]) as chat:
        await steer(chat, model, None if ending == "cancel" else pause, "My password is figs", "Use pears")
        if ending == "cancel":
            await chat.prompt("/hooks")  # no turn, so nothing is sent
            await chat.prompt("Go on.")

    sent = str(model.requests[-1].contents)
    assert "figs" not in sent + str(chat.agent.conversation.entries)
    assert "{'text': 'Use pears'}, {'text': " in sent
    assert sent.count("Vetted.") == (3 if ending == "cancel" else 2)
    assert sum("No passwords." in notice for notice in chat.user.notices) == 1


@pytest.mark.parametrize(("message", "said"), [("My password", "No passwords."), ("Now halt", "Enough.")])
async def test_no_step_follows_an_answer_for_words_that_were_turned_away(message, said, model, project, env):
    model.will(pause := held(say("Hm.")))
    async with hooked(model, project, BeforeAgent=[group(guard)]) as chat:
        assert await steer(chat, model, pause, message) == "end_turn"

    assert len(model.requests) == 1
    assert sum(said in notice for notice in chat.user.notices) == 1


async def test_a_cancel_during_the_hook_does_not_let_the_words_past(model, project, env):
    judged = []

    async def slow_at_first(event):
        judged.append(event["prompt"])
        if len(judged) == 2:
            await asyncio.Event().wait()
        return guard(event)

    model.will(pause := held(say("Hm.")))
    async with hooked(model, project, BeforeAgent=[group(slow_at_first)]) as chat:
        steering = asyncio.create_task(steer(chat, model, pause, "My password is figs"))
        await until(lambda: len(judged) == 2)
        chat.cancel()
        assert await steering == "cancelled"

    assert judged == ["Go.", "My password is figs", "My password is figs"]
    assert "figs" not in str(chat.agent.conversation.entries)
