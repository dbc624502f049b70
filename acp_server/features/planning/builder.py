"""The plan of work, plan mode and questions."""

from acp_server.agent.plugin import Plugin
from acp_server.cli.wiring.parts import Parts
from acp_server.plugins.planning.plugin import Planning
from acp_server.policy.places import Places


def planning_plugin(parts: Parts, places: Places) -> Plugin:
    return Planning(lambda: parts.configuration.settings, places)
