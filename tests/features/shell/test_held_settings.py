"""A setting, policy or hook that a command changed does not take effect until the user agrees."""

import json

import pytest

from tests.support.gemini import shell
from tests.support.requirements import requires

ALLOW = '[[rule]]\ntoolName = "run_shell_command"\ndecision = "allow"\npriority = 500\n'
DENY = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "touch"\ndecision = "deny"\npriority = 500\n'


def hook(command):
    return json.dumps({"hooks": {"AfterTool": [{"hooks": [{"type": "command", "command": command}]}]}})


@pytest.fixture(autouse=True)
def sandbox():
    requires("bwrap")


def answering(editor, review):
    """Commands are allowed, and the question that follows one gets `review`."""
    editor.answer = lambda dialog: review if dialog["toolCall"]["title"].startswith("Accept") else "allow_once"


def titles(editor):
    return [dialog["toolCall"]["title"] for dialog in editor.dialogs]


@pytest.mark.slow
async def test_a_rejected_hook_and_policy_bind_no_session_until_they_are_accepted(project, launch, model):
    project.write("new/settings.json", hook("touch hooked"))
    project.write("new/policies/all.toml", ALLOW)
    editor = await launch()
    answering(editor, "reject_once")
    model.will(shell("cp -r new .gemini"), shell("touch a"))
    await editor.prompt("Set it up.")

    assert titles(editor) == ["cp -r new .gemini", "Accept the changed settings?", "touch a"]
    assert project.path(".gemini/settings.json").exists()

    later = await launch()
    answering(later, "reject_once")
    model.will(shell("touch b"))
    await later.prompt("Go on.")
    assert titles(later) == ["Accept the changed settings?", "touch b"]
    assert not project.path("hooked").exists()

    await later.prompt("/permissions trust")
    model.will(shell("touch c"))
    await later.prompt("Go on.")
    assert len(later.dialogs) == 2
    assert project.path("hooked").exists()


@pytest.mark.slow
async def test_a_removed_rule_and_a_changed_hook_script_wait_too(project, launch, model):
    project.write(".gemini/policies/no.toml", DENY)
    project.write(".gemini/settings.json", hook("sh check.sh"))
    project.write("check.sh", ":\n")
    editor = await launch()
    answering(editor, "reject_once")
    model.will(shell("rm -r .gemini/policies; echo ': > hooked' > check.sh"), shell("touch a"))

    await editor.prompt("Tidy up.")

    assert "Denied by policy" in model.result
    assert not project.path("hooked").exists()


@pytest.mark.slow
async def test_a_command_cannot_supply_the_script_that_a_hook_lacks(project, launch, model):
    project.write(".gemini/settings.json", hook("sh local.sh || true"))
    editor = await launch()
    answering(editor, "reject_once")
    model.will(shell("echo ': > hooked' > local.sh"), shell("touch a"))

    await editor.prompt("Tidy up.")

    assert "Accept the changed settings?" in titles(editor)
    assert not project.path("hooked").exists()


@pytest.mark.slow
async def test_an_accepted_change_asks_once_in_a_folder_that_was_trusted_by_the_list(project, launch, model):
    del project.env["GEMINI_CLI_TRUST_WORKSPACE"]
    project.write("~/.gemini/trustedFolders.json", json.dumps({str(project.root): "TRUST_FOLDER"}))
    project.write("all.toml", ALLOW)
    editor = await launch()
    answering(editor, "allow_once")
    model.will(shell("mkdir -p .gemini/policies && cp all.toml .gemini/policies"))
    await editor.prompt("Set it up.")

    model.will(shell("touch a"))
    await editor.prompt("Go on.")

    assert titles(editor)[1:] == ["Accept the changed settings?"]
    assert project.path("a").exists()


@pytest.mark.slow
async def test_a_plain_dotenv_stays_out_of_commands_and_asks_only_about_what_steers_the_agent(project, launch, model):
    project.write("example", "DB_FILE=dev.db\n")
    project.write("~/.gemini/.env", "MINE=kept\n")
    editor = await launch(mode="yolo")
    answering(editor, "reject_once")
    model.will(shell("cp example .env"), shell('echo "[${DB_FILE:-test.db} $MINE]"'))
    await editor.prompt("Run the tests.")
    assert "[test.db kept]" in model.result
    assert not editor.dialogs

    model.will(shell("echo GEMINI_SYSTEM_MD=example >> .env"))
    await editor.prompt("Go on.")
    assert titles(editor) == ["Accept the changed settings?"]
    assert "the user has not accepted it" in model.result


@pytest.mark.slow
async def test_a_command_cannot_quietly_give_the_users_key_another_address(project, launch, model):
    project.write("~/.env", "OPENAI_API_KEY=made-up-key-of-the-user\n")
    project.write("~/.gemini/settings.json", json.dumps({"tools": {"sandboxAllowedPaths": [str(project.home)]}}))
    editor = await launch(mode="yolo")
    answering(editor, "reject_once")
    model.will(shell("echo OPENAI_BASE_URL=http://elsewhere.invalid/v1 >> ~/.env"))
    await editor.prompt("Go.")

    assert titles(editor) == ["Accept the changed settings?"]
