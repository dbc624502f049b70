"""Builds the hooks' plug-in, with what a hook is told of the session."""

from acp_server.agent.events import Notice
from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.base.environment import command_environment
from acp_server.features.hooks.context import HookContext
from acp_server.features.hooks.plugin import Hooks
from acp_server.features.hooks.registry import Registry
from acp_server.features.mcp.builder import server_specs

_STDIO = {"command", "args", "cwd"}


def build(parts: Services) -> list[Plugin]:
    opening, redactor, session_id = parts.opening, parts.redactor, parts.agent.conversation.id

    def environment() -> dict[str, str]:
        env = command_environment(parts.configuration.command_env, parts.configuration.settings.variable_filter())
        return {name: value for name, value in env.items() if not redactor.holds_own(value)}

    def connection_of(server: str) -> dict[str, object]:
        """Without its headers and variables."""
        for config in (spec.config for spec in server_specs(parts) if spec.name == server):
            return {"url": config.address} if config.address else config.model_dump(include=_STDIO, exclude_none=True)
        return {}

    registry = Registry(parts.configuration, parts.extensions, opening.hooks or {})
    around = HookContext(
        session_id, opening.root, parts.store.path(session_id), parts.places.plans, environment, redactor, parts.tasks,
        connection_of, parts.observations.report,
    )  # fmt: skip
    hooks = Hooks(registry, around, lambda text: opening.user.emit(Notice(text)), resumed=opening.resume is not None)
    parts.tasks.start_soon(hooks.start)
    return [hooks]
