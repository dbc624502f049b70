"""What the model may read of GitHub: a fixed list of questions about this one repository, always wrapped."""

import json
from collections import deque
from enum import StrEnum
from typing import Any

from acp_server.base.values import value_type
from acp_server.bot.brain.untrusted import clipped, wrap
from acp_server.github.client import GitHub
from acp_server.github.repository import Repository

PAGE_SIZE = 20
MAX_ANSWER_LENGTH = 30_000
LATEST_COMMENTS = 30
_LONGEST_TEXT = 8000
_FIELDS = (
    "number", "id", "sha", "name", "title", "state", "draft", "status", "conclusion", "event", "author_association",
    "created_at", "updated_at", "closed_at", "merged_at", "comments", "filename", "path", "line", "description",
    "body", "patch",
)  # fmt: skip


class Resource(StrEnum):
    ISSUES = "issues"
    ISSUE = "issue"
    COMMENTS = "comments"
    PULLS = "pulls"
    PULL_FILES = "pull_files"
    REVIEWS = "reviews"
    REVIEW_COMMENTS = "review_comments"
    COMMITS = "commits"
    LABELS = "labels"
    WORKFLOW_RUNS = "workflow_runs"

    @property
    def needs_number(self) -> bool:
        return "{}" in _PATHS.get(self, "")


_PATHS = {  # of those that are not just their name
    Resource.ISSUE: "issues/{}",
    Resource.COMMENTS: "issues/{}/comments",
    Resource.PULL_FILES: "pulls/{}/files",
    Resource.REVIEWS: "pulls/{}/reviews",
    Resource.REVIEW_COMMENTS: "pulls/{}/comments",
    Resource.WORKFLOW_RUNS: "actions/runs",
}


@value_type
class Evidence:
    """Each method blocks."""

    github: GitHub
    repository: Repository

    def query(self, resource: Resource, number: int | None, state: str, page: int) -> str:
        path = f"{self.repository.path}/{_PATHS.get(resource, resource.value).format(number)}"
        if resource is Resource.ISSUE:
            return wrap(summary([self.github.get(path)], _LONGEST_TEXT), MAX_ANSWER_LENGTH)
        filters = {"state": state} if resource in (Resource.ISSUES, Resource.PULLS) else {}
        found = self.github.get(path, per_page=PAGE_SIZE, page=page, **filters)
        items = found["workflow_runs"] if resource is Resource.WORKFLOW_RUNS else found
        more = f"\nThere may be more on page {page + 1}." if len(items) == PAGE_SIZE else ""
        room = MAX_ANSWER_LENGTH // (2 * len(items) or 1)  # so that one long text cannot crowd out the others
        return wrap(summary(items, room), MAX_ANSWER_LENGTH) + more

    def thread(self, number: int) -> str:
        path = f"{self.repository.path}/issues/{number}"
        latest = deque(self.github.pages(f"{path}/comments"), maxlen=LATEST_COMMENTS)
        return wrap(summary([self.github.get(path), *latest]))


def summary(items: list[Any], longest: int = _LONGEST_TEXT) -> str:
    """A line of JSON for each, so that no text can pose as another's author."""
    return "\n".join(json.dumps(_essentials(item, longest), ensure_ascii=False) for item in items) or "None."


def _essentials(item: Any, longest: int) -> dict[str, Any]:
    facts = {
        "author": (item.get("user") or item.get("author") or {}).get("login"),
        "labels": [label["name"] for label in item.get("labels", ())] or None,
        "is_pull_request": "pull_request" in item or None,
        "message": item.get("commit", {}).get("message"),
        **{name: item.get(name) for name in _FIELDS},
    }
    return {k: clipped(v, longest) if isinstance(v, str) else v for k, v in facts.items() if v is not None}
