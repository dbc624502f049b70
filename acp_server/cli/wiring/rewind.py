"""Checkpoints and rewind."""

from acp_server.agent.plugin import Plugin
from acp_server.cli.wiring.parts import Parts
from acp_server.config.paths import state_dir
from acp_server.plugins.rewind.plugin import Rewind


def rewind_plugins(parts: Parts) -> list[Plugin]:
    configuration = parts.configuration
    return [Rewind(state_dir() / "checkpoints", lambda: configuration.settings.general.checkpointing.enabled)]
