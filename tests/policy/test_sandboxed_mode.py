"""The sandboxed mode asks little, and exists only where a sandbox works."""

import json

import pytest

from acp_server.policy.modes import Mode
from acp_server.policy.verdicts import Action
from tests.support.editor import ZED, RpcError
from tests.support.gemini import call, say, shell
from tests.support.requirements import requires
from tests.support.rules import USER, decisions, rule, run

CHOSEN = json.dumps({"general": {"defaultApprovalMode": "sandboxed"}})


def sandboxed(*lines):
    return [run(line, Mode.SANDBOXED) for line in lines]


def offered(editor):
    return [mode["id"] for mode in editor.session["modes"]["availableModes"]]


async def test_edits_and_commands_of_any_form_run_and_anything_more_asks(start, project):
    project.write(USER, rule("allow", commandPrefix="make"))
    lines = sandboxed("make > log", "echo $(date)", "PYTHONPATH=. pytest", "f() { make; }; f")
    inside, outside, powerful = (
        Action("write_file", Mode.SANDBOXED, paths=[project.root / name]) for name in ("a", "../a", ".git/config")
    )
    fetch, query = Action("web_fetch", Mode.SANDBOXED), Action("mcp_db_q", Mode.SANDBOXED, mcp_server="db")

    assert set((await decisions(start(), *lines, inside)).split()) == {"allow"}
    assert set((await decisions(start(), outside, powerful, fetch, query)).split()) == {"ask_user"}


async def test_rules_for_auto_edit_apply_and_a_line_in_doubt_does_not_slip_past_them(start, project):
    project.write(USER, rule("deny", commandPrefix="git push", modes=["autoEdit"]))
    assert await decisions(start(), *sandboxed("git push", "make > log", "$GIT push")) == "deny allow ask_user"

    project.write(USER, rule("deny", commandPrefix="make", modes=["sandboxed"]))
    assert await decisions(start(), *sandboxed("make"), run("make", Mode.AUTO_EDIT)) == "deny ask_user"


async def test_with_a_sandbox_it_is_offered_and_asks_nothing(launch, project, model):
    requires("bwrap")
    project.write("~/.gemini/settings.json", CHOSEN)
    editor = await launch()
    model.will(call("write_file", file_path="a.sh", content="touch made\n"), shell("sh a.sh"), say("Done."))

    await editor.prompt("Make it.")

    assert offered(editor) == ["default", "autoEdit", "sandboxed", "draft", "yolo", "plan"]
    assert project.path("made").exists()
    assert not editor.dialogs


@pytest.mark.slow
async def test_with_the_sandbox_off_it_is_not_offered_and_the_flag_falls_back(launch, project, model, run_cli):
    project.env["GEMINI_SANDBOX"] = "false"
    editor = await launch(ZED, "--approval-mode", "sandboxed")
    editor.answer = "reject_once"
    model.will(shell("touch made"), say("No."))

    await editor.prompt("Make it.")

    assert "sandboxed" not in offered(editor)
    assert (len(editor.dialogs), project.path("made").exists()) == (1, False)
    with pytest.raises(RpcError, match="switched off"):
        await editor.set_mode("sandboxed")
    assert "switched off" in (await run_cli("--approval-mode", "sandboxed", "-p", "Make it.")).stderr


async def test_where_the_sandbox_cannot_start_it_is_left_and_withdrawn(launch, project, model):
    project.write("~/bin/bwrap", "#!/bin/sh\nexit 1\n").chmod(0o755)
    project.env |= {"GEMINI_SANDBOX": "bwrap", "PATH": f"{project.path('~/bin')}:{project.env['PATH']}"}
    editor = await launch(mode="sandboxed")
    editor.answer = "reject_once"
    model.will(call("write_file", file_path="a", content="new\n"), say("No."))

    await editor.prompt("Make it.")

    assert len(editor.dialogs) == 1
    assert "none works here" in editor.said
    picker = editor.updates("config_option_update")[-1]["configOptions"][0]
    assert picker["currentValue"] == "default"
    assert "sandboxed" not in [option["value"] for option in picker["options"]]


@pytest.mark.slow
async def test_neither_a_loaded_conversation_nor_an_untrusted_project_brings_it_in(launch, project, model):
    requires("bwrap")
    first = await launch(mode="sandboxed")
    model.will(say("Hello."))
    await first.prompt("Hello.")
    await first.close()
    del project.env["GEMINI_CLI_TRUST_WORKSPACE"]
    project.write(".gemini/settings.json", CHOSEN)
    assert (await launch()).session["modes"]["currentModeId"] == "default"

    project.env["GEMINI_SANDBOX"] = "false"
    editor = await launch()
    loaded = await editor.request("session/load", sessionId=first.session_id, cwd=str(project.root), mcpServers=[])
    assert loaded["modes"]["currentModeId"] == "default"


async def test_a_command_may_start_outside_the_workspace_and_gains_nothing_by_it(launch, project, model):
    requires("bwrap")
    project.write("~/.gemini/settings.json", CHOSEN)
    editor = await launch()
    model.will(shell("touch made", dir_path=".."), say("Done."))

    await editor.prompt("Go.")
    await editor.prompt("/sandbox")

    assert not editor.dialogs
    assert "Read-only file system" in model.result
    assert "with the network off" in editor.said
