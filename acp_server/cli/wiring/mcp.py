"""MCP servers, and the tools that a project's own commands declare."""

from collections.abc import Collection

from acp_server.agent.plugin import Plugin
from acp_server.cli.wiring.parts import Parts
from acp_server.cli.wiring.shell import shell_options
from acp_server.extensions.discovered import DiscoveredTools
from acp_server.extensions.mcp.link import Surroundings
from acp_server.extensions.mcp.plugin import McpServers
from acp_server.extensions.mcp.servers import Spec, gather
from acp_server.extensions.mcp.switches import switches_path
from acp_server.policy.flags import Flags
from acp_server.policy.places import Places


def mcp_plugins(parts: Parts, places: Places) -> list[Plugin]:
    """They go after every plug-in that has commands, so that a server's prompt takes no command's name."""
    configuration, opening = parts.configuration, parts.opening
    flags = Flags(allowed_servers=parts.arguments.allowed_mcp_server_names)

    def specs(disabled: Collection[str]) -> list[Spec]:
        settings, trusted = flags.over(configuration.settings), configuration.trusted
        return gather(settings, parts.extensions(), opening.mcp_servers, trusted=trusted, disabled=disabled)

    def commands() -> tuple[str | None, str | None]:
        tools = configuration.settings.tools
        return (tools.discovery_command, tools.call_command) if configuration.trusted else (None, None)

    surroundings = Surroundings(
        opening.root,
        parts.env,
        lambda: places.roots,
        opening.user,
        parts.redactor,
        lambda: shell_options(configuration),
    )
    servers = McpServers(specs, surroundings, parts.tasks)
    configuration.on_change(servers.sync)
    configuration.watch([switches_path()], servers.sync)
    servers.sync()
    return [servers, DiscoveredTools(commands, surroundings)]
