"""The reflex that labels new issues: rules first, then a model if it is confident, and otherwise a label for people.

Every issue that it looks at ends up labelled, and one that ever had a label is left alone. So it is safe to repeat,
asks the model once for each issue, and never undoes a person's correction.
"""

import itertools
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, Field

from acp_server.bot.pulse.settings import Labelling
from acp_server.config.files import packaged_text
from acp_server.github.client import GitHub
from acp_server.github.repository import Repository
from acp_server.models.errors import ModelError
from acp_server.models.wire import Request

MAX_BODY_CHARACTERS = 8000


class Guess(BaseModel):
    label: str
    confidence: float = Field(ge=0, le=1)


Ask = Callable[[Request], Guess]


def label_new_issues(
    github: GitHub,
    repository: Repository,
    settings: Labelling,
    ask: Ask | None,
    now: datetime,
    say: Callable[[str], None],
) -> bool:
    """False if the model failed on an issue, which is then left for the next run."""
    issues = list(itertools.islice(_never_labelled(github, repository, settings, now), settings.most_per_run))
    if not issues:
        return True
    existing = {label["name"].casefold(): label for label in github.pages(f"{repository.path}/labels")}
    offered = {name: label for name in settings.rules if (label := existing.get(name.casefold()))}
    if missing := [name for name in settings.rules if name not in offered]:
        say(f"Not used, since {repository} has no such label: {', '.join(missing)}.")
    rules = {label["name"]: settings.rules[name] for name, label in offered.items()}
    meanings = {label["name"]: label.get("description") or "" for label in offered.values()}
    succeeded = True
    for issue in issues:
        label, reason = by_rules(issue["title"], rules), "by a rule"
        if not label and ask and meanings:
            try:
                guess = ask(_question(issue, meanings, settings.model))
            except ModelError as error:
                say(f"#{issue['number']}: left for the next run. {error}")
                succeeded = False
                continue
            if guess.label in meanings and guess.confidence >= settings.confidence:
                label, reason = guess.label, f"by the model, at {guess.confidence:g}"
        if not label:
            label, reason = settings.undecided, "since nothing was sure"
        github.write("POST", f"{repository.path}/issues/{issue['number']}/labels", {"labels": [label]})
        say(f"#{issue['number']}: {label}, {reason}.")
    return succeeded


def by_rules(title: str, rules: Mapping[str, Sequence[str]]) -> str | None:
    """The one label with a whole word or phrase in the title. Rules that disagree decide nothing."""
    matching = [
        label
        for label, phrases in rules.items()
        if any(re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", title, re.IGNORECASE) for phrase in phrases if phrase)
    ]
    return matching[0] if len(matching) == 1 else None


def _never_labelled(github: GitHub, repository: Repository, settings: Labelling, now: datetime) -> Iterator[Any]:
    for issue in github.pages(f"{repository.path}/issues", state="open", sort="created", direction="desc"):
        if now - datetime.fromisoformat(issue["created_at"]) > timedelta(settings.newer_than_days):
            return
        if not issue["labels"] and "pull_request" not in issue:
            events = github.pages(f"{repository.path}/issues/{issue['number']}/events")
            if not any(event["event"] == "labeled" for event in events):
                yield issue


def _question(issue: Any, meanings: Mapping[str, str], model: str) -> Request:
    shown = {"title": issue["title"], "body": (issue.get("body") or "")[:MAX_BODY_CHARACTERS]}
    text = json.dumps({"labels": meanings, "issue": shown}, ensure_ascii=False)
    system = packaged_text(__file__, "label.md")
    return Request(model, [{"role": "user", "parts": [{"text": text}]}], system)
