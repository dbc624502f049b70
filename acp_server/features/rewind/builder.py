"""Checkpoints and rewind."""

from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.config.paths import state_dir
from acp_server.features.rewind.plugin import Rewind


def rewind_plugins(parts: Services) -> list[Plugin]:
    def covers_commands() -> bool:
        return parts.configuration.settings.general.checkpointing.enabled

    return [Rewind(state_dir() / "checkpoints", covers_commands, parts.tasks.start_soon)]
