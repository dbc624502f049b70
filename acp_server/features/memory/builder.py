"""Auto-memory. Nothing of it is imported until it is switched on, or its inbox is asked for."""

import functools
from typing import TYPE_CHECKING

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Command, Plugin, Toolbox
from acp_server.agent.services import Services

if TYPE_CHECKING:
    from acp_server.features.memory.proposal import Targets


def build(services: Services) -> list[Plugin]:
    review = functools.partial(_review, services)
    verbs = ("inbox", "accept", "dismiss")
    commands = Toolbox(commands=[Command(f"memory {verb}", "Review proposals", review, listed=False) for verb in verbs])
    if not (services.configuration.settings.experimental.auto_memory and services.request.user.present):
        return [commands]
    from acp_server.features.memory.inbox import Inbox
    from acp_server.features.memory.reader import AutoMemory, Reader

    allows = services.models.destinations.allows
    reader = Reader(
        services.store, Inbox(services.request.root), lambda: _targets(services), services.redactor.hide, allows
    )
    return [commands, AutoMemory(lambda agent: services.tasks.start_soon(reader.run, agent))]


async def _review(services: Services, agent: Agent, rest: str) -> str:
    from acp_server.features.memory.inbox import Inbox
    from acp_server.features.memory.review import Review

    switched_on = services.configuration.settings.experimental.auto_memory
    return await Review(Inbox(services.request.root), _targets(services), switched_on).answer(agent, rest)


def _targets(services: Services) -> "Targets":
    from acp_server.features.memory.proposal import Targets

    return Targets(services.request.root, services.configuration.settings.context)
