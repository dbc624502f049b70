"""Gives the workspace its draft while the mode is `draft`. Code is loaded when it is first needed."""

from functools import cached_property
from typing import TYPE_CHECKING

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.conversations.store import Store

if TYPE_CHECKING:
    from acp_server.workspace.draft.draft import Draft


class Drafts(Plugin):
    def __init__(self, agent: Agent, store: Store) -> None:
        self._agent, self._store = agent, store

    @cached_property
    def draft(self) -> "Draft":
        """The conversation's, whatever the mode."""
        from acp_server.features.drafts.log import ConversationDraftLog
        from acp_server.workspace.draft.draft import Draft

        conversation = self._agent.conversation
        log = ConversationDraftLog(conversation, self._store.checkpoints(conversation.id) / "draft")
        live, folder = self._agent.view.workspace.live, self._store.draft_folder(conversation.id)
        # A change has the files that the model has seen checked again, as one on disk does.
        return Draft(live, live.reader, log, folder, lambda: live.writer.changed_on_disk(()))


def build(services: Services) -> list[Plugin]:
    return [Drafts(services.agent, services.store)]
