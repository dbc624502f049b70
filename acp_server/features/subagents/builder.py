"""Builds the subagents' plug-in, with a runner for each kind of agent."""

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.features.mcp.context import McpContext
from acp_server.features.subagents.definition import AgentKind, Definition
from acp_server.features.subagents.plugin import Subagents
from acp_server.features.subagents.registry import Registry

if TYPE_CHECKING:
    from acp_server.features.mcp.context import McpContext
    from acp_server.features.subagents.remote.roster import RemoteAgents
    from acp_server.features.subagents.runner import RemoteCard, Report, Runner, Task
    from acp_server.features.subagents.servers import OwnServers


def build(services: Services) -> list[Plugin]:
    runners = _Runners(services)
    registry = Registry(services.configuration, services.extensions, services.rules.built_in_tools)
    return [Subagents(registry, runners.by_kind(), runners.look)]


class _Runners:
    """Each imports its code when first called."""

    def __init__(self, services: Services) -> None:
        self._services = services

    def by_kind(self) -> dict[AgentKind, "Runner"]:
        return {
            AgentKind.LOCAL: self._local,
            AgentKind.HELP: self._help,
            AgentKind.BROWSER: self._browser,
            AgentKind.REMOTE: self._remote,
        }

    async def look(self, definitions: Sequence[Definition]) -> Mapping[str, "RemoteCard"]:
        return await self._remote_agents.look(definitions)

    async def _remote(self, task: "Task") -> "Report":
        return await self._remote_agents.run(task)

    async def _local(self, task: "Task") -> "Report":
        from acp_server.features.subagents.local import run_local, run_with_servers

        return await (run_with_servers(task, self._servers.connect) if task.definition.servers else run_local(task))

    async def _help(self, task: "Task") -> "Report":
        from acp_server.features.subagents.manual import run_help

        return await run_help(task)

    async def _browser(self, task: "Task") -> "Report":
        from acp_server.features.subagents.browser import run_browser

        options = self._services.configuration.settings.agents.browser
        return await run_browser(task, options, self._servers.connect, self._services.configuration.env.get("PATH"))

    @functools.cached_property
    def _servers(self) -> "OwnServers":
        from acp_server.features.subagents.servers import OwnServers

        return OwnServers(self._services.configuration, self._context(), self._services.tasks)

    @functools.cached_property
    def _remote_agents(self) -> "RemoteAgents":
        from acp_server.features.subagents.remote.roster import RemoteAgents

        return RemoteAgents(self._context())

    def _context(self) -> "McpContext":
        services = self._services
        return McpContext(
            services.request.root,
            services.configuration.env,
            tuple,
            services.request.user,
            services.redactor,
            lambda: services.configuration.settings.variable_filter(strict=True),
        )
