"""The first release's conversations, checkpoints and saved chats, opened by today's server."""

import contextlib
import dataclasses
import json
import re
from pathlib import Path

import pytest

from tests.support.chat_server import ChatServer, says
from tests.support.gemini import read, say
from tests.support.manners import ZED
from tests.support.transcript import Transcript

pytestmark = pytest.mark.slow

WORK, PLAN = "4fe25254-6fba-4bce-8a19-a84344525d50", "8f8cf647-b770-46e0-8214-cb6b703eea0e"
SESSION_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
MESSAGES = ("user_message_chunk", "agent_thought_chunk", "agent_message_chunk")


@pytest.fixture
def sample(restore, project, model):
    sample = restore("conversations")
    for log in project.path("~/.local/share/acp-server/conversations").glob("*.jsonl"):
        entries = (json.loads(line)["entry"] for line in log.read_bytes().splitlines()[1:])
        model.accept_signatures(entry for entry in entries if entry["type"] == "replied")
    return sample


@pytest.fixture
def load(launch, project):
    async def load(session_id, manner=ZED):
        editor = await launch(manner, session=False)
        editor.session_id = session_id
        await editor.initialize()
        cwd = str(project.root)
        editor.session = await editor.request("session/load", sessionId=session_id, cwd=cwd, mcpServers=[])
        return editor

    return load


def shown(updates):
    """Each message and finished card, in order. A card's blocks follow it, so that a later version may add some."""
    panel = Transcript()
    panel.frames = [{"method": "session/update", "params": {"sessionId": "", "update": each}} for each in updates]
    cards = iter(panel.cards)
    for update in updates:
        if update["sessionUpdate"] in MESSAGES:
            yield update["sessionUpdate"], update["content"]
        elif update["sessionUpdate"] == "plan":
            yield "plan", update["entries"]
        elif update["sessionUpdate"] == "tool_call":
            card = next(cards)
            yield "card", [card[key] for key in ("title", "kind", "status", "locations")]
            yield from (("block", block) for block in card["content"])


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("name", "session_id"), [("work", WORK), ("plan", PLAN)])
async def test_the_replay_and_the_next_request_hold_all_that_the_releases_did(sample, load, model, name, session_id):
    editor = await load(session_id, dataclasses.replace(ZED, name="other"))  # Zed's cards of commands have changed

    today = shown(editor.updates())
    for item in shown(sample.seen(f"{name}-replay.jsonl")):
        assert item in today  # which uses up all before it, so the order is checked too

    await editor.prompt("Go on.")
    assert model.turns[-1].contents == sample.seen(f"{name}-request.jsonl")


async def test_titles_controls_and_what_was_set_aside_are_still_there(sample, load, model, project):
    editor = await load(PLAN)

    listed = (await editor.request("session/list", cwd=str(project.root)))["sessions"]
    titles = {each["sessionId"]: each["title"] for each in listed}
    assert titles == {WORK: "Rename the soup in @menu.txt @hours.txt", PLAN: "New chairs"}
    controls = {option["id"]: option["currentValue"] for option in editor.session["configOptions"]}
    assert controls == {"mode": "autoEdit", "model": "pro", "thinking": "low"}

    sent = sample.seen("plan-request.jsonl")
    model.will(read(re.search(r"left out is in (\S+)", sent[0]["parts"][0]["text"])[1]), say("Twelve."))
    await editor.prompt("How many were there?")
    assert "There are twelve." in model.result
    await editor.prompt("/plan copy")
    assert editor.said.count("1. Count the chairs.\n2. Paint them.") == 1


async def test_a_rewind_restores_the_exact_files_and_keeps_the_typing(sample, load, project):
    before = files_in(project.root)
    editor = await load(WORK)
    editor.open("menu.txt")
    editor.append("menu.txt", "typed today\n")

    await editor.prompt("/rewind 1")

    assert files_in(project.root) == {
        "menu.txt": b"soup\nfish\ncake\ntyped before\ntyped between\ntyped today\n",
        "prices.txt": "soup 4\r\ncafé 2\r\n".encode("utf-8-sig"),
        "hours.txt": b"nine to five\n",
        "stock.txt": b"flour\n",
        "old.txt": b"to be moved\n",
        "open.sh": b"#!/bin/sh\necho open\n",
        "logo.png": before["logo.png"].removesuffix(b"\0\xff"),
        "chairs.txt": b"12\n",  # the other conversation's
    }
    assert project.path("open.sh").stat().st_mode & 0o777 == 0o755

    await editor.prompt("/rewind undo")
    assert files_in(project.root) == before | {"menu.txt": before["menu.txt"] + b"typed today\n"}


async def test_a_rewind_goes_back_through_a_summary_and_takes_a_subagents_file(sample, load, model, project):
    editor = await load(PLAN)

    await editor.prompt("/rewind 2")
    await editor.prompt("Go on.")

    assert not project.path("chairs.txt").exists()
    assert "The plan stands." in model.turns[-1].text
    assert "welve" not in model.turns[-1].text


async def test_a_saved_chat_resumes_with_its_history_and_its_plan(sample, launch, model):
    model.invalidate_signatures()  # as for the release: the plan's path has changed within a signed call
    editor = await launch()

    await editor.prompt("/chat list")
    assert "chairs" in editor.said
    await editor.prompt("/chat resume chairs")
    await editor.prompt("Go on.")

    sent = SESSION_ID.sub(editor.session_id, json.dumps(sample.seen("saved-request.jsonl")))
    assert model.turns[-1].contents[:-1] == json.loads(sent)[:-1]
    plan = Path(re.search(r"approved the plan in (\S+\.md)", sent)[1])
    assert plan.read_text() == "# Plan\n\n1. Count the chairs.\n2. Paint them.\n"


async def test_a_conversation_with_the_users_own_model_goes_on_there_unasked(restore, load, model, project):
    sample = restore("own-model")
    [log] = project.path("~/.local/share/acp-server/conversations").glob("*.jsonl")
    settings = project.path("~/.gemini/settings.json")
    project.env["BOX_KEY"] = "made-up-box-key"
    with contextlib.closing(ChatServer()) as box:
        settings.write_text(re.sub(r'http://[^"]+', box.url, settings.read_text()))
        box.will(says("Ok."))
        editor = await load(log.stem)

        await editor.prompt("Go on.")

    assert box.bodies[-1]["messages"][1:] == sample.seen("request.jsonl")
    assert (editor.dialogs, model.requests, box.refusals) == ([], [], [])
