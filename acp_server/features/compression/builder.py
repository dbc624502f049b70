"""Keeping the history inside the context window, and the limits on retries."""

from acp_server.agent.plugin import Plugin
from acp_server.cli.wiring.parts import Parts
from acp_server.context.archive import Archive
from acp_server.context.budget import Budget, budget_from
from acp_server.plugins.context_window import ContextWindow
from acp_server.plugins.output_cap import OutputCap
from acp_server.plugins.patience import ConfiguredPatience


def context_plugins(parts: Parts) -> list[Plugin]:
    configuration, archive = parts.configuration, Archive(parts.scratch, parts.redactor)

    def budget() -> Budget:
        return budget_from(configuration.settings)

    return [
        ConfiguredPatience(
            lambda: configuration.settings.general.max_attempts, lambda: configuration.settings.model.request_timeout_ms
        ),
        OutputCap(budget, archive, parts.redactor),
        ContextWindow(budget, archive, parts.redactor),
    ]
