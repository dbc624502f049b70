import json
import os
from datetime import UTC, datetime, timedelta

import pytest

from acp_server.app.labeller import labeller
from acp_server.bot.install import install
from acp_server.bot.pulse.label import label_new_issues
from acp_server.bot.pulse.nudge import nudge_authors
from acp_server.bot.pulse.settings import read_settings
from acp_server.bot.scripts import beat
from acp_server.config.files import ConfigError
from acp_server.github.repository import Repository
from tests.bot.github_stand_in import REPOSITORY, GitHubStandIn
from tests.support.gemini import fail, say
from tests.support.project import without_access

NOW = datetime.now(UTC)
WIDGETS = Repository(*REPOSITORY.split("/"))
ISSUES = f"/{WIDGETS.path}/issues"


def days_ago(days):
    return (NOW - timedelta(days)).isoformat()


def labelled(name, days):
    return {"event": "labeled", "label": {"name": name}, "created_at": days_ago(days)}


def commented(login, days, association="NONE", body="Hello"):
    by = {"user": {"login": login}, "author_association": association}
    return {"event": "commented", "created_at": days_ago(days), "body": body} | by


class Tracker:
    """Issues that remember what is written to them."""

    def __init__(self, github):
        self.github, self.issues = github, []
        github.listing(ISSUES, self._having_label)
        github.listing(f"/{WIDGETS.path}/labels", [{"name": name} for name in ("Bug", "documentation", "question")])
        github.listing(rf"{ISSUES}/(\d+)/(?:events|timeline)", lambda request: self._issue(request)["timeline"])
        github.route("POST", rf"{ISSUES}/(\d+)/labels", self._label)
        github.route("POST", rf"{ISSUES}/(\d+)/comments", self._comment)

    def add(self, title, *timeline, age=0, labels=(), **more):
        issue = {"number": len(self.issues) + 1, "title": title, "body": None, "created_at": days_ago(age)}
        state = {"labels": [*labels], "timeline": [*timeline], "locked": False}
        self.issues.append(issue | state | {"user": {"login": "author", "type": "User"}} | more)

    def _issue(self, request):
        return self.issues[int(request.groups[0]) - 1]

    def _having_label(self, request):
        return [issue for issue in self.issues if request.query.get("labels") in (None, *issue["labels"])]

    def _label(self, request):
        self._issue(request)["labels"] += request.body["labels"]

    def _comment(self, request):
        self._issue(request)["timeline"].append(commented("github-actions[bot]", 0, body=request.body["body"]))


@pytest.fixture
def tracker():
    with GitHubStandIn() as github:
        yield Tracker(github)


def add_reflexes(root, **scripts):
    folder = root / ".acp-bot/reflexes"
    folder.mkdir(parents=True)
    for name, text in scripts.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    return folder


def test_reflexes_run_in_name_order_and_a_failure_stops_no_other(tmp_path):
    said = []
    assert beat(tmp_path, os.environ, 1, said.append, dry_run=False) == []
    scripts = {"e": "echo e >> ran", "a": "echo a >> ran; exit 2", "b": "sleep 60", "f": "echo f >> ran"}
    folder = add_reflexes(tmp_path, c="#!/bin/sh\r\n", **{name: f"#!/bin/sh\n{text}" for name, text in scripts.items()})
    (folder / "f").chmod(0o644)

    assert beat(tmp_path, os.environ, 1, said.append, dry_run=False) == ["a", "b", "c"]

    assert (tmp_path / "ran").read_text() == "a\ne\n"
    for complaint in ("a exited with 2", "b was stopped after 1 s", "CRLF", "f: skipped, since it is not executable"):
        assert complaint in "\n".join(said)


def test_a_dry_run_takes_only_reflexes_that_know_of_dry_runs(tmp_path):
    add_reflexes(tmp_path, aware="#!/bin/sh\necho $ACP_BOT_DRY_RUN >> ran", unaware="#!/bin/sh\necho wrote >> ran")

    assert beat(tmp_path, os.environ, 60, print, dry_run=True) == []
    assert (tmp_path / "ran").read_text() == "1\n"


