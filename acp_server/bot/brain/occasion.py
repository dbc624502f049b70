"""Why the Brain runs: the schedule, or a maintainer's request. GitHub is asked, whatever the workflow has checked."""

import re
from typing import Any

from markdown_it import MarkdownIt

from acp_server.base.values import value_type
from acp_server.bot import MAINTAINERS, MENTION
from acp_server.bot.publish.parcel import BRANCH_PREFIX
from acp_server.bot.publish.prose import MARK
from acp_server.config.files import ConfigError
from acp_server.github.client import GitHub
from acp_server.github.repository import Repository

_MENTION = re.compile(rf"(?<![\w/]){re.escape(MENTION)}(?![\w/-])", re.IGNORECASE)


class NotCalledError(Exception):
    """The comment is not one that the bot answers."""


@value_type
class Occasion:
    issue: int | None  # or pull request; None on the schedule
    comment: Any  # as GitHub gives it, or None
    own_pulls: list[Any]  # the bot's, that are open

    @property
    def stem(self) -> str:
        """How the name of a new branch starts."""
        return f"{BRANCH_PREFIX}issue-{self.issue}-" if self.issue else f"{BRANCH_PREFIX}change-"

    @property
    def continued(self) -> Any:
        """The bot's open pull request that this follows up, or None."""
        ours = (p for p in self.own_pulls if p["number"] == self.issue or p["head"]["ref"].startswith(self.stem))
        return next(ours, None) if self.issue else None


def find_occasion(github: GitHub, repository: Repository, issue: int | None, comment_id: int | None) -> Occasion:
    """Raises `NotCalledError`."""
    comment = github.get(f"{repository.path}/issues/comments/{comment_id}") if comment_id else None
    if comment:
        if reason := why_ignored(comment):
            raise NotCalledError(f"Comment {comment_id} is ignored: {reason}.")
        home = int(comment["issue_url"].rpartition("/")[2])
        if issue not in (None, home):
            raise ConfigError(f"Comment {comment_id} is on #{home}, not #{issue}. Leave out --issue.")
        issue = home
    pulls = github.pages(f"{repository.path}/pulls", state="open")
    return Occasion(issue, comment, [pull for pull in pulls if _is_own(pull, repository)])


def why_ignored(comment: Any) -> str:
    text = comment.get("body") or ""
    if (comment.get("user") or {}).get("type") == "Bot" or any(line.startswith(MARK) for line in text.split("\n")):
        return "a bot wrote it"
    if comment.get("author_association") not in MAINTAINERS:
        return "its author is not a maintainer"
    return "" if _mentions_bot(text) else f"it does not mention {MENTION}, outside quotations and code"


def _mentions_bot(text: str) -> bool:
    depth = 0  # in quotations
    for token in MarkdownIt().parse(text):
        depth += token.nesting if token.tag == "blockquote" else 0
        if not depth and any(part.type == "text" and _MENTION.search(part.content) for part in token.children or ()):
            return True
    return False


def _is_own(pull: Any, repository: Repository) -> bool:
    """Anybody can give a fork's branch the bot's prefix."""
    home = (pull["head"].get("repo") or {}).get("full_name", "")
    is_named = re.fullmatch(f"{BRANCH_PREFIX}[a-z0-9-]{{1,80}}", pull["head"]["ref"])
    return bool(is_named) and home.casefold() == str(repository).casefold()
