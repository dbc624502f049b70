"""Keeping the history inside the context window."""

from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.features.compression.archive import Archive
from acp_server.features.compression.budget import Budget, budget_from
from acp_server.features.compression.output_cap import OutputCap
from acp_server.features.compression.plugin import ContextWindow


def build(parts: Services) -> list[Plugin]:
    configuration, archive = parts.configuration, Archive(parts.scratch, parts.redactor)

    def budget() -> Budget:
        return budget_from(configuration.settings)

    return [OutputCap(budget, archive, parts.redactor), ContextWindow(budget, archive, parts.redactor)]
