"""Auto-memory. Nothing of it is imported until it is switched on, or its inbox is asked for."""

import functools
from typing import TYPE_CHECKING

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.features.instructions.plugin import InstructionsPlugin

if TYPE_CHECKING:
    from acp_server.features.memory.proposal import Targets


def build(parts: Services) -> list[Plugin]:
    parts.find(InstructionsPlugin).subcommands |= {
        verb: functools.partial(_review, parts, verb) for verb in ("inbox", "accept", "dismiss")
    }
    if not (parts.configuration.settings.experimental.auto_memory and parts.opening.user.present):
        return []
    from acp_server.features.memory.inbox import Inbox
    from acp_server.features.memory.reader import AutoMemory, Reader

    allows = parts.models.destinations.allows
    reader = Reader(parts.store, Inbox(parts.opening.root), lambda: _targets(parts), parts.redactor.hide, allows)
    return [AutoMemory(lambda agent: parts.tasks.start_soon(reader.run, agent))]


async def _review(parts: Services, verb: str, agent: Agent, rest: str) -> str:
    from acp_server.features.memory.inbox import Inbox
    from acp_server.features.memory.review import Review

    switched_on = parts.configuration.settings.experimental.auto_memory
    return await Review(Inbox(parts.opening.root), _targets(parts), switched_on).answer(agent, verb, rest)


def _targets(parts: Services) -> "Targets":
    from acp_server.features.memory.proposal import Targets

    return Targets(parts.opening.root, parts.configuration.settings.context)
