"""The reflex that reminds an author, once, that an issue or pull request is waiting on them."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime, timedelta
from typing import Any

from acp_server.bot import MAINTAINERS
from acp_server.bot.pulse.settings import Nudging
from acp_server.github.client import GitHub
from acp_server.github.repository import Repository

MARK = "<!-- acp-bot:nudge -->"


def nudge_authors(
    github: GitHub, repository: Repository, settings: Nudging, now: datetime, say: Callable[[str], None]
) -> None:
    issues = f"{repository.path}/issues"
    # One request for each label, since GitHub takes a list to mean all of them.
    waiting = {issue["number"]: issue for name in settings.labels for issue in github.pages(issues, labels=name)}
    nudged = 0
    for number, issue in sorted(waiting.items()):
        author = issue["user"]
        if not author or author["type"] == "Bot" or author["login"] == "ghost" or issue["locked"]:
            continue
        since = waiting_since(github.pages(f"{issues}/{number}/timeline"), author["login"], settings.labels)
        if since is None or now - since < timedelta(settings.after_days):
            continue
        message = settings.message.replace("{author}", f"@{author['login']}").replace("{days}", str((now - since).days))
        github.write("POST", f"{issues}/{number}/comments", {"body": f"{message}\n\n{MARK}"})
        say(f"#{number}: waiting on {author['login']} since {since:%Y-%m-%d}.")
        if (nudged := nudged + 1) == settings.most_per_run:
            return


def waiting_since(timeline: Iterable[Any], author: str, labels: Collection[str]) -> datetime | None:
    """The label starts a wait and a maintainer's comment restarts it. A reply, a push or a nudge ends it."""
    names = {name.casefold() for name in labels}
    since = None
    for event in timeline:
        by_author = (event.get("user") or {}).get("login") == author
        match event.get("event"):
            case "labeled" if event["label"]["name"].casefold() in names:
                since = event["created_at"]
            case "committed" | "head_ref_force_pushed":
                since = None
            case "commented" | "reviewed" if by_author or MARK in (event.get("body") or ""):
                since = None
            case "commented" if since and event.get("author_association") in MAINTAINERS:
                since = event["created_at"]
    return datetime.fromisoformat(since) if since else None
