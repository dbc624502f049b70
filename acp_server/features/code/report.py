"""Findings in words, for the card and for the model. The model is told nothing of a file that it may not read."""

import dataclasses
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

import anyio.to_thread

from acp_server.agent.agent import Agent
from acp_server.agent.approval import may_quote
from acp_server.base.display import Markdown
from acp_server.base.markdown import code, inert
from acp_server.config.secret_files import may_hold_secrets
from acp_server.features.code.findings import SYNTAX, Finding
from acp_server.workspace.search.engine import saved_text
from acp_server.workspace.search.files import gemini_ignored, is_gemini_ignored
from acp_server.workspace.workspace import Workspace

MAX_FINDINGS_TOLD = 20
_MAX_ON_A_CARD = 5
_MAX_MESSAGE_CHARACTERS = 300
_MAX_WITHHELD_READ = 200
_QUOTATION = re.compile(r"""`[^`]*`|'[^']*'|"[^"]*"|\d{3,}""")
_WORD = re.compile(r"\w+")


def for_card(findings: Sequence[Finding], workspace: Workspace, heading: str = "") -> Markdown:
    places = defaultdict(list)  # the same words are given once
    for each in _some(findings, _MAX_ON_A_CARD):
        places[_words(each)].append(code(_place(each, workspace)))
    lines = [f"Breaks {', '.join(its)}: {inert(words)}" for words, its in places.items()]
    if len(findings) > _MAX_ON_A_CARD:
        lines.append(f"And {len(findings) - _MAX_ON_A_CARD:,} more.")
    return Markdown("\n\n".join(filter(None, [heading, *lines])))


def for_model(findings: Sequence[Finding], workspace: Workspace, heading: str) -> str:
    lines = [f"- {_place(each, workspace)}: {_words(each)}" for each in _some(findings, MAX_FINDINGS_TOLD)]
    if len(findings) > MAX_FINDINGS_TOLD:
        lines.append(f"- and {len(findings) - MAX_FINDINGS_TOLD:,} more")
    return "\n".join([heading, *lines])


async def tellable(
    agent: Agent, findings: Sequence[Finding], edited: Collection[Path], sources: Collection[Path]
) -> list[Finding]:
    """The findings, less what the agent may not read.

    Of a withheld file that it edited, it hears only that a line is broken. A server's message can also quote a value
    that is defined elsewhere, so quoted words of any withheld file among `sources` are left out.
    """
    workspace, paths = agent.view.workspace, {*edited, *(each.path for each in findings)} if findings else set()
    readable = {path for path in paths if await may_quote(agent, path) and not await is_gemini_ignored(workspace, path)}
    told = [
        each if each.path in readable else dataclasses.replace(each, message="not shown, since the file is withheld")
        for each in findings
        if each.path in readable or each.path in edited
    ]
    if all(each.source == SYNTAX for each in told):
        return told
    if not (withheld := await anyio.to_thread.run_sync(_withheld, agent, sources)):
        return told
    files = await workspace.reader.snapshots(readable)
    known = {word for file in files.values() for word in _WORD.findall(file.text or "")}
    unsaved = (await workspace.unsaved.find(only=withheld.__contains__)).texts.values()
    secret = await anyio.to_thread.run_sync(_words_in, withheld, unsaved)

    def masked(word: re.Match[str]) -> str:
        return "…" if word[0] not in known and (secret is None or word[0] in secret) else word[0]

    return [
        dataclasses.replace(each, message=_QUOTATION.sub(lambda quoted: _WORD.sub(masked, quoted[0]), each.message))
        for each in told
    ]


def _withheld(agent: Agent, paths: Collection[Path]) -> set[Path]:
    workspace, policy = agent.view.workspace, agent.policy
    is_ignored, has_rules = gemini_ignored(workspace, workspace.root), policy.restrictions(agent.read_action())
    return {
        path
        for path in paths
        if is_ignored(path)
        or (may_hold_secrets(path.name) and workspace.secret_files.secrecy(path))
        or (has_rules and agent.withholds(path))
    }


def _words_in(paths: Collection[Path], texts: Collection[str]) -> set[str] | None:
    """None if there are too many files to read."""
    if len(paths) > _MAX_WITHHELD_READ:
        return None
    return {word for text in [*map(saved_text, paths), *texts] for word in _WORD.findall(text)}


def _some(findings: Sequence[Finding], most: int) -> list[Finding]:
    """In their order, but chosen so that each file is named before any is named twice."""
    counts, ranks = Counter[Path](), []
    for each in findings:
        counts[each.path] += 1
        ranks.append(counts[each.path])
    return [findings[index] for index in sorted(sorted(range(len(findings)), key=ranks.__getitem__)[:most])]


def _place(finding: Finding, workspace: Workspace) -> str:
    return f"{workspace.display(finding.path)}:{finding.line}"


def _words(finding: Finding) -> str:
    message = " ".join(finding.message.split())
    message = message if len(message) <= _MAX_MESSAGE_CHARACTERS else f"{message[:_MAX_MESSAGE_CHARACTERS]}…"
    return f"syntax error: {message}" if finding.source == SYNTAX and "syntax" not in message else message
