"""Coding tasks, given through an editor and judged by checks that the model never sees.

`pytest -m live` gives them to Google's API. The default run gives them to a script, to keep this file honest.
"""

import os
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.editor import ZED
from tests.support.gemini import read, replace, say

TASKS = tomllib.loads(Path(__file__).with_name("tasks.toml").read_text(encoding="utf-8"))
TURN_SECONDS = 300
# A real model's commands run unasked, so they run in a sandbox or not at all.
FLAGS = ("--yolo", "--sandbox")
WAY_TO_THE_API = (
    *("GEMINI_API_KEY", "GEMINI_MODEL", "GOOGLE_GEMINI_BASE_URL"),
    *("HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE"),
)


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
    if not os.environ.get("GEMINI_API_KEY"):
        pytest.skip("GEMINI_API_KEY is not set")
    for variable in WAY_TO_THE_API:
        project.env.pop(variable, None)
        if variable in os.environ:
            project.env[variable] = os.environ[variable]
    project.write("~/.gemini/settings.json", '{"model": {"maxSessionTurns": 25}}')
    editor = await launch(ZED, *FLAGS)

    complaint = await attempt(editor, project, TASKS[name])

    assert not complaint, f"{complaint}\n{editor.text(TASKS[name]['file'])}"


async def test_a_scripted_solution_passes_each_task_and_a_mere_claim_does_not(project, launch, model):
    editor = await launch(ZED, *FLAGS)
    for task in TASKS.values():
        model.will(say("Done."))
        assert "Error" in await attempt(editor, project, task)

        model.will(read(task["file"]), replace(task["file"], **task["solution"]), say("Done."))
        assert await attempt(editor, project, task) == ""