def test_issues_are_labelled_once_by_rules_and_then_by_a_confident_model(tracker, model, project, env):
    tracker.add("[BUG] It stops")
    for title in ("Debugging is slow", "Typo in the crash page", "Something", "Unlucky"):
        tracker.add(title)
    tracker.add("A bug that someone took the label off", labelled("Bug", 0))
    tracker.add("Fix a bug", pull_request={})
    tracker.add("An old bug", age=8)
    guesses = [("question", 0.9), ("Bug", 0.6), ("approved", 1), ("documentation", 0.85)]
    replies = [say(json.dumps({"label": label, "confidence": confidence})) for label, confidence in guesses]
    model.aside(*replies[:3], fail(400, "INVALID_ARGUMENT", "No."), replies[3])
    settings = read_settings(project.root).label

    with labeller(project.root, settings.model, print) as ask:
        runs = [label_new_issues(tracker.github.client(), WIDGETS, settings, ask, NOW, print) for _ in range(3)]

    assert runs == [False, True, True]
    labels = [" ".join(issue["labels"]) for issue in tracker.issues]
    assert labels == ["Bug", "question", "needs-triage", "needs-triage", "documentation", "", "", ""]
    assert len(model.requests) == 5


def test_an_author_is_nudged_once_and_only_while_it_is_their_turn(tracker, tmp_path):
    asked = labelled("Needs-Info", 10)
    timelines = {
        "silent": [commented("author", 11), asked, commented("visitor", 1)],
        "asked again": [labelled("needs-info", 30), commented("author", 20), asked],
        "replied": [asked, commented("author", 9), commented("owner", 8, "OWNER")],
        "pushed": [asked, {"event": "committed"}],
        "reminded by a person": [asked, commented("owner", 2, "OWNER")],
        "too soon": [labelled("needs-info", 6)],
    }
    for title, timeline in timelines.items():
        tracker.add(title, *timeline, labels=["needs-info", "waiting-for-author"])
    tracker.add("locked", asked, labels=["needs-info"], locked=True)
    settings = read_settings(tmp_path).nudge

    for _ in range(2):
        nudge_authors(tracker.github.client(), WIDGETS, settings, NOW, print)

    assert [request.path for request in tracker.github.writes] == [f"{ISSUES}/1/comments", f"{ISSUES}/2/comments"]
    assert tracker.github.writes[0].body["body"].startswith("@author, this has been waiting on you for 10 days.")


def test_a_misspelt_setting_is_named_and_an_absent_one_keeps_its_default(tmp_path):
    path = tmp_path / ".acp-bot/pulse.toml"
    path.parent.mkdir()
    path.write_text("[nudge]\r\nafter_days = 3\r\n", "utf-8-sig")
    assert (read_settings(tmp_path).nudge.after_days, read_settings(tmp_path).nudge.most_per_run) == (3, 20)

    path.write_text("[nudge]\nafter = 3\n")
    with pytest.raises(ConfigError, match=r"pulse\.toml: .*nudge\.after"):
        read_settings(tmp_path)


@pytest.mark.slow
async def test_a_dry_pulse_runs_the_installed_reflexes_with_no_model_and_writes_nothing(tracker, project, run_cli):
    install(project.root)
    tracker.add("A crash")
    tracker.add("Waiting", labelled("needs-info", 9), age=9, labels=["needs-info"])
    project.env |= tracker.github.environment
    without_access(project.env)
    del project.env["GOOGLE_VERTEX_BASE_URL"]

    done = await run_cli("bot", "pulse", "--dry-run")

    assert done.returncode == 0, done.stderr
    assert "only the rules are used" in done.stdout
    assert 'issues/1/labels {"labels": ["Bug"]}' in done.stdout
    assert f"Would POST {WIDGETS.path}/issues/2/comments" in done.stdout
    assert tracker.github.writes == []
