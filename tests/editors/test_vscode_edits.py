"""Edits and commands in a real VS Code."""

import asyncio
import sys

import pytest
from playwright.async_api import expect

from tests.editors.companion_peer import connected
from tests.editors.vscode import QUIET_SECONDS
from tests.support.gemini import call, read, replace, say, shell, write

pytestmark = pytest.mark.editor


async def test_typing_and_an_altered_proposal_both_reach_the_buffer_and_can_be_undone(project, model, vscode):
    file = project.write("notes.txt", "apples\r\npears\r\n")
    model.will(read("notes.txt"), replace("notes.txt", "apples", "figs"), say("Swapped."))
    await vscode.open("notes.txt")
    await vscode.type_at_end(vscode.editor("notes.txt"), "plums")
    await vscode.open_chat()

    await vscode.prompt("Swap the apples for figs.")
    await vscode.proposal.click()
    assert "plums" in model.result
    await vscode.press("Control+Home")
    await vscode.type("ripe ")
    await asyncio.sleep(QUIET_SECONDS)
    await vscode.page.get_by_role("button", name="Accept").click()
    await vscode.until_said("Swapped.")

    await expect(vscode.proposal).to_be_hidden()
    async with connected(vscode.discovery_file) as companion:
        assert (await companion.call("readBuffer", file))["text"] == "ripe figs\npears\nplums"
        await vscode.editor("notes.txt").click()
        await vscode.press("Control+z")
        await expect(vscode.editor("notes.txt").locator(".view-line")).to_have_text(["apples", "pears", "plums"])
    assert file.read_bytes() == b"apples\r\npears\r\n"

    closed = project.write("closed.txt", "\ufeffone\r\ntwo\r\n")
    model.will(read("closed.txt"), replace("closed.txt", "two", "2"), write("unwanted.txt", "x"), say("As you wish."))
    await vscode.prompt("Now the others.")
    await vscode.proposal.wait_for()
    await vscode.answer_by_key("Control+Alt+Enter")
    await vscode.page.get_by_role("tab", name="unwanted.txt (proposed)").wait_for()
    await vscode.answer_by_key("Control+Alt+Backspace")
    await expect(vscode.chat.locator(".card.failed")).to_contain_text("unwanted.txt")
    assert closed.read_bytes() == "\ufeffone\r\n2\r\n".encode()
    assert not project.path("unwanted.txt").exists()

    await vscode.until_said("As you wish.")
    await vscode.prompt("/rewind 2")
    await expect(vscode.chat.locator(".asking .primary")).to_have_text("Conversation and files")
    await expect(vscode.button("Show the diff")).to_have_count(0)  # typing there would be lost
    await vscode.answer(vscode.button("Files only"))
    await vscode.until_said("These files went back")
    assert closed.read_bytes() == "\ufeffone\r\ntwo\r\n".encode()

    rest = f"{'same ' * 20}\n" * 11_000
    huge = project.write("huge.txt", f"old\n{rest}")
    model.will(read("huge.txt", start_line=1, end_line=2), replace("huge.txt", "old", "new"), say("All of it."))
    await vscode.prompt("Now the huge one.")
    await expect(vscode.chat.locator(".asking")).to_contain_text("huge.txt")
    await expect(vscode.button("Show the diff")).to_have_count(0)  # it is only an excerpt
    await vscode.answer()
    await vscode.until_said("All of it.")
    assert huge.read_text() == f"new\n{rest}"


async def test_with_no_sandbox_an_open_file_is_edited_tested_and_committed(project, model, vscode):
    project.write("sums.py", "def add(a, b):\n    return a - b\n")
    project.write("check.py", "from sums import add\nassert add(2, 2) == 4\nprint('It adds.')\n")
    project.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.test\n")
    project.write("~/.gemini/settings.json", '{"tools": {"sandbox": false}}')
    await project.run("sh", "-c", "git init && git add . && git commit -m Start")
    check = shell(f"{sys.executable} -B check.py")
    model.will(read("sums.py"), replace("sums.py", "a - b", "a + b"), check, shell("git commit -am Add"), say("Fixed."))
    lib = project.write(project.scratch / "lib/old.txt", "moving\n").parent
    await vscode.open("sums.py", second_folder=lib)
    await vscode.open_chat()

    async def allow(subject):
        await vscode.answer(vscode.chat.locator(".asking", has_text=subject).locator(".primary"))

    async def committed():
        return (await project.run("git", "show", "HEAD:sums.py")).stdout

    await vscode.prompt("Fix add, test it and commit.")
    for subject in ("sums.py", "check.py", "git commit"):
        await allow(subject)
    await vscode.until_said("Fixed.")

    assert "It adds." in model.turns[-2].results[-1]
    assert "saved first" in model.turns[-2].results[-1]
    assert await committed() == "def add(a, b):\n    return a + b\n"
    await expect(vscode.page.locator(".tab.dirty")).to_have_count(0)

    await vscode.type_at_end(vscode.editor("sums.py"), "# Mine.")
    model.will(shell("git commit -am Comment"), say("Committed."))
    await vscode.prompt("Commit my comment.")
    await vscode.button("Save 1 file and run").wait_for()
    assert "Mine" not in project.path("sums.py").read_text()
    await vscode.answer(vscode.button("Save 1 file and run"))
    await vscode.until_said("Committed.")

    assert (await committed()).endswith("# Mine.")
    await expect(vscode.page.locator(".tab.dirty")).to_have_count(0)

    # A second folder goes by its name, except in a command. A move has no lines to count.
    move = call("move_file", source=str(lib / "old.txt"), destination=str(lib / "new.txt"))
    model.will(call("list_directory", dir_path=str(lib)), shell(f"ls {lib}"), move, say("Renamed."))
    await vscode.command("acp-server: New Conversation")
    await vscode.until_said("What shall we work on?")
    await vscode.prompt("Rename it.")
    await allow("Move")
    await vscode.until_said("Renamed.")
    titles = ["List lib", f"ls {lib}", "Move lib/old.txt to lib/new.txt"]
    await expect(vscode.chat.locator(".card .title")).to_have_text(titles)
    await expect(vscode.chat.get_by_role("button", name="Review")).to_have_text("1 file moved Review")
    await vscode.command("acp-server: Review Changes")
    await expect(vscode.page.get_by_role("tree", name="Changes")).to_contain_text("moved from old.txt · lib")
