"""The summary that is prepared ahead, through the real process."""

import dataclasses
import json

import pytest

from tests.support.chat_server import ChatServer, says
from tests.support.gemini import held, say
from tests.support.project import MODEL
from tests.support.waiting import until

NEAR, DUE = 450_000, 550_000  # of a window of a million


async def turn(editor, model, words, size):
    """The API says that the request had `size` tokens."""
    model.will(
        dataclasses.replace(
            say(" ".join(f"{words}{n}" for n in range(300))), response={"usageMetadata": {"promptTokenCount": size}}
        )
    )
    assert await editor.prompt(words) == "end_turn"
    return model.turns[-1].text


async def begin_preparing(editor, model):
    model.aside(summary := held(say("Otters were discussed.")))
    await turn(editor, model, "first", NEAR)
    await turn(editor, model, "second", DUE)
    await until(summary.hold.reached.is_set)
    return summary


async def test_no_turn_waits_for_it_and_it_is_used_once_ready(launch, project, model):
    hooks = {"PreCompress": [{"hooks": [{"type": "command", "command": "echo ran >> hook.log"}]}]}
    cost = {"prices": {MODEL: {"input": 1, "output": 1}}}
    project.write("~/.gemini/settings.json", json.dumps({"hooks": hooks, "acpServer": {"cost": cost}}))
    editor = await launch()
    summary = await begin_preparing(editor, model)

    assert "first7" in await turn(editor, model, "third", DUE)
    assert not project.path("hook.log").exists()
    updates = len(editor.updates("usage_update"))
    summary.release()
    await editor.until(lambda: len(editor.updates("usage_update")) > updates)
    await editor.prompt("/cost")
    assert "| compression |" in editor.said

    history = await turn(editor, model, "fourth", 5_000)
    assert [text in history for text in ("Otters were", "first7", "second7")] == [True, False, True]
    assert (project.path("hook.log").read_text(), len(model.requests) - len(model.turns)) == ("ran\n", 1)


@pytest.mark.slow
async def test_a_rewind_gives_it_up_and_a_full_window_waits_for_the_next(editor, model):
    summary = await begin_preparing(editor, model)

    await editor.prompt("/rewind 2")

    await until(summary.hold.abandoned.is_set)
    model.aside(again := held(say("Voles were discussed.")))
    await turn(editor, model, "other", 900_000)
    await until(again.hold.reached.is_set)

    model.will(say("Done."))
    waiting = editor.start_prompt("more")
    await editor.until(lambda: "Summarising" in editor.said)  # the window is too full to go on without it
    again.release()
    await waiting
    assert "Voles were" in model.turns[-1].text


@pytest.mark.slow
async def test_a_change_of_provider_gives_it_up(launch, project, model):
    server = ChatServer()
    provider = {"baseUrl": server.url, "models": {"big": {"contextWindow": 2**20}}}
    project.write("~/.gemini/settings.json", json.dumps({"acpServer": {"providers": {"box": provider}}}))
    editor = await launch()
    summary = await begin_preparing(editor, model)

    await editor.prompt("/model box/big")
    server.will(says("Voles were discussed."), says("Done."))
    await editor.prompt("third")

    await until(summary.hold.abandoned.is_set)
    server.close()
    assert "Voles were" in json.dumps(server.bodies[-1])


@pytest.mark.slow
async def test_it_ends_with_the_session(editor, model):
    summary = await begin_preparing(editor, model)
    await editor.request("session/close", sessionId=editor.session_id)
    await until(summary.hold.abandoned.is_set)
