"""Coding tasks, given through an editor and judged by checks that the model never sees.

`pytest -m live` gives them to a real model, of any provider. The default run gives them to a script, to keep this
file honest.
"""

import contextlib
import json
import os
import sys
import tomllib
from pathlib import Path

import pytest

from acp_server.models.built_in import built_in_providers
from tests.support.chat_server import ChatServer, calls, says
from tests.support.editor import ZED
from tests.support.gemini import read, replace, say

TASKS = tomllib.loads(Path(__file__).with_name("tasks.toml").read_text(encoding="utf-8"))
TURN_SECONDS = 300
# A real model's commands run unasked, so they run in a sandbox or not at all.
FLAGS = ("--yolo", "--sandbox")
GEMINI = ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL")
NETWORK = ("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE")


def give_access(project, environ):
    """Hand the server the way to the model that GEMINI_MODEL names, and no other provider's key."""
    providers = json.loads(environ.get("ACP_TESTS_PROVIDERS", "{}"))
    name = environ.get("GEMINI_MODEL", "").partition("/")[0]
    if name in providers:
        way, is_enough = [providers[name].get("apiKeyEnv", "")], True
    elif built_in := built_in_providers().get(name):
        way = [built_in.key_variable, built_in.address_variable]
        is_enough = built_in.is_local or any(map(environ.get, way))
    else:
        way, is_enough = GEMINI, environ.get(GEMINI[0])
    if not is_enough:
        pytest.skip(f"{way[0]} is not set")
    for variable in (*GEMINI, *NETWORK, "GEMINI_MODEL"):
        project.env.pop(variable, None)
    project.env.update({each: environ[each] for each in (*way, *NETWORK, "GEMINI_MODEL") if each in environ})
    settings = {"model": {"maxSessionTurns": 25}, "acpServer": {"providers": providers}}
    project.write("~/.gemini/settings.json", json.dumps(settings))


async def attempt(editor, project, task):
    """Returns what the checks complain of, which is nothing if the task was done."""
    editor.open(task["file"], task["start"])
    if "unsaved" in task:
        editor.append(task["file"], task["unsaved"])

    assert await editor.prompt(task["prompt"], timeout=TURN_SECONDS) == "end_turn"

    editor.save(task["file"])
    # With an empty environment, since this runs the model's code and the project's has the key.
    judge = await project.run("env", "-i", sys.executable, "-B", "-c", task["checks"])
    return (judge.stderr or f"exit code {judge.returncode}") if judge.returncode else ""


@pytest.mark.live
@pytest.mark.parametrize("name", TASKS)
async def test_the_live_model_does_the_task(name, project, launch):
    give_access(project, os.environ)
    editor = await launch(ZED, *FLAGS)

    complaint = await attempt(editor, project, TASKS[name])

    assert not complaint, f"{complaint}\n{editor.text(TASKS[name]['file'])}"


@pytest.mark.slow
async def test_a_scripted_solution_passes_each_task_and_a_mere_claim_does_not(project, launch, model):
    editor = await launch(ZED, *FLAGS)
    for task in TASKS.values():
        model.will(say("Done."))
        assert "Error" in await attempt(editor, project, task)

        model.will(read(task["file"]), replace(task["file"], **task["solution"]), say("Done."))
        assert await attempt(editor, project, task) == ""


@pytest.mark.slow
@pytest.mark.parametrize("provider", ["openrouter", "box"])
async def test_the_tasks_reach_another_provider_with_only_its_key(project, launch, provider):
    task = next(iter(TASKS.values()))
    with contextlib.closing(ChatServer()) as server:
        box = {"baseUrl": server.url, "apiKeyEnv": "BOX_API_KEY", "models": ["large"]}
        keys = {f"{name}_API_KEY": f"made-up-key-for-{name.lower()}" for name in ("OPENROUTER", "BOX", "GEMINI")}
        ways = {"ACP_TESTS_PROVIDERS": json.dumps({"box": box}), "OPENROUTER_BASE_URL": server.url}
        give_access(project, {"GEMINI_MODEL": f"{provider}/large", **ways, **keys})
        edit = replace(task["file"], **task["solution"]).parts[0]["functionCall"]["args"]
        server.will(calls("read_file", {"file_path": task["file"]}), calls("replace", edit), says("Done."))

        assert await attempt(await launch(ZED, *FLAGS), project, task) == ""

    assert keys.keys() & project.env.keys() == {f"{provider.upper()}_API_KEY"}
