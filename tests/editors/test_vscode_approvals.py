"""In a real VS Code, no question is answered by accident, and nothing typed around a proposal is lost."""

import asyncio

import pytest
from playwright.async_api import expect

from tests.editors.companion_peer import connected
from tests.editors.vscode import QUIET_SECONDS, agent_process
from tests.support.gemini import call, held, read, replace, say, shell, together, write
from tests.support.waiting import until

pytestmark = pytest.mark.editor

MOVE_AND_CLICK = "button => { button.closest('.asking').style.translate = '0 -9px'; button.click() }"


async def test_a_double_click_on_allow_once_with_two_commands_waiting_runs_one(project, model, vscode):
    project.write("notes.txt", "")
    names = ["first", "second", "third", "fourth", "fifth"]
    options = [{"label": label, "description": ""} for label in ("Tea", "Coffee")]
    form = call("ask_user", questions=[{"header": "Drink", "question": "Which?", "options": options}])
    model.will(together(*(shell(f"touch {name}") for name in names)), form, say("Ran them."))
    await vscode.open("notes.txt")
    await vscode.open_chat()
    await vscode.prompt("Run them.")

    def allow(name):
        return vscode.chat.locator(".asking", has_text=f"touch {name}").locator(".primary")

    async def until_only(count):
        """That many have run, and the next is still waiting once its buttons have come to rest."""
        await until(project.path(names[count - 1]).exists)
        await expect(allow(names[count])).to_be_enabled()
        assert [name for name in names if project.path(name).exists()] == names[:count]

    # The pointer follows the button, so the second click lands on the next question wherever that is drawn.
    await allow("first").click()
    box = await allow("second").bounding_box()
    await vscode.page.mouse.move(box["x"] + 5, box["y"] + 5)
    await vscode.page.mouse.down(click_count=2)
    await vscode.page.mouse.up(click_count=2)
    await until_only(1)

    # The key is also VS Code's Replace All, and it shows a hidden question before it answers one.
    await vscode.editor("notes.txt").click()
    await vscode.press("Control+h")
    await asyncio.sleep(QUIET_SECONDS)
    await vscode.press("Control+Alt+Enter", "Escape", "Control+b")
    await expect(vscode.page.locator(".part.sidebar")).to_be_hidden()
    await asyncio.sleep(QUIET_SECONDS)
    await vscode.press("Control+Alt+Enter")
    await expect(vscode.prompt_box).to_be_focused()
    await expect(vscode.page.locator(".part.sidebar")).to_be_visible()
    await until_only(1)

    # Keys are sent without waiting for the page, which on a busy machine would put pauses between them.
    down, up = vscode.page.keyboard.down, vscode.page.keyboard.up
    await asyncio.sleep(QUIET_SECONDS)
    await asyncio.gather(down("Control"), down("Alt"), down("Enter"), up("Enter"), down("Enter"), up("Enter"))
    await until_only(2)

    await asyncio.sleep(QUIET_SECONDS)
    await asyncio.gather(*(down("Enter") for _ in range(8)))  # a key that is already down repeats
    for _ in range(30):
        await down("Enter")
        await asyncio.sleep(0.03)
    await asyncio.gather(up("Enter"), up("Alt"), up("Control"))
    await until_only(3)

    await allow("fourth").focus()
    await down("Enter")
    await until_only(4)
    await allow("fifth").focus()
    await down("Enter")
    await up("Enter")
    await allow("fifth").evaluate(MOVE_AND_CLICK)
    await vscode.answer(vscode.button("Reject"))

    await expect(vscode.button("Skip")).to_be_enabled()
    await vscode.button("Skip").evaluate(MOVE_AND_CLICK)
    await vscode.chat.get_by_role("radio", name="Coffee").check()
    await vscode.answer(vscode.button("Submit"))
    await vscode.until_said("Ran them.")
    assert "Coffee" in model.result
    assert not project.path("fifth").exists()

    await the_key_shows_the_start_of_a_long_command_before_it_answers(project, model, vscode)
    await the_key_in_the_chat_leaves_another_conversations_proposal(project, model, vscode)


async def the_key_shows_the_start_of_a_long_command_before_it_answers(project, model, vscode):
    model.will(shell("touch long\n" + "echo filler\n" * 40), say("It was long."))
    await expect(vscode.button("Stop")).to_be_hidden()
    await vscode.prompt("Run a long one.")
    start, end = vscode.chat.locator(".asking header"), vscode.button("Reject")
    await expect(end).to_be_in_viewport()
    await expect(start).not_to_be_in_viewport()

    await vscode.press_until("Control+Alt+Enter", vscode.button("Go to the end").is_visible)
    await expect(start).to_be_in_viewport()
    await vscode.press("PageDown", "PageDown", "PageDown")
    await expect(end).to_be_in_viewport()
    assert not project.path("long").exists()

    await vscode.press_until("Control+Alt+Enter", end.is_hidden)
    await vscode.until_said("It was long.")
    assert project.path("long").exists()


