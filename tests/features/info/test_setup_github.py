"""`/setup-github`, and its workflows' steps run for real against a stand-in for `gh`."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from acp_server.features import info
from tests.support import requires
from tests.support.gemini import say, write

WORKFLOWS = sorted(Path(info.__file__).with_name("workflows").glob("*.yml"))
HOSTILE = "$(touch pwned) `touch pwned` '; touch pwned #"
GH = """#!/bin/sh
case "$1 $2" in
  "label list") echo '[{"name": "bug"}, {"name": "needs, info"}, {"name": "docs"}]' ;;
  *" view" | "pr diff") cat "$GITHUB_EVENT_PATH" ;;
  *) for last; do :; done; cat "${last#body=@}" > "$RUNNER_TEMP/posted" ;;
esac
"""


def steps_of(path):
    [job] = yaml.safe_load(path.read_text())["jobs"].values()
    return job["steps"]


def test_the_workflows_pass_actionlint_and_keep_events_out_of_shell_lines():
    steps = [step for path in WORKFLOWS for step in steps_of(path)]
    assert len(WORKFLOWS) == 3
    assert not [step for step in steps if "${{" in step.get("run", "")]
    assert not [step for step in steps if {"GH_TOKEN", "GEMINI_API_KEY"} <= step.get("env", {}).keys()]
    requires("actionlint")
    done = subprocess.run(["actionlint", *WORKFLOWS], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.slow
async def test_the_files_are_written_and_the_users_own_are_kept(editor, project):
    await editor.prompt("/setup-github")
    assert "This folder is in none." in editor.said
    subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)
    own, *others = (f".github/workflows/{path.name}" for path in WORKFLOWS)
    project.write(own, "name: mine\n")

    await editor.prompt("/setup-github")
    await editor.prompt("/setup-github")

    assert project.path(own).read_text() == "name: mine\n"
    assert [project.path(name).read_text() for name in others] == [path.read_text() for path in WORKFLOWS[1:]]
    assert [editor.said.count(words) for words in ("was kept", "was written", "is up to date")] == [2, 2, 2]


@pytest.mark.slow
@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.stem)
async def test_a_workflow_posts_the_answer_and_changes_nothing(path, project, model, tmp_path):
    requires("bash", "jq")
    for name, script in ("gh", GH), ("acp-server", f'#!/bin/sh\nexec {shlex.join(project.command)} "$@"\n'):
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    (tmp_path / "event").write_text(json.dumps({"comment": {"body": HOSTILE}}))
    project.env |= {"RUNNER_TEMP": str(tmp_path), "GITHUB_EVENT_PATH": str(tmp_path / "event"), "NUMBER": "7"}
    project.env["PATH"] = f"{tmp_path}{os.pathsep}{project.env['PATH']}"
    answer = f"bug\nneeds, info\nurgent\n{HOSTILE}"
    model.will(write("pwned", "x"), say(answer))

    for step in steps_of(path)[2:]:
        project.env |= {name: value for name, value in step["env"].items() if "${{" not in value}
        done = await project.run("bash", "-e", "-c", step["run"])
        assert done.returncode == 0, done.stderr

    posted = (tmp_path / "posted").read_text()
    assert HOSTILE in model.turns[0].text
    assert not project.path("pwned").exists()
    if "triage" in path.name:
        assert json.loads(posted) == {"labels": ["bug", "needs, info"]}
    else:
        assert posted.strip() == answer
