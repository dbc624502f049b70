"""Names the problems in settings, and answers `/settings`."""

from collections.abc import Sequence

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Command, Plugin
from acp_server.agent.services import Services
from acp_server.base.markdown import code, inert, table
from acp_server.base.told import Told
from acp_server.config.configuration import Configuration
from acp_server.config.overview import rows, trust_summary


class SettingsReport(Plugin):
    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._told = Told()

    def commands(self) -> Sequence[Command]:
        return [Command("settings", "Show each setting and where it comes from", self._show, "part of a name")]

    async def before_prompt(self, agent: Agent) -> None:
        """Each problem is named once, and again only if it comes back."""
        for problem in self._told.new_among(self._configuration.problems):
            agent.notice(problem)

    async def _show(self, agent: Agent, part: str) -> str:
        found = [[code(row.name), code(row.value), inert(row.source)] for row in rows(self._configuration, part)]
        listing = table(["Setting", "Value", "From"], found) if found else f"No setting's name holds {code(part)}."
        remarks = [trust_summary(self._configuration), *self._configuration.problems]
        return "\n\n".join([listing, *map(inert, remarks)])


def build(services: Services) -> list[Plugin]:
    return [SettingsReport(services.configuration)]
