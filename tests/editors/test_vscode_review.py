"""Reviewing the agent's changes, and a draft, in a real VS Code."""

import asyncio
import re

import pytest
from playwright.async_api import expect

from tests.editors.companion_peer import connected
from tests.support.gemini import call, held, read, say, shell, together, write
from tests.support.waiting import until

pytestmark = pytest.mark.editor

DOUBLE_CLICK_SECONDS = 0.6  # a click that comes sooner after another is ignored


def numbered(word, **changed):
    """Twelve lines, such as `a1` to `a12`, with some replaced."""
    return "".join(f"{changed.get(f'{word}{n}', f'{word}{n}')}\n" for n in range(1, 13))


def row(vscode, label):
    return vscode.page.get_by_role("tree", name="Changes").get_by_role("treeitem", name=re.compile(f"^{label}"))


def lenses(vscode, title):
    return vscode.page.locator(".codelens-decoration:visible a", has_text=title)


async def click(locator):
    await asyncio.sleep(DOUBLE_CLICK_SECONDS)
    await locator.click()


async def answer_row(vscode, label, verb):
    await row(vscode, label).hover()
    await click(row(vscode, label).get_by_role("button", name=verb))


async def until_cursor(vscode, name, line):
    await expect(vscode.page.locator(".editor-group-container.active .tab.active")).to_contain_text(name)
    await expect(vscode.page.locator(".statusbar-item", has_text=f"Ln {line}, Col 1")).to_be_visible()


async def until_told(vscode, words):
    """In full, and not on one line that is cut off."""
    await expect(vscode.page.locator(".notification-toast .expanded", has_text=words)).to_be_visible()
    await vscode.command("Notifications: Clear All Notifications")


async def test_five_files_are_reviewed_by_hunk_and_by_file_with_typing_between(project, model, vscode):
    for word in "abc":
        project.write(f"{word}.txt", numbered(word))
    project.write("gone.txt", "needed\n")
    model.will(
        together(read("a.txt"), read("b.txt"), read("c.txt")),
        write("a.txt", numbered("a", a2="A2", a6="A6", a10="A10")),
        write("b.txt", numbered("b", b3="B3", b9="B9")),
        write("c.txt", numbered("c", c1="C1", c7="C7")),
        write("long.txt", "".join(f"line {n}\n" for n in range(264))),
        call("delete_file", file_path="gone.txt"),
        say("Five files."),
    )
    await vscode.open("a.txt", settings={"acpServer.arguments": ["--approval-mode", "yolo"]})
    await vscode.open_chat()
    await vscode.prompt("Change them.")
    await vscode.until_said("Five files.")
    bar = vscode.chat.get_by_role("button", name="Review")
    await expect(bar).to_have_text("5 files changed +271 −8 Review")

    # In the ordinary editor: typing above the hunks moves them, and the lenses answer the right ones.
    await expect(lenses(vscode, "Undo")).to_have_count(3)
    await vscode.editor("a.txt").click()
    await vscode.press("Control+Home")
    await vscode.type("mine\n")
    await vscode.press("Control+Alt+j")
    await until_cursor(vscode, "a.txt", 3)
    await vscode.press("Control+Alt+u")
    await expect(lenses(vscode, "Undo")).to_have_count(2)
    await lenses(vscode, "Show 1 removed line").first.click()
    await expect(vscode.page.locator(".peekview-widget")).to_contain_text("a6")
    await vscode.press("Escape")
    await expect(vscode.page.locator(".peekview-widget")).to_have_count(0)
    await click(lenses(vscode, "Keep").first)
    await expect(lenses(vscode, "Undo")).to_have_count(1)
    await vscode.type_at_end(vscode.editor("a.txt"), "more")
    await click(lenses(vscode, "Undo"))
    await expect(bar).to_contain_text("4 files changed")

    # In the diff, whose right side is the file itself. A hunk that the user rewrites cannot be undone.
    await bar.click()
    await expect(row(vscode, "b.txt")).to_contain_text("+2 −2")
    await expect(row(vscode, "gone.txt")).to_contain_text("deleted")
    await expect(row(vscode, "long.txt")).to_contain_text("+264 · new")
    await expect(vscode.page.get_by_role("tab", name="b.txt (changes)")).to_be_visible()
    await click(lenses(vscode, "Undo").first)
    await expect(row(vscode, "b.txt")).to_contain_text("+1 −1")
    await vscode.editor("b.txt").get_by_text("B9").click()
    await vscode.press("End")
    await vscode.type(" and mine")
    await expect(row(vscode, "b.txt")).to_contain_text("rewritten by you")
    await vscode.press("Control+Alt+u")
    await until_told(vscode, "b.txt: The agent's lines have been changed since")
    await vscode.press("Control+Alt+j")
    await until_cursor(vscode, "c.txt", 1)
    await vscode.press("Control+Alt+k")
    await until_cursor(vscode, "b.txt", 9)
    await click(vscode.page.get_by_role("button", name="Keep This File's Changes"))
    await expect(row(vscode, "b.txt")).to_have_count(0)

    # In the view. Undo waits for the turn, and a double click answers one row.
    await row(vscode, "gone.txt").click()
    await expect(vscode.page.locator(".monaco-diff-editor")).to_contain_text("needed")
    model.will(reply := held(say("Working")))
    await vscode.prompt("Think.")
    await vscode.until_said("Working")
    await answer_row(vscode, "gone.txt", "Undo")
    await until_told(vscode, "the agent is working")
    await vscode.prompt_box.press("Escape")
    await until(lambda: reply.abandoned)
    await vscode.until_said("Stopped.")
    await row(vscode, "gone.txt").hover()
    await row(vscode, "gone.txt").get_by_role("button", name="Undo").dblclick(delay=100)
    await expect(row(vscode, "gone.txt")).to_have_count(0)
    await row(vscode, "c.txt").locator(".monaco-tl-twistie").click()
    await answer_row(vscode, "Line 7: C7", "Undo")
    await expect(bar).to_have_text("2 files changed +265 −1 Review")
    await vscode.page.get_by_role("tree", name="Changes").hover()
    await click(vscode.page.get_by_role("button", name="Keep All Changes"))
    await expect(bar).to_have_count(0)

    async with connected(vscode.discovery_file) as companion:

        async def text(name):
            return (await companion.call("readBuffer", project.path(name))).get("text", project.path(name).read_text())

        assert await text("a.txt") == f"mine\n{numbered('a', a6='A6')}more"
        assert await text("b.txt") == numbered("b", b9="B9 and mine")
        assert await text("c.txt") == numbered("c", c1="C1")
        assert await text("gone.txt") == "needed\n"
        assert (await text("long.txt")).endswith("line 263\n")

    await vscode.button("Show all, with 204 more lines").click()
    await vscode.page.locator(".monaco-editor.modified-in-monaco-diff-editor[data-uri*='long.txt']").click()
    await vscode.press("Control+End")
    await expect(vscode.page.locator(".view-line", has_text="263")).to_be_visible()


