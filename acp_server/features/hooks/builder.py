"""Builds the hooks' plug-in, with what a hook is told of the session."""

from acp_server.agent.events import Notice
from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.base.environment import command_environment
from acp_server.features.hooks.hook import HookContext
from acp_server.features.hooks.plugin import Hooks
from acp_server.features.hooks.registry import Registry
from acp_server.features.mcp.builder import server_specs

_STDIO = {"command", "args", "cwd"}


def build(services: Services) -> list[Plugin]:
    request, redactor, session_id = services.request, services.redactor, services.agent.conversation.id

    def environment() -> dict[str, str]:
        env = command_environment(services.configuration.command_env, services.configuration.settings.variable_filter())
        return {name: value for name, value in env.items() if not redactor.holds_own(value)}

    def connection_of(server: str) -> dict[str, object]:
        """Its address or command, and no secrets."""
        for config in (spec.config for spec in server_specs(services) if spec.name == server):
            return {"url": config.address} if config.address else config.model_dump(include=_STDIO, exclude_none=True)
        return {}

    registry = Registry(services.configuration, services.extensions, request.hooks or {})
    context = HookContext(
        session_id,
        request.root,
        services.store.path(session_id),
        services.places.plans,
        environment,
        redactor,
        services.tasks,
        connection_of,
        services.observations.report,
    )
    hooks = Hooks(registry, context, lambda text: request.user.emit(Notice(text)), resumed=request.resume is not None)
    services.tasks.start_soon(hooks.start)
    return [hooks]
