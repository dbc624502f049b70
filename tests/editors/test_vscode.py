"""The packaged extension in a real VS Code. A window takes seconds to open, so each test tells a long story."""

import contextlib
import json
import stat
import sys

import psutil
import pytest
from playwright.async_api import expect

from tests.editors.companion_peer import connected
from tests.support.gemini import held, read, replace, say, shell, write
from tests.support.waiting import until

pytestmark = pytest.mark.editor


def agent_process():
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            if "--acp" in child.cmdline():
                return child
    return None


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
    await vscode.press("Control+Alt+Enter")
    await vscode.page.get_by_role("tab", name="unwanted.txt (proposed)").wait_for()
    await vscode.press("Control+Alt+Backspace")
    await expect(vscode.chat.locator(".card.failed")).to_contain_text("unwanted.txt")
    assert closed.read_bytes() == "\ufeffone\r\n2\r\n".encode()
    assert not project.path("unwanted.txt").exists()

    await vscode.until_said("As you wish.")
    await vscode.prompt("/rewind 2")
    await expect(vscode.chat.locator(".asking .primary")).to_have_text("Conversation and files")
    await expect(vscode.button("Show the diff")).to_have_count(0)  # typing there would be lost
    await vscode.button("Files only").click()
    await vscode.until_said("These files went back")
    assert closed.read_bytes() == "\ufeffone\r\ntwo\r\n".encode()

    rest = f"{'same ' * 20}\n" * 11_000
    huge = project.write("huge.txt", f"old\n{rest}")
    model.will(read("huge.txt", start_line=1, end_line=2), replace("huge.txt", "old", "new"), say("All of it."))
    await vscode.prompt("Now the huge one.")
    await expect(vscode.chat.locator(".asking")).to_contain_text("huge.txt")
    await expect(vscode.button("Show the diff")).to_have_count(0)  # it is only an excerpt
    await vscode.chat.locator(".asking .primary").click()
    await vscode.until_said("All of it.")
    assert huge.read_text() == f"new\n{rest}"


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
    await vscode.chat.locator(".asking .primary").click()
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


async def test_the_chat_leads_the_user_past_each_obstacle(project, model, vscode):
    project.write("notes.txt", "")
    key, url = project.env.pop("GEMINI_API_KEY"), project.env.pop("GOOGLE_GEMINI_BASE_URL")
    await vscode.open("notes.txt", settings={"acpServer.path": "/no/such/acp-server"})
    await vscode.open_chat()
    await vscode.until_said("There is no program “/no/such/acp-server”")

    vscode.configure({"acpServer.path": project.command[0]})
    await vscode.button("Sign In").click()
    await vscode.pick("Gemini API key")
    await vscode.page.locator(".quick-input-box input[type=password]").fill(key)
    await vscode.press("Enter")
    await vscode.chat.get_by_title("Mode", exact=True).wait_for()
    assert key in project.path("~/.local/share/acp-server/credentials.json").read_text()

    launcher = project.write("~/launcher", f'#!/bin/sh\nGOOGLE_GEMINI_BASE_URL={url} exec {project.command[0]} "$@"\n')
    launcher.chmod(0o755)
    signed_in = agent_process()
    vscode.configure({"acpServer.path": str(launcher)})
    await until(lambda: not signed_in.is_running())
    await until(agent_process)
    model.will(say("Hello there."), say("Still here."))
    await vscode.prompt("Hello?")
    await vscode.until_said("Hello there.")

    agent_process().kill()
    await vscode.until_said("It was ended by SIGKILL.")
    await vscode.button("Restart").click()
    await vscode.prompt("Are you back?")
    await vscode.until_said("Still here.")
    await vscode.until_said("Hello there.")


