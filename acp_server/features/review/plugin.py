"""Offers the commands, and the list of changes for a front end. Code is loaded when it is first needed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Command, Plugin
from acp_server.agent.services import Services
from acp_server.base.redaction import Redactor
from acp_server.features.rewind.plugin import Rewind
from acp_server.policy.places import Places

if TYPE_CHECKING:
    from acp_server.features.review.changes import Changes


class Review(Plugin):
    def __init__(self, rewind: Rewind, places: Places, redactor: Redactor) -> None:
        self._rewind, self._places, self._redactor = rewind, places, redactor

    def commands(self) -> Sequence[Command]:
        return [
            Command("diff", "Show what the agent has changed, apart from your own changes", self._diff, "[PATH…]"),
            Command("undo", "Take back the agent's changes to some files, or its last turn's", self._undo, "[PATH…]"),
            Command("review", "Have the agent's changes reviewed, or all since a git ref", self._review, "[REF]"),
        ]

    async def changes(self, agent: Agent) -> "Changes":
        from acp_server.features.review.changes import Changes

        return await Changes.of(agent, await self._rewind.settled_shadow(agent), self._places)

    async def _diff(self, agent: Agent, argument: str) -> str:
        from acp_server.features.review.commands import diff

        return await diff(agent, argument, await self.changes(agent), self._redactor)

    async def _undo(self, agent: Agent, argument: str) -> str:
        from acp_server.features.review.commands import undo

        return await undo(agent, argument, await self.changes(agent))

    async def _review(self, agent: Agent, ref: str) -> str:
        from acp_server.features.review.reviewer import review
        from acp_server.features.review.since_ref import files_since

        files = await files_since(agent.view.workspace, ref) if ref else (await self.changes(agent)).files
        return await review(agent, files, ref, self._redactor)


def build(services: Services) -> list[Plugin]:
    return [Review(services.find(Rewind), services.places, services.redactor)]
