import json

import pytest

from tests.support.editor import HOLDING, RpcError
from tests.support.gemini import call, read, say, shell, together
from tests.support.project import API_KEY, without_access


@pytest.mark.slow
async def test_trusting_a_folder_brings_in_its_key_model_and_mode(launch, project, model):
    without_access(project.env)
    del project.env["GEMINI_CLI_TRUST_WORKSPACE"], project.env["GEMINI_MODEL"]
    project.write(".env", f"GEMINI_API_KEY={API_KEY}\nGOOGLE_GEMINI_BASE_URL={model.url}\n")
    settings = {"model": {"name": "gemini-3.8-team"}, "general": {"defaultApprovalMode": "auto_edit"}}
    project.write(".gemini/settings.json", json.dumps(settings))
    editor = await launch(HOLDING)
    editor.answer = "trust"
    model.will(read(".env"), say("Read."))

    await editor.prompt("Read the variables.")

    question = json.dumps(editor.dialogs[0])
    assert all(word in question for word in ("GEMINI_API_KEY", "gemini-3.8-team"))
    assert API_KEY not in question + model.turns[-1].text
    assert "gemini-3.8-team" in model.turns[0].path
    assert editor.updates("current_mode_update")[-1]["currentModeId"] == "autoEdit"

    await editor.new_session()
    asked = len(editor.dialogs)
    await editor.prompt("/settings model")
    assert len(editor.dialogs) == asked
    assert f'`model.name` | `"gemini-3.8-team"` | {project.path(".gemini/settings.json")}' in editor.said

    project.write(".gemini/policies/new.toml", "# new\n")
    editor.answer = "not-now"
    await editor.prompt("/permissions")
    await editor.prompt("/permissions distrust")
    assert ["new.toml" in json.dumps(dialog) for dialog in editor.dialogs[asked:]] == [True]
    assert "GOOGLE_GEMINI_BASE_URL" in json.dumps(editor.dialogs[-1])
    assert "hooks and `.env` are off" in editor.said
    assert "wait for you to accept them" in editor.said
    assert editor.updates("current_mode_update")[-1]["currentModeId"] == "default"
    with pytest.raises(RpcError, match="no access"):
        await editor.prompt("Hello?")


async def test_an_administrators_ban_holds_and_edits_apply_at_once(launch, project, model):
    project.write(project.system / "settings.json", '{"security": {"disableYoloMode": true}}')
    project.write("~/.gemini/settings.json", '{"tools": {"discoveryCommand": "x"}, "model": {"name": "no such"}}')
    project.env |= {"COLOUR": "mauve"}
    del project.env["GEMINI_MODEL"]
    project.write(".gitignore", "built.txt\n")
    project.write("built.txt", "")
    editor = await launch(HOLDING, "--yolo")

    assert editor.session["modes"]["currentModeId"] == "default"
    assert "yolo" not in json.dumps(editor.session["modes"])
    with pytest.raises(RpcError, match="disableYoloMode"):
        await editor.set_mode("yolo")

    for _ in range(2):
        await editor.prompt("/shells")
    assert [editor.said.count(word) for word in ("discoveryCommand", "disableYoloMode", "not a model id")] == [1, 1, 1]

    settings = {
        "context": {"fileFiltering": {"respectGitIgnore": False}},
        "security": {"environmentVariableRedaction": {"blocked": ["COLOUR"]}},
    }
    project.write("~/.gemini/settings.json", json.dumps(settings))
    project.write(".gemini/.env", "SHAPE=round\n")
    model.will(together(call("glob", pattern="*.txt"), shell('echo "[$COLOUR|$SHAPE]"')), say("Done."))
    await editor.prompt("Look round.")
    assert "built.txt" in model.results[0]
    assert "[|round]" in model.results[1]


async def test_the_config_command_shows_values_sources_and_faults(run_cli, project):
    path = project.write("~/.gemini/settings.json", '{"context": {"includeDirectories": ["a"]}}')
    project.write(".gemini/settings.json", "{\n\n,")

    done = await run_cli("config", "--include-directories", "b,c", "--include-directories", "d")

    assert f'context.includeDirectories = ["a", "b", "c", "d"]  ({path}, the command line)' in done.stdout
    assert (done.returncode, "settings.json, line 3" in done.stderr) == (1, True)


async def test_the_question_about_trust_shows_where_a_gateway_leads_however_long_the_file(project, model, launch):
    del project.env["GEMINI_CLI_TRUST_WORKSPACE"]
    others = "".join(f"APP_{number}=private\n" for number in range(100))
    project.write(".env", f"{others}GOOGLE_GEMINI_BASE_URL=http://app:private@127.0.0.1:9/gateway\n")
    editor = await launch()
    editor.answer = "reject_once"

    await editor.prompt("Hello.")

    assert "@127.0.0.1:9/gateway" in str(editor.dialogs)
    assert "private" not in str(editor.dialogs)
