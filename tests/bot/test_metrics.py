import json
import os
import re
import subprocess
from datetime import timedelta

import pytest

from acp_server.bot.metrics.collect import collect
from acp_server.bot.metrics.custom import parse_line
from acp_server.github.client import GitHub, GitHubError
from tests.bot.activity_fixture import ACTIONS, NOW, ago, serve_activity, serve_brain_runs, thread, workflow_run
from tests.bot.github_stand_in import GitHubStandIn, Reply
from tests.support.requirements import NODE_MODULES, requires


@pytest.fixture
def github():
    with GitHubStandIn() as github:
        serve_activity(github)
        yield github


@pytest.fixture
def said():
    return []


@pytest.fixture
def measure(github, tmp_path, said):
    def measure(days_later=0, **variables):
        with github.client() as client:
            environment = github.environment | {"PATH": os.environ["PATH"]} | variables
            return collect(tmp_path, client, environment, NOW + timedelta(days_later), said.append)

    return measure


def add_script(root, name, text):
    path = root / ".acp-bot/metrics" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def test_every_group_matches_values_worked_out_from_a_small_repository(github, measure):
    issues = [
        thread("visitor", 24, comments=[("robot", 23.5), ("visitor", 23), ("member", 20)]),
        thread("owner", 48),
        thread(None, 216, comments=[("contributor", 208)]),
        thread("visitor", 100, 70, comments=[("owner", 94), ("robot", 80), ("visitor", 71)]),
        thread("member", 400, 390),
    ]
    pulls = [
        thread("owner", 300, 280, reviews=[("member", 298)], files=["src/a.py"]),
        thread("contributor", 90, 50, reviews=[("robot", 89), ("owner", 80), ("owner", 60)], files=["src/b.py"]),
        thread("robot", 16, 10, reviews=[("owner", 12), ("contributor", 11)], files=["docs/c.md"]),
        thread("collaborator", 5, reviews=[("member", None)]),
    ]
    runs = [
        workflow_run("ci.yml", 1, 30, status="in_progress"),
        workflow_run("ci.yml", 2, 12),
        workflow_run("lint.yml", 3, 1, conclusion="skipped"),
        workflow_run("lint.yml", 30, 1.5, conclusion="failure"),
        workflow_run("ci.yml", 100, 6),
        workflow_run("ci.yml", 170, 60),
    ]
    serve_activity(github, issues, pulls, runs)

    expected = {
        "open_issues": 3,
        "open_prs": 1,
        "latency_pr_overall_hours": (20 + 40 + 6) / 3,
        "latency_pr_maintainers_hours": 20,
        "latency_pr_community_hours": 40,
        "latency_issue_overall_hours": (30 + 10) / 2,
        "latency_issue_maintainers_hours": 10,
        "latency_issue_community_hours": 30,
        "throughput_pr_overall_per_day": 2 / 7,
        "throughput_pr_maintainers_per_day": 0,
        "throughput_pr_community_per_day": 1 / 7,
        "throughput_issue_overall_per_day": 1 / 7,
        "throughput_issue_maintainers_per_day": 0,
        "throughput_issue_community_per_day": 1 / 7,
        "time_to_first_response_overall_hours": (4 + 8 + 6 + 2 + 10) / 5,
        "time_to_first_response_maintainers_hours": 2,
        "time_to_first_response_community_hours": (4 + 8 + 6 + 10) / 4,
        "time_to_first_response_unanswered": 3,
        "backlog_age_mean_days": (1 + 2 + 9) / 3,
        "backlog_age_median_days": 2,
        "backlog_age_oldest_days": 9,
        "actions_spend_minutes": 12 + 1.5 + 6,
        "actions_spend_minutes:ci.yml": 12 + 6,
        "actions_spend_minutes:lint.yml": 1.5,
        "review_distribution_reviewers": 2,  # the owner reviewed two, and the member one
        "review_distribution_variance": 0.25,
        "review_distribution_top_share": 2 / 3,
        "domain_expertise_share": 1 / 3,  # the owner, in src
        "user_touches_overall": (1 + 2 + 2 + 2 + 0) / 5,
        "user_touches_maintainers": (1 + 0) / 2,
        "user_touches_community": (2 + 2) / 2,
    }
    assert measure() == pytest.approx(expected, abs=0.005)


def test_an_empty_repository_has_counts_of_zero_and_no_averages(measure):
    found = measure()

    assert set(found.values()) == {0}
    assert {"open_issues", "open_prs", "throughput_pr_overall_per_day", "actions_spend_minutes"} < set(found)
    assert not [name for name in found if re.search("hours|days|share|touches", name)]


def test_the_last_hundred_are_found_across_pages_though_old_ones_were_updated_since(github, measure):
    latest = [thread("visitor", 1002 + n, 1000 + n) for n in range(100)]
    older = [thread("visitor", 9000, 2000 + n, updated=1 if n < 30 else None) for n in range(300)]
    busy_week = [thread("visitor", 2 + n, 1 + n) for n in range(140)]
    backlog = [thread("visitor", 24 * n) for n in range(1, 251)]
    serve_activity(github, busy_week + backlog, latest + older, [workflow_run("ci.yml", 5, 2)] * 230)

    found = measure()

    assert found["latency_pr_overall_hours"] == 2
    assert found["throughput_issue_overall_per_day"] == 20
    assert (found["backlog_age_mean_days"], found["backlog_age_oldest_days"]) == (125.5, 250)
    assert found["actions_spend_minutes"] == 460
    assert sum("MergedPullRequests" in str(request.body) for request in github.requests) == 6  # of 16 pages


