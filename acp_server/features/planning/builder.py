"""The plan of work, plan mode and questions."""

from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.features.planning.plugin import Planning
from acp_server.policy.places import Places


def planning_plugin(parts: Services, places: Places) -> Plugin:
    return Planning(lambda: parts.configuration.settings, places)
