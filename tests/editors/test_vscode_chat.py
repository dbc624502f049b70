"""The chat in a real VS Code."""

import json
import re

import pytest
from playwright.async_api import expect

from tests.support.gemini import held, say, shell
from tests.support.waiting import until

pytestmark = pytest.mark.editor

SELECT_SEVEN_LETTERS = """({ firstChild: text }) => new Promise(done => {
    document.addEventListener("selectionchange", () => done(), { once: true });
    getSelection().setBaseAndExtent(text, 0, text, 7);
})"""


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

    await vscode.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    await vscode.prompt("/copy")
    await vscode.until_said("Copied the last answer.")
    assert (await vscode.page.evaluate("navigator.clipboard.readText()")).startswith(markup)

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

    # A long paste takes little room. A small step up, and a selection, both last while the answer streams.
    log = vscode.chat.get_by_role("log")
    model.will(reply := held(say("Filler.\n\n" * 40, "Growing"), say(" longer.", "\n\nMore." * 20)))
    await vscode.prompt("A line of a log\n" * 60)
    growing = log.get_by_text("Growing")
    await expect(growing).to_be_in_viewport()
    assert (await log.locator(".user").last.bounding_box())["height"] < (await log.bounding_box())["height"]
    await growing.evaluate(SELECT_SEVEN_LETTERS)
    await log.evaluate("log => log.scrollBy(0, -8)")
    await expect(vscode.button("Go to the end")).to_be_visible()
    reply.release()
    await expect(vscode.button("Stop")).to_be_hidden()
    await expect(growing).to_have_text("Growing longer.")
    await expect(growing).to_be_in_viewport()
    assert await log.evaluate("() => String(getSelection())") == "Growing"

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


async def test_in_a_worktree_a_link_opens_the_copy_and_a_mention_is_offered_once(project, model, vscode):
    project.write("notes.txt", "apples\npears\n")
    for words in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m Start"):
        assert (await project.run("git", *words.split())).returncode == 0
    model.will(say("See notes.txt:2."))
    await vscode.open("notes.txt", settings={"acpServer.arguments": ["-w"]})
    await vscode.open_chat()
    await vscode.prompt("Where?")
    await vscode.until_said("See notes.txt:2.")
    await vscode.prompt_box.fill("@notes.txt")
    await expect(vscode.chat.get_by_role("option")).to_have_count(1)

    await vscode.chat.get_by_role("link", name="notes.txt:2").click()
    await expect(vscode.editor("notes.txt")).to_have_attribute("data-uri", re.compile(r"/\.gemini/worktrees/"))