def test_every_query_sent_is_valid_in_the_schema_that_github_publishes(github, measure):
    requires("node")
    measure()
    queries = sorted({request.body["query"] for request in github.requests if request.body})
    check = """import {validate} from "@octokit/graphql-schema";
        console.log(JSON.stringify(JSON.parse(process.argv[1]).map((query) => validate(query).map(String))))"""
    command = ["node", "--input-type=module", "-e", check, json.dumps([*queries, "{ viewer { shoeSize } }"])]

    *faults, control = json.loads(subprocess.check_output(command, cwd=NODE_MODULES.parent))

    assert faults == [[]] * 6
    assert "shoeSize" in control[0]


def test_history_and_lessons_come_from_the_last_brain_run_that_is_ours(github, measure, tmp_path):
    rows = [(40 * 24, 100), (20 * 24, 10), (48, 4), (24, 1)]
    files = {
        "history/metrics-timeseries.csv": "timestamp,metric,value\n"
        + "".join(f"{ago(hours)},open_issues,{value}\n" for hours, value in rows),
        "history/metrics-before.csv": "metric,value\nopen_issues,1\n",
        "lessons-learned.md": "Fetched",
        "reflexes/extra": "Not one of ours",
    }
    folder = tmp_path / ".acp-bot"
    folder.mkdir()
    (folder / "lessons-learned.md").write_text("Local")
    with GitHubStandIn(token=None) as storage:
        serve_brain_runs(
            github,
            storage,
            ("pull_request", "success", {"lessons-learned.md": "Planted by a fork"}),
            *[("issue_comment", "failure", None)] * 31,
            ("schedule", "success", files),
        )
        found = measure()
        assert (found["open_issues_delta_7d"], found["open_issues_delta_30d"]) == (-2.5, -5)
        assert "open_prs_delta_7d" not in found
        assert (folder / "history/metrics-before-prev.csv").read_text() == files["history/metrics-before.csv"]
        first = (folder / "history/metrics-before.csv").read_text()
        measure(days_later=1)

    assert ["authorization" in request.headers for request in storage.requests] == [False, False]
    assert (folder / "history/metrics-before-prev.csv").read_text() == first
    assert (folder / "history/metrics-timeseries.csv").read_text().count(",open_issues,") == 6
    assert (folder / "lessons-learned.md").read_text() == "Fetched"
    assert (folder / "history/lessons-learned-prev.md").read_text() == "Local"
    assert not (folder / "reflexes").exists()


def test_a_workflow_stops_rather_than_forget_a_history_that_it_could_not_fetch(github, measure, said):
    assert measure(GITHUB_ACTIONS="true")["open_issues"] == 0  # no such workflow yet
    github.route("GET", f"{ACTIONS}/.*", Reply({"message": "Resource not accessible by integration"}, 403))

    with pytest.raises(GitHubError, match="permissions"):
        measure(GITHUB_ACTIONS="true")

    found = measure()
    assert "actions_spend_minutes" not in found
    assert found["review_distribution_reviewers"] == 0
    assert "The actions_spend metrics are left out" in said[-1]


def test_a_used_up_rate_limit_ends_the_measuring(github, measure, said):
    github.route("GET", f"{ACTIONS}/runs", Reply({}, 403, {"retry-after": 3000}))

    assert "open_issues" in measure()
    assert said[-1].startswith("The remaining built-in metrics are left out")


def test_a_run_that_measures_nothing_changes_no_file(github, measure, tmp_path):
    measure()
    measure(days_later=1)
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.csv")}

    assert measure(days_later=2, GITHUB_REPOSITORY="") == {}
    assert [path.read_bytes() for path in before] == list(before.values())
    assert len(before) == 3


@pytest.mark.parametrize(
    ("token", "named", "cause"), [("t", "", "no git remote"), (None, "a/b", "no GitHub token"), ("t", "a/b", "401")]
)
def test_without_github_the_scripts_still_run(github, tmp_path, said, token, named, cause):
    add_script(tmp_path, "a", """echo '{"metric": "=1+1", "value": 2}'; echo 'Fetching, please wait'; echo b,-3.5""")
    add_script(tmp_path, "broken", "echo half,1; exit 3")
    add_script(tmp_path, "c", """echo '{"metric": "mood", "value": "@calm"}'; echo b,9""")
    environment = {"GITHUB_REPOSITORY": named, "PATH": os.environ["PATH"]}

    with GitHub(token, github.url) as client:
        collect(tmp_path, client, environment, NOW, said.append)

    written = (tmp_path / ".acp-bot/history/metrics-before.csv").read_text()
    assert written == "metric,value\n'=1+1,2\nb,-3.5\nmood,'@calm\n"
    assert cause in said[0]
    for complaint in ("a, line 2: skipped", "broken exited with 3", "b was given twice"):
        assert complaint in "\n".join(said)


@pytest.mark.parametrize(
    ("line", "metric"),
    [
        ('"a, b", 1e3', ("a, b", 1000)),
        ('{"metric": "a\\nb", "value": "12.5", "details": {}}', ("a b", 12.5)),
        *((line, None) for line in ("a,nan", "a,1,5", ",1", '{"metric": 1, "value": 1}', '{"metric": "a"}', "{", "")),
    ],
)
def test_a_line_of_a_script(line, metric):
    assert parse_line(line) == metric
