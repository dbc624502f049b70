"""Conversations in a real VS Code: several at once, and nothing of them lost to a failure or a reload."""

import json
import re

import pytest
from playwright.async_api import expect

from tests.editors.vscode import agent_process
from tests.support.gemini import call, fail, held, say, shell, write
from tests.support.waiting import until

pytestmark = pytest.mark.editor

DENIED = fail(401, "UNAUTHENTICATED", "Billing is off")
IMAGE, SELECTION = "image/png", "<attached name='notes.txt:1-1'>"


def times_sent(model, *texts):
    request = json.dumps(model.turns[-1].contents)
    return [request.count(text) for text in texts]


async def test_new_conversation_during_a_turn_then_esc_after_an_approval_then_deleting(project, model, vscode):
    project.write("notes.txt", "")
    model.will(first := held(say("Looking."), shell("touch made")), say("Second answer."))
    await vscode.open("notes.txt")
    await vscode.open_chat()
    tabs = vscode.chat.get_by_role("tab")

    # New Conversation during a turn: it goes on, and each has its own draft.
    await vscode.prompt("First task")
    await vscode.until_said("Looking.")
    await vscode.type("first draft")
    await vscode.command("acp-server: New Conversation")
    await expect(tabs).to_have_text(["First task", "New conversation"])
    await expect(vscode.prompt_box).to_have_value("")
    await vscode.prompt("Second task")
    await vscode.until_said("Second answer.")
    await vscode.type("second draft")
    await expect(tabs.first.get_by_label("Working")).to_be_visible()
    assert times_sent(model, "First task") == [0]

    # One that needs an answer says so.
    model.will(after := held(say("It is made.")))
    first.release()
    await expect(tabs.first.get_by_label("Needs your answer")).to_be_visible()
    await expect(vscode.status).to_have_attribute("aria-label", re.compile("“First task” needs your answer"))
    await expect(vscode.page.locator(".activitybar .badge-content:visible")).to_have_text("1")
    await vscode.page.locator(".notification-toast", has_text="“First task” needs").get_by_text("Show").click()
    await expect(vscode.prompt_box).to_have_value("first draft")

    # Click an approval, press Esc: the turn stops.
    await vscode.answer()
    await vscode.until_said("It is made.")
    await expect(vscode.prompt_box).to_be_focused()
    await vscode.press("Escape")
    await until(lambda: after.abandoned)
    await vscode.until_said("Stopped.")

    # So it does after an edit, whose diff closes, and with the focus elsewhere in the view.
    model.will(write("new.txt", "text\n"), after := held(say("It is written.")), last := held(say("Once more.")))
    await vscode.prompt("Write it")
    await vscode.proposal.wait_for()
    await vscode.answer()
    await vscode.until_said("It is written.")
    await expect(vscode.proposal).to_be_hidden()
    await vscode.press("Escape")
    await until(lambda: after.abandoned)
    await expect(vscode.button("Stop")).to_be_hidden()
    await vscode.prompt("Again")
    await vscode.chat.get_by_text("Once more.").click()
    await vscode.press("Escape")
    await until(lambda: last.abandoned)

    # Keys switch, and a half-filled form waits.
    options = [{"label": label, "description": "A store."} for label in ("SQLite", "Postgres")]
    model.will(call("ask_user", questions=[{"header": "Store", "question": "Which?", "options": options}]))
    await expect(vscode.button("Stop")).to_be_hidden()
    await vscode.prompt("Ask me")
    await vscode.chat.get_by_label("Postgres").check()
    await tabs.first.press("ArrowRight")
    await vscode.until_said("Second answer.")
    await vscode.press("ArrowLeft")
    await expect(vscode.chat.get_by_label("Postgres")).to_be_checked()
    await vscode.chat.get_by_label("Or in your own words").fill("In Redis")
    await tabs.first.press("Escape")
    await expect(vscode.button("Stop")).to_be_hidden()
    await expect(vscode.prompt_box).to_have_value("Postgres\nIn Redis")

    # Closing asks before it discards a draft.
    await vscode.press("End")
    await expect(vscode.prompt_box).to_have_value("second draft")
    await vscode.press("Delete")
    await vscode.page.get_by_role("dialog").get_by_role("button", name="Close", exact=True).click()
    await expect(tabs).to_have_count(0)
    await vscode.until_said("Once more.")

    # Past Conversations deletes one, even the one that is open.
    await vscode.command("acp-server: Past Conversations")
    rows = vscode.page.locator(".quick-input-list .monaco-list-row")
    await expect(rows).to_have_text([re.compile("First task"), re.compile("Second task")])
    await rows.first.hover()
    await rows.first.get_by_label("Delete").click()
    await vscode.page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    await vscode.until_said("What shall we work on?")
    await expect(rows).to_have_text([re.compile("Second task")])
    [stored] = project.home.glob(".local/**/conversations/**/*.jsonl")
    assert "Second task" in stored.read_text()
    await vscode.pick("Second task")
    await vscode.until_said("Second answer.")
    await expect(tabs).to_have_count(0)


