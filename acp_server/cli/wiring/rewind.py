"""Checkpoints and rewind."""

from acp_server.agent.plugin import Plugin
from acp_server.cli.wiring.parts import Parts


def rewind_plugins(parts: Parts) -> list[Plugin]:
    return []
