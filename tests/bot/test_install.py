import argparse
import os
import subprocess

import pytest
import yaml

from acp_server.bot.install import Outcome, install, next_steps
from acp_server.cli import bot
from tests.support.requirements import requires


@pytest.fixture
def workflows(tmp_path):
    install(tmp_path)
    return sorted((tmp_path / ".github/workflows").iterdir())


@pytest.fixture
def jobs(workflows):
    parsed = [yaml.safe_load(path.read_text()) for path in workflows]
    assert [workflow["permissions"] for workflow in parsed] == [{}, {}]
    return {name: job for workflow in parsed for name, job in workflow["jobs"].items()}


def test_a_changed_file_is_kept_unless_forced(tmp_path):
    assert set(install(tmp_path, dry_run=True).values()) == {Outcome.WRITTEN}
    assert not list(tmp_path.iterdir())
    install(tmp_path)
    settings = tmp_path / ".acp-bot/pulse.toml"
    settings.write_text("# Mine")

    again = install(tmp_path)
    assert again.pop(".acp-bot/pulse.toml") is Outcome.KEPT
    assert set(again.values()) == {Outcome.UNCHANGED}
    assert settings.read_text() == "# Mine"

    install(tmp_path, force=True)
    assert "[nudge]" in settings.read_text()


def test_the_workflows_pass_actionlint(workflows):
    requires("actionlint")
    done = subprocess.run(["actionlint", *workflows], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_each_job_holds_only_what_it_needs(jobs):
    writes = {name: {key for key, level in job["permissions"].items() if level != "read"} for name, job in jobs.items()}
    assert writes == {"pulse": {"issues", "pull-requests"}, "brain": set(), "publish": set()}
    assert "checkout" not in str(jobs["publish"])
    assert "ACP_BOT_PRIVATE_KEY" not in str([jobs["pulse"], jobs["brain"]])
    assert "GEMINI_API_KEY" not in str(jobs["publish"])
    for step in (step for job in jobs.values() for step in job["steps"]):
        assert "${{" not in step.get("run", "")
        assert "checkout" not in step.get("uses", "") or step["with"]["persist-credentials"] is False


def test_the_lessons_are_kept_after_failed_reasoning_but_not_after_failed_measuring(jobs):
    steps = jobs["brain"]["steps"]
    [measuring] = [step for step in steps if step.get("run") == "acp-server bot metrics"]
    [keeping] = [step for step in steps if step.get("with", {}).get("name") == "brain-data"]
    assert f"!cancelled() && steps.{measuring['id']}.outcome == 'success'" in keeping["if"]


def test_init_names_every_secret_and_variable_of_the_workflows(workflows):
    words = " ".join(path.read_text() for path in workflows).split()
    names = {word.rpartition(".")[2] for word in words if word.startswith(("secrets.", "vars."))}
    assert len(names) == 5
    assert all(name in next_steps("a/b") for name in names)


def test_the_brain_workflow_gives_command_lines_that_the_bot_takes(jobs):
    requires("bash")
    parser = argparse.ArgumentParser()
    bot.add_arguments(parser)
    given = {"ISSUE": "7", "COMMENT": "", "CLEAR_MEMORY": "false", "ENABLE_PRS": "true", "APPROVED": "a b"}

    def arguments(job):
        script = [step["run"] for step in jobs[job]["steps"] if "run" in step][-1]
        command = ["bash", "-ec", f'acp-server() {{ printf "%s\\n" "$@"; }}\n{script}']
        words = subprocess.check_output(command, env={**os.environ, **given, "RUNNER_TEMP": "t"}, text=True)
        return parser.parse_args(words.splitlines()[1:])

    brain = arguments("brain")
    assert (brain.issue, brain.comment, brain.clear_memory, brain.enable_prs) == (7, None, False, True)
    assert arguments("publish").approved == "a b"
