"""Builds the compression plug-ins."""

from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.features.compression.archive import Archive
from acp_server.features.compression.budget import Budget, budget_from
from acp_server.features.compression.output_cap import OutputCap
from acp_server.features.compression.plugin import ContextWindow


def build(services: Services) -> list[Plugin]:
    configuration, archive = services.configuration, Archive(services.scratch, services.redactor)

    def budget() -> Budget:
        return budget_from(configuration.settings)

    return [OutputCap(budget, archive, services.redactor), ContextWindow(budget, archive, services.redactor)]