async def test_the_companion_shares_buffers_diffs_and_diagnostics_with_the_token_holder(project, model, vscode):
    file = project.write("data.json", '["😀",\r\n1]')
    await vscode.open("data.json")
    assert stat.S_IMODE(vscode.discovery_file.stat().st_mode) == 0o600

    async with connected(vscode.discovery_file) as companion:
        refused = {"Authorization": "Bearer wrong", "Origin": "http://localhost", "Host": "example.test"}
        answers = [await companion.http.post("/mcp", json={}, headers=[header]) for header in refused.items()]
        assert [answer.status_code for answer in answers] == [401, 403, 403]

        await vscode.press("Shift+ArrowRight")
        await until(lambda: '"selectedText": "["' in json.dumps(companion.told("ide/contextUpdate")[-1]))
        assert await companion.call("listDirtyBuffers") == {"buffers": []}
        assert await companion.call("readBuffer", project.path("closed.txt")) == {"open": False}
        version = (await companion.call("readBuffer", file))["version"]
        edited = await companion.call("applyEdit", file, version=version, text='["😁",\n1 2]')
        assert edited == {"applied": True, "version": version + 1}
        assert not (await companion.call("applyEdit", file, version=version, text="stale"))["applied"]
        assert (await companion.call("readBuffer", file))["text"] == '["😁",\n1 2]'
        dirty = await companion.call("listDirtyBuffers")
        assert dirty == {"buffers": [{"filePath": str(file), "version": version + 1}]}
        await vscode.page.locator(".squiggly-error").wait_for(state="attached")
        [problem] = (await companion.call("getDiagnostics", file, waitMs=3000))["diagnostics"]
        assert (problem["line"], problem["column"], problem["severity"]) == (2, 3, "error")

        assert await companion.call("openDiff", file, newContent="[]") == {"content": []}
        await vscode.type_at_end(vscode.proposal, "!")
        await vscode.press("Control+Alt+Enter")
        assert await until(lambda: companion.told("ide/diffAccepted")) == [{"filePath": str(file), "content": "[]!"}]
        await companion.call("openDiff", file, newContent="{}")
        assert await companion.call("closeDiff", file) == {"content": "{}"}
        await expect(vscode.page.get_by_role("tab", name="(proposed)")).to_have_count(0)
        await companion.call("openDiff", file, newContent="0")
        await vscode.page.get_by_role("tab", name="(proposed)").click(button="middle")  # wherever the focus is
        assert await until(lambda: companion.told("ide/diffRejected")) == [{"filePath": str(file)}]

    model.will(read("data.json"), say("Read it."))
    await expect(await vscode.run_in_terminal("~/.local/bin/acp-server -p look")).to_contain_text("Read it.")
    assert "1 2]" in model.result
    assert file.read_bytes() == '["😀",\r\n1]'.encode()

    async with connected(vscode.discovery_file) as companion:
        assert await companion.call("saveBuffer", file, version=version) == {"saved": False}
        assert await companion.call("saveBuffer", file, version=version + 1) == {"saved": True}
        assert file.read_bytes() == '["😁",\r\n1 2]'.encode()
        assert await companion.call("listDirtyBuffers") == {"buffers": []}

        await companion.call("applyEdit", file, version=version + 1, text="[]")
        file.write_text('["changed by another program"]')
        assert (await companion.call("saveBuffer", file, version=version + 2))["isError"]
        assert file.read_text() == '["changed by another program"]'


async def test_the_agent_does_not_start_in_a_folder_that_is_not_trusted(project, vscode):
    project.write("notes.txt", "")
    await vscode.open("notes.txt", settings={"security.workspace.trust.startupPrompt": "never"}, trusted=False)
    await vscode.open_chat()

    await vscode.until_said("This folder is not trusted")
    assert not agent_process()
    async with connected(vscode.discovery_file) as companion:
        assert companion.told("ide/contextUpdate")[-1]["workspaceState"]["isTrusted"] is False


async def test_with_no_sandbox_an_open_file_is_edited_tested_and_committed(project, model, vscode):
    project.write("sums.py", "def add(a, b):\n    return a - b\n")
    project.write("check.py", "from sums import add\nassert add(2, 2) == 4\nprint('It adds.')\n")
    project.write("~/.gitconfig", "[user]\nname = Test\nemail = test@example.test\n")
    project.write("~/.gemini/settings.json", '{"tools": {"sandbox": false}}')
    await project.run("sh", "-c", "git init && git add . && git commit -m Start")
    check = shell(f"{sys.executable} -B check.py")
    model.will(read("sums.py"), replace("sums.py", "a - b", "a + b"), check, shell("git commit -am Add"), say("Fixed."))
    await vscode.open("sums.py")
    await vscode.open_chat()

    async def allow(subject):
        await vscode.chat.locator(".asking", has_text=subject).locator(".primary").click()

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
    await vscode.button("Save 1 file and run").click()
    await vscode.until_said("Committed.")

    assert (await committed()).endswith("# Mine.")
    await expect(vscode.page.locator(".tab.dirty")).to_have_count(0)