async def the_key_in_the_chat_leaves_another_conversations_proposal(project, model, vscode):
    model.will(shell("touch meant"), write("other.txt", "text\n"), say("As meant."))
    await expect(vscode.button("Stop")).to_be_hidden()
    await vscode.prompt("Run one more.")
    await vscode.button("Reject").wait_for()
    await vscode.command("acp-server: New Conversation")
    await vscode.until_said("What shall we work on?")
    await vscode.prompt("Write a file.")
    await vscode.proposal.click()
    await vscode.chat.get_by_role("tab", name="Run them.").click()
    await vscode.until_said("touch meant")

    await vscode.press_until("Control+Alt+Enter", vscode.button("Reject").is_hidden)
    await vscode.until_said("As meant.")
    assert (project.path("meant").exists(), project.path("other.txt").exists()) == (True, False)


async def test_typing_after_a_pause_goes_into_the_file_when_a_proposal_opens(project, model, vscode):
    file = project.write("notes.txt", "apples\npears\n\n")
    pause = held(then=replace("notes.txt", "apples", "figs"))
    model.will(read("notes.txt"), pause, replace("notes.txt", "figs", "dates"), say("Swapped."))
    await vscode.open("notes.txt")
    await vscode.open_chat()
    await vscode.prompt("Swap the apples.")
    await vscode.type_at_end(vscode.editor("notes.txt"), "plums")
    await asyncio.sleep(3.5)

    pause.release()
    await expect(vscode.proposal).to_contain_text("figs")
    await vscode.type(" and limes")
    await vscode.answer_by_key("Control+Alt+Enter")
    await expect(vscode.proposal).to_contain_text("dates")
    await vscode.type(" and kiwis")
    await vscode.answer_by_key("Control+Alt+Enter")
    await vscode.until_said("Swapped.")
    await expect(vscode.proposal).to_have_count(0)
    await vscode.type("!")

    await expect(vscode.editor("notes.txt")).to_contain_text("!")
    async with connected(vscode.discovery_file) as companion:
        assert (await companion.call("readBuffer", file))["text"] == "dates\npears\n\nplums and limes and kiwis!"


async def test_an_altered_proposal_is_kept_after_a_conflict_a_stop_a_closed_tab_a_crash_and_a_reload(
    project, model, vscode
):
    project.write("notes.txt", "apples\n")
    await vscode.open("notes.txt")
    await vscode.open_chat()
    kept = vscode.page.get_by_role("tree", name="Kept Alterations").get_by_role("treeitem")
    notice = vscode.page.locator(".notification-toast", has_text="It is under Kept Alterations")

    async def alter(words, *then):
        model.will(read("notes.txt"), replace("notes.txt", "apples", "figs"), *then)
        await vscode.prompt("Swap the apples.")
        await vscode.proposal.click()
        await vscode.press("Control+Home")
        await vscode.type(words)
        await vscode.until_said("You have altered this proposal")

    async def until_kept(count, words):
        await notice.get_by_role("button", name="Open").click()
        shown = vscode.page.locator(".monaco-editor[data-uri^='acp-server-alteration']")
        await expect(vscode.page.get_by_role("tab", name="Your alteration")).to_be_visible()
        await expect(shown).to_have_count(1)
        await expect(vscode.page.locator(".monaco-diff-editor:visible")).to_contain_text(f"{words}figs")
        await expect(kept).to_have_count(count)
        await vscode.page.get_by_role("tab", name="Your alteration").click(button="middle")
        await expect(shown).to_have_count(0)

    await alter("ripe", say("It conflicts."))
    await vscode.editor("notes.txt").click()
    await vscode.press("Control+Home")
    await vscode.type("red ")
    await vscode.answer()
    await vscode.until_said("It conflicts.")
    await until_kept(1, "ripe")

    await alter("dried")
    await vscode.prompt_box.press("Escape")
    await expect(vscode.proposal).to_have_count(0)
    await expect(kept).to_have_count(2)
    await vscode.command("Notifications: Clear All Notifications")

    await alter("sweet", say("Written."))
    await vscode.page.get_by_role("tab", name="(proposed)").click(button="middle")
    await vscode.page.get_by_role("button", name="Don't Save").click()
    await expect(kept).to_have_count(3)
    await vscode.command("Notifications: Clear All Notifications")
    await vscode.button("Show the diff").click()
    await vscode.type_at_end(vscode.proposal, "apples again")
    await vscode.answer_by_key("Control+Alt+Enter")
    await vscode.until_said("Written.")
    await expect(vscode.editor("notes.txt").locator(".view-line")).to_have_text(["red figs", "apples again"])
    await expect(kept).to_have_count(3)  # what was written needs no keeping

    await alter("fresh")
    agent_process().kill()
    await expect(kept).to_have_count(4)
    await vscode.command("Notifications: Clear All Notifications")
    await vscode.button("Restart").click()

    await alter("green")
    await vscode.reload()
    await until_kept(5, "greenred ")
    await expect(vscode.page.locator(".editor-group-container .tab")).to_have_text(["notes.txt"])
    await kept.first.hover()
    await kept.first.get_by_role("button", name="Discard").click()
    await vscode.page.locator(".monaco-dialog-box").get_by_role("button", name="Discard").click()
    await expect(kept).to_have_count(4)
