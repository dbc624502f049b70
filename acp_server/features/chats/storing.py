"""What goes with a conversation's log: its title, controls, context meter, a flush after each prompt, and expiry."""

import contextlib
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from acp_server.agent.agent import Agent
from acp_server.agent.events import Compacted
from acp_server.agent.plugin import Plugin
from acp_server.agent.replay import context_used
from acp_server.agent.resuming import remember_controls
from acp_server.agent.services import Services
from acp_server.config.sections.general import SessionRetention, seconds_in
from acp_server.conversations.compaction import Summarised
from acp_server.conversations.entries import Entry, Link, Prompted, Replied, Spent
from acp_server.conversations.journal import Journal
from acp_server.conversations.store import Listing, Store, StoreError
from acp_server.features.chats.commands import Chats


class StoringPlugin(Plugin):
    def __init__(self, sync: Callable[[], None], tasks: TaskGroup, hide: Callable[[str], str]) -> None:
        self._sync, self._tasks, self._hide = sync, tasks, hide

    def watch(self, agent: Agent) -> None:
        agent.conversation.listeners.append(lambda entry: self._on_entry(agent, entry))

    async def before_prompt(self, agent: Agent) -> None:
        remember_controls(agent)

    def after_prompt(self, agent: Agent) -> None:
        remember_controls(agent)
        self._tasks.start_soon(anyio.to_thread.run_sync, self._sync)

    def _on_entry(self, agent: Agent, entry: Entry) -> None:
        match entry:
            case Prompted(shown, parts) if parts and not agent.conversation.title:
                words = " ".join(f"@{word.name}" if isinstance(word, Link) else word for word in shown)
                agent.set_title(self._hide(words))  # a secret that the title cut short would not be recognised
            case Summarised(summary=summary):
                agent.user.emit(Compacted(summary))
            case Replied() | Spent() if isinstance(entry, Spent) or entry.usage.input:
                agent.user.emit(context_used(agent.conversation, agent.controls.available_models))


def build(services: Services) -> list[Plugin]:
    store, root = services.store, services.request.root
    storing = StoringPlugin(services.find(Journal).sync, services.tasks, store.hide)
    storing.watch(services.agent)
    if (retention := services.configuration.settings.general.session_retention).applies:
        services.tasks.start_soon(anyio.to_thread.run_sync, _delete_old, store, root, retention)
    return [storing, Chats(store, root, lambda: services.models.choices().has_providers)]


def _delete_old(store: Store, root: Path, retention: SessionRetention) -> None:
    """Delete this folder's only: the setting may be the project's."""
    with contextlib.suppress(StoreError):
        for listing in expired(list(store.listings(root)), retention, time.time()):
            with contextlib.suppress(StoreError):  # it is open, or has work in its draft
                store.delete(listing.id, wait=False)


def expired(latest_first: Sequence[Listing], retention: SessionRetention, now: float) -> list[Listing]:
    """Which conversations `general.sessionRetention` lets go."""

    def may_go(place: int, age: float) -> bool:
        too_old = retention.max_age is not None and age > seconds_in(retention.max_age)
        too_many = retention.max_count is not None and place >= retention.max_count
        return retention.applies and (too_old or too_many) and age > seconds_in(retention.min_retention)

    return [listing for place, listing in enumerate(latest_first) if may_go(place, now - listing.updated_ns / 1e9)]
