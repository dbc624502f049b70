"""The chat in a real VS Code."""

import json

import pytest
from playwright.async_api import expect

from tests.support.gemini import held, say, shell
from tests.support.waiting import until

pytestmark = pytest.mark.editor


async def test_the_chat_attaches_streams_stops_and_keeps_foreign_text_inert(project, model, vscode):
    project.write("notes.txt", "apples\npears\n")
    project.write("deep/my list.txt", "quinces\n")
    markup = "<img src=x> ![cat](http://127.0.0.1:9/cat.png) [run](command:workbench.action.quit) **bold**"
    model.will(say(f"{markup}\n\n1. one\n\nThen:\n\n7. seven"))
    await vscode.open("notes.txt")
    await vscode.press("Shift+End", "Control+Alt+a")
    await expect(vscode.chat.locator(".chip")).to_have_text("notes.txt:1")
    await expect(vscode.prompt_box).to_be_focused()
    await vscode.type("Compare with @myl")
    await expect(vscode.chat.get_by_role("option")).to_have_text(["my list.txt deep"])
    await vscode.press("Tab")
    await expect(vscode.button("Send")).to_be_enabled()
    await vscode.press("Enter")

    await expect(vscode.chat.locator(".markdown strong")).to_have_text("bold")
    await vscode.until_said("<img src=x>")
    await vscode.until_said("seven")
    await expect(vscode.chat.locator("img, a[href^=command]")).to_have_count(0)
    assert await vscode.chat.locator(".markdown ol").evaluate_all("lists => lists.map(list => list.start)") == [1, 7]
    asked = json.dumps(model.turns[-1].body["contents"])
    assert "apples" in asked
    assert "quinces" in asked
    await expect(vscode.chat.locator(".meter")).to_be_visible()

    model.will(shell("echo $((6 * 7)); until [ -e go ]; do sleep 0.1; done"), reply := held(say("Thinking aloud")))
    await vscode.prompt("Run it.")
    await vscode.answer()
    await expect(vscode.chat.locator(".card.in_progress .body")).to_contain_text("42")
    await vscode.prompt("And be brief.")
    await vscode.until_said("And be brief.")
    project.write("go", "")
    await vscode.until_said("Thinking aloud")
    assert "And be brief." in json.dumps(model.turns[-1].body["contents"])
    await vscode.prompt_box.press("Escape")
    await until(lambda: reply.abandoned)
    await vscode.until_said("Stopped.")

    await vscode.chat.get_by_title("Mode", exact=True).click()
    await vscode.pick("Plan")
    await expect(vscode.chat.get_by_title("Mode", exact=True)).to_contain_text("Plan")
    await expect(vscode.prompt_box).to_be_focused()
    await vscode.prompt_box.fill("/sta")
    await expect(vscode.chat.get_by_role("option").first).to_contain_text("/stats")

    await vscode.command("acp-server: New Conversation")
    await vscode.until_said("What shall we work on?")
    await expect(vscode.prompt_box).to_be_focused()  # which would close a list that was already open
    await vscode.command("acp-server: Past Conversations")
    await vscode.pick("Compare with")
    await vscode.until_said("<img src=x>")
