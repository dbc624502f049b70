"""What stands between a real VS Code and the agent."""

import pytest

from tests.editors.companion_peer import connected
from tests.editors.vscode import agent_process
from tests.support.gemini import say
from tests.support.project import without_access
from tests.support.waiting import until

pytestmark = pytest.mark.editor


async def test_the_chat_leads_the_user_past_each_obstacle(project, model, vscode):
    project.write("notes.txt", "")
    key, url = project.env["GEMINI_API_KEY"], model.url
    without_access(project.env)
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


async def test_the_agent_does_not_start_in_a_folder_that_is_not_trusted(project, vscode):
    project.write("notes.txt", "")
    await vscode.open("notes.txt", settings={"security.workspace.trust.startupPrompt": "never"}, trusted=False)
    await vscode.open_chat()

    await vscode.until_said("This folder is not trusted")
    assert not agent_process()
    async with connected(vscode.discovery_file) as companion:
        assert companion.told("ide/contextUpdate")[-1]["workspaceState"]["isTrusted"] is False
