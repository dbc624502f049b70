"""Builds the plug-ins that store conversations, and deletes those that have expired."""

import contextlib
import time
from pathlib import Path

import anyio

from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.config.sections.general import SessionRetention
from acp_server.conversations.journal import Journal
from acp_server.conversations.retention import expired
from acp_server.conversations.store import Store, StoreError
from acp_server.features.chats.commands import Chats
from acp_server.features.chats.storing import StoringPlugin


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
            with contextlib.suppress(StoreError):  # it is open
                store.delete(listing.id, wait=False)
