"""Stored conversations, through the real server."""

import json
import os
import random
import shutil
from pathlib import Path

import pytest

from tests.support.editor import HOLDING, RpcError
from tests.support.gemini import held, read, replace, say, shell, together, write
from tests.support.project import API_KEY, kill_group

SAMPLES = Path(__file__).with_name("samples")
KILLS = int(os.environ.get("ACP_TESTS_KILLS", "1"))
KILLS_IN_A_CONVERSATION = 10  # each load replays all before it
NEWER_UPDATES = {"session": {"notices": {}, "compaction": {}}}


async def reopen(editor, session_id, method="session/load"):
    editor.buffers.roots.append(editor.project.root)
    reply = await editor.request(method, sessionId=session_id, cwd=str(editor.project.root), mcpServers=[])
    editor.session_id = reply.get("sessionId", session_id)
    return {option["id"]: option["currentValue"] for option in reply["configOptions"]}


async def kill(editor):
    kill_group(editor.process)
    await editor.process.wait()


def asked(editor):
    return [update["content"]["text"] for update in editor.updates("user_message_chunk")]


@pytest.mark.slow
async def test_a_killed_conversation_is_replayed_forked_saved_and_deleted(launch, project, model):
    project.write("a.txt", f"apples\n{API_KEY}\n")
    first = await launch(HOLDING, mode="yolo")
    second = await launch(HOLDING, session=False, capabilities=HOLDING.capabilities | NEWER_UPDATES)
    await second.initialize()
    session = first.session_id
    await first.request("session/set_model", sessionId=session, modelId="pro")
    await first.request("session/set_config_option", sessionId=session, configId="thinking", value="low")
    assert (await second.request("session/list"))["sessions"] == []
    pause = held(say("Hm. "), read("a.txt"))
    model.will(pause, replace("a.txt", "apples", "figs"), shell("touch started; sleep 20"))
    turn = first.start_prompt("Swap the fruit.")
    await first.until(lambda: first.said)
    steered = await first.request("_session/steering", sessionId=session, prompt=[{"type": "text", "text": "Figs!"}])
    pause.release()
    await first.until(project.path("started").exists)
    assert steered == {"outcome": "injected"}
    assert "Figs!" in model.turns[1].text
    with pytest.raises(RpcError, match="open in another"):
        await reopen(second, session)
    turn.cancel()
    await kill(first)

    log = project.path(f"~/.local/share/acp-server/conversations/{session}.jsonl")
    stored = log.read_bytes()
    assert await reopen(second, session) == {"mode": "default", "model": "pro", "thinking": "low"}
    assert log.read_bytes() == stored
    assert not [line for line in stored.decode().splitlines() if API_KEY in line and "file_changed" not in line]
    assert asked(second) == ["Swap the fruit.", "Figs!"]
    assert [card["status"] for card in second.cards] == ["completed", "completed", "failed"]
    assert second.cards[1]["content"][-1]["newText"].startswith("figs")
    assert "sleep 20" in second.cards[2]["title"]
    [listed] = (await second.request("session/list", cwd=str(project.root)))["sessions"]
    assert (listed["sessionId"], listed["title"]) == (session, "Swap the fruit.")
    assert any("YOLO" in notice["title"] for notice in second.updates("notice"))

    await reopen(second, session, "session/fork")
    await second.request("session/delete", sessionId=session)
    for prompt in ("/chat save fruit", "/chat share talk.md", "/clear", "Afresh."):
        await second.prompt(prompt)
    assert "Swap the fruit." in second.text("talk.md")
    assert "Swap the fruit." not in model.turns[-1].text
    await second.prompt("/chat resume fruit")
    await second.prompt("Again.")
    assert "Swap the fruit." in model.turns[-1].text
    assert "Afresh." not in model.turns[-1].text
    assert second.updates("usage_update")[-1]["used"] >= model.turns[-1].tokens
    for unknown in (session, "../credentials"):
        with pytest.raises(RpcError, match="no conversation"):
            await reopen(second, unknown)

    folder = project.write("~/.gemini/tmp/project/.project_root", str(project.root)).parent / "chats"
    folder.mkdir()
    shutil.copy(SAMPLES / "gemini-cli.jsonl", folder / "session-1.jsonl")
    imported = await project.run(*project.command, "sessions", "import")
    assert "Swap the apples for figs." in imported.stdout, imported.stderr
    await second.prompt(f"/resume {imported.stdout.split()[0]}")
    await second.prompt("And then?")
    assert "Still figs." in model.turns[-1].text
    assert "File not found" in json.dumps(model.turns[-1].contents)

    model.aside(say("All about figs."))
    await second.prompt("/compress")
    [compaction] = second.updates("compaction_update")
    assert compaction["summary"] == [{"type": "text", "text": "All about figs."}]


@pytest.mark.parametrize("first", range(0, KILLS, KILLS_IN_A_CONVERSATION))
@pytest.mark.slow
async def test_a_kill_at_any_moment_loses_nothing_that_was_shown_as_finished(launch, project, model, first):
    """`ACP_TESTS_KILLS=200` is the full run."""
    project.write("a.txt", "apples\n")
    chance, finished = random.Random(6 + first), set()
    editor = await launch(HOLDING, mode="autoEdit")
    session = editor.session_id
    await editor.prompt("The word is marmalade.")
    for number in range(first, min(first + KILLS_IN_A_CONVERSATION, KILLS)):
        model.will(*(together(say("So."), read("a.txt"), write(f"{number}-{step}.txt", "x")) for step in range(4)))
        moment = len(editor.frames) + chance.randrange(1, 35)
        turn = editor.start_prompt(f"Round {number}.")
        await editor.until(lambda editor=editor, moment=moment, turn=turn: len(editor.frames) >= moment or turn.done())
        turn.cancel()
        await kill(editor)
        finished |= {card["toolCallId"] for card in editor.cards if card["status"] == "completed"}

        editor = await launch(HOLDING, session=False)
        await editor.initialize()
        await reopen(editor, session)
        model.forget_script()
        assert finished <= {card["toolCallId"] for card in editor.cards if card["status"] == "completed"}
        assert await editor.prompt("Go on.") == "end_turn"
        assert "marmalade" in model.turns[-1].text