async def test_a_prompt_fails_then_reload_the_window_then_reopen_a_conversation(project, model, vscode):
    project.write("notes.txt", "apples\npears\n")
    await vscode.open("notes.txt")
    await vscode.open_chat()
    log, chips = vscode.chat.get_by_role("log"), vscode.chat.locator(".composer .chip")

    async def attach_both():
        await vscode.editor("notes.txt").click()
        await vscode.press("Control+Home", "Shift+End", "Control+Alt+a")
        await expect(chips).to_have_count(1)
        await vscode.paste_image()
        await expect(chips).to_have_text(["notes.txt:1", "image.png"])

    # A prompt fails: Retry sends its image and selection, and nothing twice.
    model.will(DENIED, say("A fruit."))
    await attach_both()
    await vscode.prompt("What is this?")
    await vscode.until_said("Billing is off")
    await expect(log.get_by_role("alert").locator("code")).to_have_text("acp-server auth")
    await expect(vscode.button("Sign In")).to_be_visible()
    agent_process().kill()  # a replay knows the cause too
    await vscode.button("Restart").click()
    await expect(vscode.button("Sign In")).to_be_visible()
    await vscode.button("Retry").click()
    await vscode.until_said("A fruit.")
    assert times_sent(model, "What is this?", IMAGE, SELECTION) == [1, 1, 1]
    await expect(log.locator(".user")).to_have_count(1)
    await expect(vscode.button("Retry")).to_be_hidden()

    # An image goes alone.
    model.will(silent := held(), shell("echo $((6 * 7)); exit 3"), say("It failed."))
    await vscode.paste_image()
    await vscode.button("Send").click()
    await until(lambda: times_sent(model, IMAGE) == [2])
    await vscode.press("Escape")
    await until(lambda: silent.abandoned)
    await vscode.until_said("Stopped.")
    await vscode.prompt("Run it")
    await vscode.answer()
    await vscode.until_said("It failed.")
    await expect(vscode.button("Stop")).to_be_hidden()
    seen_live = await log.inner_text()

    # Up and Down go through the prompts, with their attachments.
    await vscode.prompt_box.press("ArrowUp")
    await expect(vscode.prompt_box).to_have_value("Run it")
    await vscode.press("ArrowUp", "ArrowUp")
    await expect(vscode.prompt_box).to_have_value("What is this?")
    await expect(chips).to_have_text(["notes.txt:1", "image.png"])
    await vscode.press("ArrowDown", "ArrowDown", "ArrowDown")
    await expect(vscode.prompt_box).to_have_value("")
    await expect(chips).to_have_count(0)

    # Reload the window: both conversations, the draft and its attachments are back.
    model.will(held(say("Half of it")), say("The rest."))
    await vscode.command("acp-server: New Conversation")
    await vscode.until_said("What shall we work on?")
    await vscode.button("Ask").click()
    await vscode.pick("Auto-edit")
    await vscode.button("Auto-edit").wait_for()
    first_agent = agent_process()
    await vscode.command("acp-server: Restart the Agent")  # which has stored nothing of this conversation yet
    await until(lambda: agent_process() not in (None, first_agent))
    await vscode.prompt("A long job")
    await vscode.until_said("Half of it")
    await attach_both()
    await vscode.prompt_box.fill("Not sent yet")
    await vscode.reload()
    await vscode.until_said("The window was reloaded or closed before this turn had finished.")
    await vscode.button("Retry").wait_for()
    await expect(vscode.button("Sign In")).to_be_hidden()
    await expect(log.get_by_role("alert")).to_have_count(1)
    await expect(vscode.button("Auto-edit")).to_be_visible()
    await expect(vscode.prompt_box).to_have_value("Not sent yet")
    await expect(chips).to_have_text(["notes.txt:1", "image.png"])
    await vscode.button("Retry").click()
    await vscode.until_said("The rest.")
    await expect(vscode.button("Stop")).to_be_hidden()
    model.will(held(say("Reading")))
    await vscode.prompt_box.press("Enter")
    await vscode.until_said("Reading")
    assert times_sent(model, "A long job", "Not sent yet", IMAGE, SELECTION) == [1, 1, 1, 1]

    # Steering that a crash kept from the model is given back, beside what was typed since.
    await vscode.prompt("Be brief")
    await vscode.until_said("Be brief")
    await vscode.type("and kind")
    agent_process().kill()
    await vscode.button("Restart").wait_for()
    await vscode.press("Enter")
    await vscode.button("Restart").click()
    await vscode.until_said("The agent stopped before this turn had finished.")
    await expect(vscode.prompt_box).to_have_value("Be brief\n\nand kind")

    # Reopen a conversation: what was seen live.
    await vscode.chat.get_by_role("tab", name="What is this?").click()
    await vscode.until_said("It failed.")
    await expect(log).to_have_text(seen_live, use_inner_text=True)
    await expect(log.locator(".user")).to_have_count(3)
    await expect(log.locator(".user img")).to_have_count(2)
    assert all(text in seen_live for text in ("Billing is off", "Stopped.", "42"))