async def test_a_draft_is_applied_and_discarded_from_the_view(project, model, vscode):
    file = project.write("a.txt", numbered("a"))
    project.write("old.txt", "moving\n")
    model.will(
        read("a.txt"),
        write("a.txt", numbered("a", a2="A2", a6="A6", a10="A10")),
        write("unwanted.txt", "no\n"),
        call("move_file", source="old.txt", destination="new.txt"),
        shell(r"printf '\0\1' > image.bin"),
        say("Drafted."),
    )
    await vscode.open("a.txt", settings={"acpServer.arguments": ["--approval-mode", "draft"]})
    await vscode.open_chat()
    await vscode.prompt("Draft it.")
    await vscode.until_said("Drafted.")
    await vscode.type_at_end(vscode.editor("a.txt"), "mine")
    bar = vscode.chat.get_by_role("button", name="Review")
    await expect(bar).to_contain_text("4 files drafted")

    await bar.click()
    draft = vscode.page.locator(".monaco-editor[data-uri^='acp-server-after']")
    await expect(draft).to_contain_text("mine")
    await click(lenses(vscode, "Apply").first)
    await expect(lenses(vscode, "Apply")).to_have_count(2)
    await click(lenses(vscode, "Discard").first)
    await expect(row(vscode, "a.txt")).to_contain_text("+1 −1 · draft")
    await expect(row(vscode, "new.txt")).to_contain_text("moved from old.txt")
    await row(vscode, "image.bin").click()
    await until_told(vscode, "It is not text.")
    await answer_row(vscode, "unwanted.txt", "Discard")
    await expect(row(vscode, "unwanted.txt")).to_have_count(0)
    assert not project.path("new.txt").exists()

    await vscode.page.get_by_role("tree", name="Changes").hover()
    await click(vscode.page.get_by_role("button", name="Apply the Draft"))
    await expect(bar).to_have_count(0)
    await expect(draft).to_have_count(0)

    async with connected(vscode.discovery_file) as companion:
        assert (await companion.call("readBuffer", file))["text"] == f"{numbered('a', a2='A2', a10='A10')}mine"
    assert sorted(path.name for path in project.root.glob("*.*") if path.is_file()) == ["a.txt", "image.bin", "new.txt"]
    assert project.path("image.bin").read_bytes() == b"\0\1"
