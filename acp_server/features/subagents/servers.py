"""MCP servers that belong to one subagent, and run for one task."""

import contextlib
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from anyio.abc import TaskGroup

from acp_server.agent.tool import Tool, ToolError
from acp_server.config.configuration import Configuration
from acp_server.config.extension import Extension
from acp_server.config.layers import expand
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.declarations import unique
from acp_server.features.mcp.link import ServerLink
from acp_server.features.mcp.servers import Spec, gather
from acp_server.features.subagents.definition import AgentKind
from acp_server.features.subagents.task import Task


class OwnServers:
    def __init__(self, configuration: Configuration, context: McpContext, tasks: TaskGroup) -> None:
        """They run in the session's `tasks`, so that a cancel does not wait for them to end."""
        self._configuration, self._context, self._tasks = configuration, context, tasks
        self._latest: dict[tuple[str, str], ServerLink] = {}

    @contextlib.asynccontextmanager
    async def connect(self, entries: Mapping[str, Mapping[str, Any]], task: Task) -> AsyncIterator[Sequence[Tool]]:
        """A `Connect`. Tasks of one agent take turns, since its server may hold a port or a profile."""
        agent = task.definition.name
        links = {spec.name: ServerLink(spec, self._context) for spec in self._specs(entries, task)}
        try:
            for name, link in links.items():
                self._tasks.start_soon(link.run, self._latest.get((agent, name)))
                self._latest[agent, name] = link
            for name, link in links.items():
                task.progress.step(name, f"Start the MCP server {name}")
                await link.settled.wait()
                if not link.connection:
                    raise ToolError(f"{agent} needs the MCP server {name}, which is not running ({link.state}).")
            yield unique(tool for link in links.values() for tool in link.tools)
        finally:
            for link in links.values():
                link.stop()

    def _specs(self, entries: Mapping[str, Mapping[str, Any]], task: Task) -> list[Spec]:
        """Judged as an extension's are, so that `admin.mcp`, `mcp.allowed` and `mcp.excluded` hold."""
        configuration, definition = self._configuration, task.definition
        is_ours = definition.kind is AgentKind.BROWSER  # whose server does not start in the folder
        written = entries if is_ours else expand(dict(entries), configuration.env)
        owner = Extension(definition.name, "", configuration.root, mcp_servers=written)
        settings = configuration.settings.model_copy(update={"mcp_servers": {}})
        specs = gather(settings, [owner], {}, trusted=configuration.trusted or is_ours)
        return [spec for spec in specs if spec.name in entries]
