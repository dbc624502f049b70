"""The policy's flags, laid over its settings. Pure."""

from collections.abc import Sequence

from acp_server.base.values import value_type
from acp_server.config.settings import Settings


@value_type
class PolicyFlags:
    policies: Sequence[str] = ()
    admin_policies: Sequence[str] = ()
    allowed_tools: Sequence[str] = ()
    allowed_servers: Sequence[str] = ()

    def over(self, settings: Settings) -> Settings:
        """The settings with the flags added to them, except that the list of servers can only be narrowed."""
        tools, servers = settings.tools, settings.mcp.allowed
        if self.allowed_servers:
            unlimited = servers is None or "*" in servers
            servers = tuple(name for name in self.allowed_servers if unlimited or name in (servers or ()))
        return settings.model_copy(
            update={
                "policy_paths": (*settings.policy_paths, *self.policies),
                "admin_policy_paths": (*settings.admin_policy_paths, *self.admin_policies),
                "tools": tools.model_copy(update={"allowed": (*tools.allowed, *self.allowed_tools)}),
                "mcp": settings.mcp.model_copy(update={"allowed": servers}),
            }
        )
