"""Keeping the history inside the context window."""

from acp_server.agent.plugin import Plugin
from acp_server.cli.wiring.parts import Parts


def context_plugins(parts: Parts) -> list[Plugin]:
    return []
