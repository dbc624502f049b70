"""Choosing the model, and stopping loops."""

from acp_server.agent.plugin import Plugin
from acp_server.cli.wiring.parts import Parts


def routing_plugins(parts: Parts) -> list[Plugin]:
    return []
