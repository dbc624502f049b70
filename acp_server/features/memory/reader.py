"""Reads finished conversations in the background, and fills the inbox.

It makes side requests, which have no tools: all that a conversation can bring about is a proposal.
"""

import dataclasses
import json
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from acp_server.agent.agent import Agent
from acp_server.agent.events import Notice
from acp_server.agent.plugin import Plugin
from acp_server.base.errors import ExplainedError
from acp_server.base.threads import in_thread
from acp_server.base.values import value_type
from acp_server.config.files import packaged_text
from acp_server.conversations.conversation import Conversation
from acp_server.conversations.entries import CallFinished, Entry, Link, Prompted, Replied
from acp_server.conversations.store import Listing, Store, StoreError
from acp_server.features.memory.inbox import Inbox
from acp_server.features.memory.proposal import MisfitError, Proposal, Scope, Targets
from acp_server.features.memory.review import text_of
from acp_server.models.catalog import resolve_model
from acp_server.models.errors import ModelError
from acp_server.models.side_requests import ask_aside_for
from acp_server.models.wire import UTILITY, Json, Request, text_in
from acp_server.workspace.errors import FileError

IDLE_SECONDS = 3 * 3600
FEWEST_PROMPTS = 10
CONVERSATIONS_PER_SESSION = 3
PROPOSALS_PER_CONVERSATION = 5
MAX_WAITING = 30
_SKILLS_SHOWN = 20  # of each scope
_MESSAGE_CHARACTERS = 4000
_FILE_CHARACTERS = 8000
_CONVERSATION_CHARACTERS = 120_000
_SCOPES: Sequence[Scope] = ("project", "user")

log = logging.getLogger(__name__)


class _Findings(BaseModel):
    model_config = ConfigDict(defer_build=True)

    proposals: list[Proposal]


@value_type
class Reader:
    store: Store
    inbox: Inbox
    targets: Callable[[], Targets]
    hide: Callable[[str], str]
    may_send: Callable[[Request], bool] = lambda request: True  # a conversation waits for a session on its provider

    async def run(self, agent: Agent) -> None:
        """Never raises: the session goes on whatever happens here."""
        try:
            with self.inbox.turn_to_read() as ours:
                if ours and await self._read_all(agent):
                    waiting = len(self.inbox.waiting())
                    agent.user.emit(Notice(f"Auto-memory has proposals for you ({waiting}). See `/memory inbox`."))
        except (OSError, ExplainedError) as error:
            agent.user.emit(Notice(f"Auto-memory stopped, and will try again in the next session. {error}"))
        except Exception:
            log.exception("Auto-memory failed")

    async def _read_all(self, agent: Agent) -> int:
        added = 0
        unread, room = self._unread(agent.view.workspace.root, agent.conversation.id), CONVERSATIONS_PER_SESSION
        while room and len(self.inbox.waiting()) < MAX_WAITING:
            if not (found := await in_thread(lambda: next(unread, None))):
                break
            listing, owner, messages = found
            request = Request(resolve_model("flash"), (), purpose=UTILITY, owner=owner)
            if not self.may_send(request):
                continue
            room -= 1
            try:
                proposals = await self._ask(agent, request, messages)
            except ModelError as error:
                log.warning("Auto-memory leaves %s for the next session: %s", listing.id, error)
                continue
            for proposal in proposals[:PROPOSALS_PER_CONVERSATION]:
                added += await self._fits(agent, proposal) and self.inbox.add(proposal)
            self.inbox.mark_read(listing.id, listing.updated_ns)
        return added

    def _unread(self, root: Path, own_id: str) -> Iterator[tuple[Listing, str | None, list[Json]]]:
        for listing in self.store.listings(root):
            idle = time.time() - listing.updated_ns / 1e9 >= IDLE_SECONDS
            if not idle or listing.id == own_id or self.inbox.has_read(listing.id, listing.updated_ns):
                continue
            try:
                conversation = Conversation(entries=self.store.read(listing.id))
            except StoreError:
                continue
            line = [entry for _, entry in conversation.line()]
            if sum(isinstance(entry, Prompted) and bool(entry.parts) for entry in line) >= FEWEST_PROMPTS:
                yield listing, conversation.custody.owner, transcript(line, self.hide)
            else:
                self.inbox.mark_read(listing.id, listing.updated_ns)

    async def _ask(self, agent: Agent, request: Request, messages: Sequence[Json]) -> list[Proposal]:
        system = packaged_text(__file__, "reader.md")
        text = json.dumps({"files": await self._kept(agent), "conversation": messages}, ensure_ascii=False)
        text = text.encode(errors="replace").decode()  # a log can hold lone surrogates
        request = dataclasses.replace(request, contents=[{"role": "user", "parts": [{"text": text}]}], system=system)
        found = await ask_aside_for(_Findings, agent.model, request)
        return [
            each.model_copy(update={key: self.hide(getattr(each, key)) for key in ("description", "new", "why")})
            for each in found.proposals
        ]

    async def _kept(self, agent: Agent) -> list[Json]:
        """The files that proposals can change, as far as the model may read them unasked."""
        targets, files = self.targets(), []
        for scope in _SCOPES:
            skills = sorted(targets.skills(scope).glob("*/SKILL.md"))[:_SKILLS_SHOWN]
            about: dict[Path, Json] = {targets.memory(scope): {"kind": "memory"}}
            about |= {path: {"kind": "skill", "name": path.parent.name} for path in skills}
            for path, fields in about.items():
                if text := await _text_for_the_model(agent, path, scope):
                    files.append({**fields, "scope": scope, "text": self.hide(text)[:_FILE_CHARACTERS]})
        return files

    async def _fits(self, agent: Agent, proposal: Proposal) -> bool:
        if not proposal.is_sound:
            return False
        try:
            proposal.applied_to(await text_of(agent, self.targets().of(proposal)))
        except (MisfitError, FileError):
            return False
        return True


class AutoMemory(Plugin):
    """Starts the reader after the first prompt, by when access and the folder's trust are settled."""

    def __init__(self, start: Callable[[Agent], object]) -> None:
        self._start, self._started = start, False

    def after_prompt(self, agent: Agent) -> None:
        if not self._started:
            self._started = True
            self._start(agent)


async def _text_for_the_model(agent: Agent, path: Path, scope: Scope) -> str | None:
    workspace = agent.view.workspace
    escapes = scope == "project" and not path.resolve().is_relative_to(workspace.root.resolve())
    if escapes or agent.withholds(path):
        return None
    try:
        return await text_of(agent, path)
    except FileError:
        return None


def transcript(line: Sequence[Entry], hide: Callable[[str], str]) -> list[Json]:
    """The latest words of both sides and the titles of calls, without attachments or what the calls returned."""
    messages: list[Json] = []
    room = _CONVERSATION_CHARACTERS
    for entry in reversed(line):
        who, text = _words(entry)
        if text := hide(text)[:_MESSAGE_CHARACTERS]:  # hidden first: a secret cut short would not be recognised
            if (room := room - len(text)) < 0:
                break
            messages.append({who: text})
    return messages[::-1]


def _words(entry: Entry) -> tuple[str, str]:
    match entry:
        case Prompted(shown, parts) if parts:
            return "developer", " ".join(f"@{word.name}" if isinstance(word, Link) else word for word in shown)
        case Replied(parts):
            return "agent", text_in(parts)
        case CallFinished(failed=failed, card=card) if card:
            return "failed_call" if failed else "call", card.title
    return "", ""
