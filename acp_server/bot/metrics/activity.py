"""What GitHub says has happened in a repository. Each list is fetched once, when it is first needed."""

import itertools
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from acp_server.base.values import value_type
from acp_server.bot import MAINTAINERS
from acp_server.config.files import packaged_text
from acp_server.github.client import GitHub
from acp_server.github.repository import Repository

SAMPLE = 100
WEEK = timedelta(days=7)
MAX_FINISHED = 2000
MAX_OPEN_ISSUES = 20_000
MAX_RUNS = 20_000


@value_type
class Person:
    login: str  # empty for a deleted account
    is_bot: bool
    is_maintainer: bool


@value_type
class Remark:
    by: Person
    at: datetime
    is_review: bool


@value_type
class Thread:
    """An issue or a pull request."""

    author: Person
    opened: datetime
    finished: datetime
    remarks: tuple[Remark, ...]
    paths: tuple[str, ...]


@value_type
class WorkflowRun:
    workflow: str
    duration: timedelta


def document(operation: str) -> str:
    """One query of `queries.graphql`, with the fragment if it is used: GraphQL refuses one that is not."""
    *queries, fragment = packaged_text(__file__, "queries.graphql").split("\n\n")
    query = next(query for query in queries if query.startswith(f"query {operation}("))
    return f"{query}\n{fragment}" if "...Said" in query else query


class Activity:
    def __init__(self, github: GitHub, repository: Repository, now: datetime, say: Callable[[str], None]) -> None:
        self._github, self._repository, self._say = github, repository, say
        self.now = now

    @cached_property
    def open_counts(self) -> tuple[int, int]:
        """Of issues, and of pull requests."""
        found = self._query("OpenCounts")
        return found["issues"]["totalCount"], found["pullRequests"]["totalCount"]

    @cached_property
    def open_since(self) -> list[datetime]:
        return [_time(node["createdAt"]) for node in self._capped(self._nodes("OpenIssues"), MAX_OPEN_ISSUES, "issues")]

    @cached_property
    def merged(self) -> list[Thread]:
        return self._finished("MergedPullRequests", "pull requests")

    @cached_property
    def closed(self) -> list[Thread]:
        return self._finished("ClosedIssues", "issues")

    @cached_property
    def newest(self) -> list[Thread]:
        lists = (self._nodes("NewIssues"), self._nodes("NewPullRequests"))
        return [_thread(node) for nodes in lists for node in itertools.islice(nodes, SAMPLE)]

    @cached_property
    def runs(self) -> list[WorkflowRun]:
        """The week's. They come newest first; GitHub's own filter by date would stop at 1,000."""
        every = self._github.pages(f"{self._repository.path}/actions/runs", "workflow_runs")
        recent = itertools.takewhile(lambda run: _time(run["created_at"]) >= self.now - WEEK, every)
        by_id = {run["id"]: run for run in self._capped(recent, MAX_RUNS, "workflow runs")}  # a new run shifts pages
        return [
            WorkflowRun(
                run["path"].partition("@")[0].rpartition("/")[2],  # unlike its name, the same for every run
                _time(run["updated_at"]) - _time(run.get("run_started_at") or run["created_at"]),
            )
            for run in by_id.values()
            if run["status"] == "completed" and run["conclusion"] != "skipped"
        ]

    def _finished(self, operation: str, what: str) -> list[Thread]:
        """Latest first, and complete for the sample and for the week.

        GitHub sorts by the last update only. That is never before the finish, so it shows when to stop.
        """
        threads: dict[int, Thread] = {}
        for node in self._capped(self._nodes(operation), MAX_FINISHED, what):
            updated = _time(node["updatedAt"])
            if updated < self.now - WEEK and sum(thread.finished >= updated for thread in threads.values()) >= SAMPLE:
                break
            threads[node["number"]] = _thread(node)
        return sorted(threads.values(), key=lambda thread: thread.finished, reverse=True)

    def _capped(self, items: Iterator[Any], limit: int, what: str) -> Iterator[Any]:
        yield from itertools.islice(items, limit)
        if next(items, None):
            self._say(f"Only {limit:,} {what} were read, which is the limit, so their metrics leave some out.")

    def _nodes(self, operation: str) -> Iterator[Any]:
        after = None
        while True:
            page = self._query(operation, after=after)["list"]
            yield from _listed(page)
            if not page["pageInfo"]["hasNextPage"]:
                return
            after = page["pageInfo"]["endCursor"]

    def _query(self, operation: str, **variables: object) -> Any:
        owner, name = self._repository.owner, self._repository.name
        return self._github.graphql(document(operation), owner=owner, name=name, **variables)["repository"]


def _thread(node: Any) -> Thread:
    comments = [Remark(_person(said), _time(said["createdAt"]), False) for said in _listed(node["comments"])]
    reviews = [
        Remark(_person(said), _time(said["submittedAt"]), True)
        for said in _listed(node.get("reviews"))
        if said["submittedAt"]  # not a draft
    ]
    paths = tuple(file["path"] for file in _listed(node.get("files")))
    finished = _time(node.get("finishedAt") or node["updatedAt"])
    return Thread(_person(node), _time(node["createdAt"]), finished, (*comments, *reviews), paths)


def _person(node: Any) -> Person:
    author = node["author"] or {"login": "", "__typename": "User"}
    is_bot = author["__typename"] == "Bot" or author["login"].endswith("[bot]")
    return Person(author["login"], is_bot, not is_bot and node["authorAssociation"] in MAINTAINERS)


def _listed(connection: Any) -> list[Any]:
    """The schema lets a connection, its list and each item be null."""
    return [node for node in (connection or {}).get("nodes") or () if node]


_time = datetime.fromisoformat
