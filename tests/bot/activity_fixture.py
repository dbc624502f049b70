"""A repository's activity, served as GitHub's GraphQL and Actions APIs would serve it."""

import io
import re
import zipfile
from datetime import UTC, datetime, timedelta

from tests.bot.github_stand_in import REPOSITORY, Reply

NOW = datetime(2026, 3, 31, 12, tzinfo=UTC)
ACTIONS = f"/repos/{REPOSITORY}/actions"
ASSOCIATIONS = {"owner": "OWNER", "member": "MEMBER", "collaborator": "COLLABORATOR", "contributor": "CONTRIBUTOR"}


def ago(hours):
    return f"{NOW - timedelta(hours=hours):%Y-%m-%dT%H:%M:%SZ}"


def said(login, hours_ago):
    """The login `robot` is a bot's, and None is a deleted account's."""
    author = login and {"__typename": "Bot" if login == "robot" else "User", "login": login}
    association = ASSOCIATIONS.get(login, "NONE")
    return {"author": author, "authorAssociation": association, "createdAt": ago(hours_ago)}


def thread(login, opened, finished=None, *, updated=None, comments=(), reviews=(), files=()):
    """Times are hours ago. Comments and reviews are (login, time), and a review with no time is a draft."""
    return said(login, opened) | {
        "finishedAt": finished and ago(finished),
        "updatedAt": ago(updated or finished or opened),
        "comments": {"nodes": [said(*comment) for comment in comments]},
        "reviews": {"nodes": [said(by, at or opened) | {"submittedAt": at and ago(at)} for by, at in reviews]},
        "files": {"nodes": [{"path": path} for path in files]},
    }


def workflow_run(file, started, minutes, status="completed", conclusion="success"):
    times = {"created_at": ago(started + 1), "run_started_at": ago(started), "updated_at": ago(started - minutes / 60)}
    return {"path": f".github/workflows/{file}", "status": status, "conclusion": conclusion} | times


def serve_activity(github, issues=(), pulls=(), runs=()):
    issues, pulls = ([item | {"number": n} for n, item in enumerate(items, 1)] for items in (issues, pulls))

    def answer(request):
        query, start = request.body["query"], int(request.body["variables"].get("after") or 0)
        if not (asked := re.search(r"list: (\w+)\((?:states: (\w+), )?first: (\d+).*field: (\w+)_AT.* (\w+)}", query)):
            counts = [{"totalCount": sum(not item["finishedAt"] for item in items)} for items in (issues, pulls)]
            return {"data": {"repository": dict(zip(("issues", "pullRequests"), counts, strict=True))}}
        kind, state, size, field, direction = asked.groups()
        items = issues if kind == "issues" else pulls
        items = [item for item in items if not state or (state == "OPEN") == (not item["finishedAt"])]
        items.sort(key=lambda item: item[f"{field.lower()}At"], reverse=direction == "DESC")
        end = start + int(size)
        page = {"nodes": items[start:end], "pageInfo": {"hasNextPage": end < len(items), "endCursor": str(end)}}
        return {"data": {"repository": {"list": page}}}

    github.route("POST", "/graphql", answer)
    github.listing(f"{ACTIONS}/runs", [run | {"id": n} for n, run in enumerate(runs)], "workflow_runs")


def serve_brain_runs(github, storage, *runs):
    """Newest first. Each is its event, its conclusion, and its artifact's files or None if that has expired."""
    numbered = list(zip(range(len(runs), 0, -1), runs, strict=True))

    def listed(request):
        return [{"id": n, "event": event} for n, (event, ending, _) in numbered if ending == request.query["status"]]

    github.listing(f"{ACTIONS}/workflows/acp-bot-brain.yml/runs", listed, "workflow_runs")
    for n, (_, _, files) in numbered:
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as opened:
            for name, text in (files or {}).items():
                opened.writestr(name, text)
        artifacts = [{"id": n, "name": "brain-data", "expired": files is None}]
        github.listing(f"{ACTIONS}/runs/{n}/artifacts", artifacts, "artifacts")
        github.route("GET", f"{ACTIONS}/artifacts/{n}/zip", Reply(None, 302, {"Location": f"{storage.url}/{n}"}))
        storage.route("GET", f"/{n}", archive.getvalue())
