import json
import os
import re

import pytest

from acp_server.agent.plugin import CommandError
from acp_server.base.redaction import Redactor
from acp_server.config.front_matter import read_document
from acp_server.config.settings import Context
from acp_server.conversations.entries import CallFinished, Prompted, Replied
from acp_server.conversations.store import Store
from acp_server.features.memory.inbox import Inbox
from acp_server.features.memory.proposal import Proposal, Targets
from acp_server.features.memory.reader import Reader
from acp_server.features.memory.review import Review
from tests.support.gemini import fail, say
from tests.support.planning import planning_chat
from tests.support.waiting import until

KEY = "AIza" + "k" * 35
FACT = {"kind": "memory", "new": "- Use pnpm.", "why": "They said so twice."}
SKILL = {"kind": "skill", "name": "release", "description": 'Ship: "it"', "new": "1. Tag.\n2. Push."}


def stored(project, name, prompts=10, idle=True):
    store = Store()
    exchange = [Prompted([f"In {name} use pnpm, key {KEY}"], [{"text": "attached"}]), Replied([{"text": "Ok."}], "m")]
    store.write(name, project.root, [*exchange * prompts, CallFinished(0, "tool output")])
    if idle:
        os.utime(store.path(name), (1, 1))


def proposes(*proposals):
    return say(json.dumps({"proposals": proposals}))


async def test_a_finished_conversation_becomes_a_proposal_that_waits_for_the_user(project, model, env, launch):
    project.write("~/.gemini/settings.json", '{"experimental": {"autoMemory": true}}')
    memory = project.write("AGENTS.md", "- Be brief.\n")
    stored(project, "finished")
    model.aside(proposes(FACT))
    editor = await launch()
    editor.open("AGENTS.md")
    editor.append("AGENTS.md", "- Unsaved.\n")
    await editor.prompt("/memory")
    await until(Inbox(project.root).waiting)
    await editor.prompt("/memory inbox")
    assert "+ - Use pnpm." in editor.said
    assert memory.read_text() == "- Be brief.\n"

    await editor.prompt("/memory accept " + re.search(r"\*\*`(\w{6})`", editor.said)[1])
    assert editor.text("AGENTS.md") == "- Be brief.\n- Unsaved.\n\n- Use pnpm.\n"
    assert not Inbox(project.root).waiting()


async def test_only_long_idle_conversations_are_read_once_and_without_secrets(project, model, env):
    chat, _ = planning_chat(project, model)
    inbox = Inbox(project.root)
    reader = Reader(Store(), inbox, lambda: Targets(project.root, Context()), Redactor().hide)
    project.write("GEMINI.md", f"- Known.\n{KEY}\n")
    stored(project, "finished")
    stored(project, "short", prompts=9)
    stored(project, "recent", idle=False)
    unfit = [
        SKILL | {"name": "../../x"},
        FACT | {"new": "- Known."},
        FACT | {"old": "absent"},
        FACT | {"new": "a\u202e"},
    ]
    model.aside(fail(400, "INVALID_ARGUMENT", "No."), proposes(*unfit, FACT | {"new": f"- Key {KEY}"}))
    with inbox.turn_to_read():
        await reader.run(chat.agent)
    assert not model.requests

    for _ in range(3):
        await reader.run(chat.agent)
    failed, answered = model.requests
    assert failed.text == answered.text
    assert "In finished" in answered.text
    assert "- Known." in answered.text
    assert not any(word in answered.text for word in (KEY, "tool output", "attached"))
    assert [each.new for each in inbox.waiting().values()] == ["- Key [redacted]"]
    assert len(chat.user.notices) == 1


async def test_a_proposal_changes_a_file_only_through_the_gate_and_only_if_it_still_fits(project, model, env):
    chat, _ = planning_chat(project, model)
    inbox = Inbox(project.root)
    review = Review(inbox, Targets(project.root, Context()), switched_on=True)
    skill, mend = Proposal(**SKILL), Proposal(**SKILL | {"scope": "user", "old": "2. Push.", "new": "2. Sign."})
    for proposal in (skill, mend, fact := Proposal(**FACT)):
        inbox.add(proposal)
    file = project.path("~/.gemini/skills/release/SKILL.md")

    for typed, complaint in [(mend.id, "does not fit"), ("../x", "No proposal"), (f"{fact.id} moon", "applies one")]:
        with pytest.raises(CommandError, match=complaint):
            await review.answer(chat.agent, f"accept {typed}")
    chat.user.answer = "reject"
    assert "still waiting" in await review.answer(chat.agent, f"accept {skill.id} user")
    assert not file.exists()

    chat.user.answer = "allow"
    await review.answer(chat.agent, f"accept {skill.id} user")
    await review.answer(chat.agent, f"accept {mend.id}")
    document = read_document(file)
    assert (document.fields["description"], document.body) == (SKILL["description"], "1. Tag.\n2. Sign.")
    assert "Dismissed 1" in await review.answer(chat.agent, "dismiss all")
    assert not inbox.add(fact)
    assert not project.path("GEMINI.md").exists()
