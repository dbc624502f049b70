"""Builds the subagents' plug-in, with a runner for each kind of agent."""

import functools
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

from acp_server.agent.plugin import Plugin, Toolbox
from acp_server.agent.services import Services
from acp_server.features.mcp.builder import session_context
from acp_server.features.subagents.definition import AgentKind, Definition
from acp_server.features.subagents.plugin import Subagents
from acp_server.features.subagents.registry import Registry

if TYPE_CHECKING:
    from acp_server.features.subagents.remote.roster import RemoteAgents
    from acp_server.features.subagents.runner import RemoteCard, Report, Task
    from acp_server.features.subagents.servers import OwnServers


def build(services: Services) -> list[Plugin]:
    runners = _Runners(services)
    registry = Registry(services.configuration, services.extensions, services.rules.built_in_tools)
    return [Subagents(registry, runners.run, runners.look)]


class _Runners:
    """Runs an agent of any kind, and imports the code for that kind at first need."""

    def __init__(self, services: Services) -> None:
        self._services = services

    async def look(self, definitions: Sequence[Definition]) -> Mapping[str, "RemoteCard"]:
        return await self._remote_agents.look(definitions)

    async def run(self, task: "Task") -> "Report":
        from acp_server.features.subagents.local import run_local

        configuration, definition = self._services.configuration, task.definition
        match definition.kind:
            case AgentKind.REMOTE:
                return await self._remote_agents.run(task)
            case AgentKind.HELP:
                from acp_server.features.subagents.manual import GET_INTERNAL_DOCS

                return await run_local(task, Toolbox([GET_INTERNAL_DOCS]))
            case AgentKind.BROWSER:
                from acp_server.features.subagents.browser import run_browser

                options = configuration.settings.agents.browser
                return await run_browser(task, options, self._servers.connect, configuration.env.get("PATH"))
        async with self._servers.connect(definition.servers, task) if definition.servers else nullcontext(()) as tools:
            return await run_local(task, Toolbox(tools))

    @functools.cached_property
    def _servers(self) -> "OwnServers":
        from acp_server.features.subagents.servers import OwnServers

        return OwnServers(self._services.configuration, session_context(self._services), self._services.tasks)

    @functools.cached_property
    def _remote_agents(self) -> "RemoteAgents":
        from acp_server.features.subagents.remote.roster import RemoteAgents

        return RemoteAgents(session_context(self._services))
