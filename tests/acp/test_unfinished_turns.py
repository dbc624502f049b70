"""A turn that did not finish says so in a replay, and a retry takes it up without doubling the prompt."""

import json

import pytest

from tests.support.connection import RpcError
from tests.support.gemini import fail, held, read, say, shell

IMAGE = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}
WORDS = {"type": "text", "text": "What is this?"}
DENIED = fail(403, "PERMISSION_DENIED", "Billing is off")
REFUSED = fail(400, "INVALID_ARGUMENT", "No images here")


def thread(editor):
    """Each chunk of the replay: an ending's outcome, or else its text or type."""
    updates = (frame.get("params", {}).get("update", {}) for frame in editor.frames)
    return [
        update.get("_meta", {}).get("acp-server/ending", {}).get("outcome")
        or update["content"].get("text", update["content"]["type"])
        for update in updates
        if update.get("sessionUpdate", "").endswith("_chunk")
    ]


async def fails(editor, *prompt):
    with pytest.raises(RpcError, match=r"Billing is off|No images here"):
        await editor.prompt(*prompt)


async def retry(editor, *prompt):
    meta = {"acp-server/retry": True}
    await editor.request("session/prompt", sessionId=editor.session_id, prompt=prompt, _meta=meta)


@pytest.mark.slow
async def test_a_replay_says_how_each_unfinished_turn_ended(launch, editor, model):
    model.will(held(say("One")), DENIED, shell("touch made"), held(say("Four")))
    turn = editor.start_prompt("First")
    await editor.until(lambda: "One" in thread(editor))
    await editor.request("_session/steering", sessionId=editor.session_id, prompt=[IMAGE])
    editor.cancel()
    await turn
    await fails(editor, "Second")
    assert IMAGE["data"] in json.dumps(model.turns[-1].contents)
    editor.answer = "cancelled"
    assert await editor.prompt("Third") == "cancelled"
    editor.send_request("session/prompt", sessionId=editor.session_id, prompt=[WORDS])
    await editor.until(lambda: "Four" in thread(editor))
    await editor.close()

    reloaded = await editor.reloaded(launch)

    assert thread(reloaded) == [
        *("First", "One", "image", "stopped"),
        *("Second", "failed"),
        *("Third", "stopped"),
        *("What is this?", "Four", "interrupted"),
    ]
    assert "Billing is off" in json.dumps(reloaded.frames)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "results"),
    [([DENIED], 0), ([REFUSED], 0), ([read("app.py"), DENIED], 1)],
    ids=["at once", "retracted", "after a step"],
)
async def test_a_retry_does_not_double_the_prompt(launch, editor, project, model, before, results):
    project.write("app.py", "a = 1\n")
    model.will(*before, DENIED, say("A cat."))
    await fails(editor, WORDS, IMAGE)
    with pytest.raises(RpcError, match="Billing is off"):
        await retry(editor, WORDS, IMAGE)

    await retry(editor, WORDS, IMAGE)

    sent = json.dumps(model.turns[-1].contents)
    assert (sent.count(WORDS["text"]), sent.count(IMAGE["data"]), sent.count("functionResponse")) == (1, 1, results)
    await editor.kill()
    assert thread(await editor.reloaded(launch)) == ["What is this?", "image", "failed", "failed", "A cat."]


@pytest.mark.slow
async def test_a_retry_of_anything_but_the_unfinished_prompt_is_an_ordinary_one(editor, model):
    model.will(say("A cat."), DENIED, say("A picture."))
    await editor.prompt(WORDS)
    with pytest.raises(RpcError, match="Billing is off"):
        await retry(editor, WORDS)

    await retry(editor, WORDS, IMAGE)

    sent = json.dumps(model.turns[-1].contents)
    assert (sent.count(WORDS["text"]), sent.count(IMAGE["data"])) == (3, 1)


@pytest.mark.slow
@pytest.mark.parametrize("asks", [True, False])
async def test_refused_credentials_are_marked_in_a_replay_and_on_request_in_the_error(launch, model, asks):
    editor = await launch(capabilities={"_meta": {"acp-server/ending": asks}})
    model.will(DENIED, REFUSED)
    await fails(editor, "First")
    await fails(editor, "Second")
    live = [frame["error"].get("data") for frame in editor.frames if "error" in frame]
    await editor.close()

    updates = (frame.get("params", {}).get("update", {}) for frame in (await editor.reloaded(launch)).frames)
    replayed = [update["_meta"] for update in updates if "acp-server/ending" in update.get("_meta", {})]

    assert [meta["acp-server/ending"].get("needsSignIn") for meta in replayed] == [True, None]
    assert live == (replayed if asks else [None, None])
