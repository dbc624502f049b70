"""The conversation's log, and the commands that work on stored conversations."""

import contextlib
import shutil
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import anyio

from acp_server.agent.agent import Agent
from acp_server.agent.events import Notice
from acp_server.agent.host import SessionRequest
from acp_server.agent.plugin import Plugin
from acp_server.agent.resuming import close_interrupted_calls, recall_files, restore_controls
from acp_server.agent.services import Services
from acp_server.agent.session import Session
from acp_server.agent.steering import Steering
from acp_server.config.sections.general import SessionRetention
from acp_server.conversations.journal import Journal
from acp_server.conversations.retention import expired
from acp_server.conversations.store import Store, StoreError
from acp_server.features.chats.commands import Chats
from acp_server.features.chats.storing import StoringPlugin


@contextlib.asynccontextmanager
async def open_journal(store: Store, opening: SessionRequest) -> AsyncIterator[Journal]:
    if opening.resume is None:
        journal = Journal.new(store, opening.root, opening.new_id)
    else:
        journal = await anyio.to_thread.run_sync(Journal.resume, store, opening.root, opening.resume)
    try:
        yield journal
    finally:
        journal.close()
        if not store.has(journal.conversation.id):
            shutil.rmtree(store.scratch(journal.conversation.id), ignore_errors=True)


class ConversationParts:
    """`plugins` go first among the session's."""

    def __init__(self, parts: Services, store: Store, journal: Journal, has_providers: Callable[[], bool]) -> None:
        self._parts, self._store, self._journal = parts, store, journal
        self._steering = Steering()
        self._keeping = StoringPlugin(journal.sync, parts.tasks, store.hide)
        self.plugins: list[Plugin] = [self._steering, self._keeping, Chats(store, parts.opening.root, has_providers)]

    def session(self, agent: Agent) -> Session:
        parts, flags = self._parts, self._parts.options
        close_interrupted_calls(agent)
        recall_files(agent)
        # A server has the same flags every time. On a command line they are a fresh choice.
        chooses_model = bool(flags.model) and not flags.serves
        restore_controls(agent, mode=flags.serves == "editor" or not flags.approval_mode, model=not chooses_model)
        self._journal.follow(lambda text: agent.user.emit(Notice(text)))
        self._keeping.watch(agent)
        if chooses_model:
            agent.controls.choose_model(flags.model)
        if (retention := parts.configuration.settings.general.session_retention).applies:
            parts.tasks.start_soon(anyio.to_thread.run_sync, _delete_old, self._store, parts.opening.root, retention)
        return Session(agent, self._steering)


def _delete_old(store: Store, root: Path, retention: SessionRetention) -> None:
    """Only this folder's, since the setting may be the project's own."""
    with contextlib.suppress(StoreError):
        for listing in expired(list(store.listings(root)), retention, time.time()):
            with contextlib.suppress(StoreError):  # it is open
                store.delete(listing.id, wait=False)
