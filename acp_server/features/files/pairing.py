"""Keeps the model up with what the user changes. `workspace/change_notices.py` works out what to say."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.approval import may_quote
from acp_server.agent.plugin import Plugin
from acp_server.base.display import Diff
from acp_server.base.media import is_notebook_name
from acp_server.conversations.entries import CallFinished, Prompted
from acp_server.workspace.errors import FileError
from acp_server.workspace.numbering import unnumbered
from acp_server.workspace.search.files import is_gemini_ignored
from acp_server.workspace.seen import ShownText

_ATTACHED = r"(?s)<attached [^\n]*\n(.*)</attached>"
_NOTES = r"\A(\[.*\]\n)*"


class ChangeNotices(Plugin):
    async def before_step(self, agent: Agent) -> None:
        if not agent.conversation.seen.trails():
            return
        quotable, recover = partial(_may_quote, agent), partial(_texts_in_the_log, agent)
        notice = await agent.view.news.changes(
            quotable, at_prompt=agent.turn.steps == 0, recover=recover, render=_as_read
        )
        if notice.text:
            agent.remind(notice.text, notice.seen)


async def _may_quote(agent: Agent, real: Path, texts: Sequence[str]) -> bool:
    """Whether `read_file` would show all of it unasked, by each of its names."""
    workspace = agent.view.workspace
    try:
        for path in workspace.reader.names(workspace.under_root(real), real):
            is_secret = any(workspace.secret_files.secrecy(path, text) for text in texts)
            if is_secret or await is_gemini_ignored(workspace, path) or not await may_quote(agent, path):
                return False
    except FileError:  # an ignore file that cannot be read
        return False
    return True


def _as_read(path: Path, text: str) -> str | None:
    if not is_notebook_name(path):
        return None
    from acp_server.features.files.notebooks.cell_text import CellText

    return cells.text if (cells := CellText.of(text)) else None


def _texts_in_the_log(agent: Agent, shown: ShownText) -> Iterator[str]:
    """Guesses at the texts that a record names, from the entry that has it. Their digests tell which are right."""
    for entry in reversed(agent.conversation.entries):
        if not (isinstance(entry, CallFinished | Prompted) and shown in entry.seen):
            continue
        if isinstance(entry, CallFinished) and entry.card:
            diffs = (block for block in entry.card.blocks if isinstance(block, Diff))
            yield from (text for diff in diffs for text in (diff.old, diff.new) if text is not None)
        for said in [entry.text] if isinstance(entry, CallFinished) else [part.get("text", "") for part in entry.parts]:
            inner = attached[1] if (attached := re.fullmatch(_ATTACHED, said)) else said
            for text in (inner, re.sub(_NOTES, "", inner)):
                yield from (text, unnumbered(text))
        return
