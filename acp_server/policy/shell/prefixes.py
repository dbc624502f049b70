"""The everyday commands that are approved with any arguments, by `defaults/approvals.toml`. Pure."""

import re
from typing import Any

from acp_server.config.files import packaged_table
from acp_server.policy.index import has_prefix
from acp_server.policy.shell.analysis import LinePart


def approval_defaults() -> dict[str, Any]:
    return packaged_table(__file__, "../defaults/approvals.toml")


def without_runner(text: str) -> str:
    """The command without its runner.

    `uv run pytest -q` gives `pytest -q`. A runner counts only for its own tools: `npx ruff` is a stranger's.
    """
    for family in approval_defaults()["runners"].values():
        if runner := re.match(f"(?:{'|'.join(family['starts'])})+", text):
            rest = text[runner.end() :]
            if any(has_prefix(rest, tool) for tool in family["tools"]):
                return rest
    return text


def prefix_of(text: str) -> str:
    """The prefix that could be approved for a command, or nothing."""
    plain = without_runner(text)
    return next((prefix for prefix in approval_defaults()["prefixes"] if has_prefix(plain, prefix)), "")


def beyond_prefix(command: LinePart) -> str:
    """An argument that the approval of a prefix does not cover, or nothing."""
    plain = without_runner(command.text)
    options = "|".join(text for prefix, text in approval_defaults()["beyond"].items() if has_prefix(plain, prefix))
    if not options:
        return ""
    if unknown := next((word for word in command.arguments if word.computed and not word.is_glob), None):
        return unknown.value
    skipped = len(command.text.split()) - len(plain.split())
    return next((word for word in command.words[skipped + 1 :] if re.fullmatch(f"(?s)(?:{options})(?:=.*)?", word)), "")
