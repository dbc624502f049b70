"""Builds the plug-ins for MCP servers and a project's own tools."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import Path

from acp_server.agent.plugin import Plugin, Toolbox
from acp_server.agent.services import Services
from acp_server.base.environment import VariableFilter
from acp_server.config.files import ConfigError
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.discovered_tools import DiscoveredTools
from acp_server.features.mcp.manage import mcp_command
from acp_server.features.mcp.on_demand import OnDemand
from acp_server.features.mcp.plugin import McpServers
from acp_server.features.mcp.servers import UNACCEPTED, UNTRUSTED, Spec, gather
from acp_server.features.mcp.switches import disabled_servers, switches_path
from acp_server.policy.live_rules import PolicyFlags


def server_specs(services: Services, disabled: Collection[str] = ()) -> list[Spec]:
    configuration = services.configuration
    settings = PolicyFlags(allowed_servers=services.options.allowed_mcp_server_names).over(configuration.settings)
    from_editor = services.request.mcp_servers
    trusted, mcp_file = configuration.trusted, configuration.snapshot.mcp_file
    return gather(settings, services.extensions(), from_editor, trusted=trusted, disabled=disabled, mcp_file=mcp_file)


def session_context(services: Services, roots: Callable[[], Sequence[Path]] = tuple) -> McpContext:
    configuration, request = services.configuration, services.request

    def variable_filter() -> VariableFilter:
        return configuration.settings.variable_filter(strict=True)

    return McpContext(request.root, configuration.env, roots, request.user, services.redactor, variable_filter)


def _awaiting_trust(services: Services) -> list[str]:
    try:
        disabled = disabled_servers()
    except ConfigError:  # `McpServers` names it
        disabled = set()
    reason = UNACCEPTED if services.configuration.trusted else UNTRUSTED
    return [spec.name for spec in server_specs(services, disabled) if spec.off == reason]


def _learn_secrets(services: Services) -> None:
    """Those of `.mcp.json`, whether or not its servers start: the model can come upon the file."""
    if file := services.configuration.snapshot.mcp_file:
        from acp_server.features.mcp.entry_secrets import without_secrets

        for name, server in file.servers.items():
            _, literal = without_secrets(name, server.config.model_dump())
            services.redactor.learn(*literal.values(), *server.secrets.values())


def build(services: Services) -> list[Plugin]:
    configuration = services.configuration

    def commands() -> tuple[str | None, str | None]:
        tools = configuration.settings.tools
        return (tools.discovery_command, tools.call_command) if configuration.trusted else (None, None)

    context = session_context(services, lambda: services.places.roots)
    servers = McpServers(partial(server_specs, services), context, services.tasks)
    _learn_secrets(services)
    configuration.on_change(partial(_learn_secrets, services))
    configuration.on_change(servers.sync)
    configuration.watch([switches_path()], servers.sync)
    services.awaiting_trust.append(partial(_awaiting_trust, services))
    servers.sync()
    return [
        Toolbox(commands=[mcp_command(servers)]),
        servers,
        OnDemand(servers.tools),
        DiscoveredTools(commands, context),
    ]
