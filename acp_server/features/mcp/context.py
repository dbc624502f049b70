"""What a server needs of the session that it runs in."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from pathlib import Path

from acp_server.agent.user import User
from acp_server.base.environment import VariableFilter, command_environment
from acp_server.base.redaction import Redactor
from acp_server.base.values import value_type


@value_type
class McpContext:
    root: Path
    env: Mapping[str, str] = field(repr=False)  # ours, secrets included
    roots: Callable[[], Sequence[Path]] = tuple  # the workspace, if it is more than `root`
    user: User | None = None
    redactor: Redactor = field(default_factory=Redactor)
    variable_filter: Callable[[], VariableFilter] = VariableFilter
    #: By address, the scopes for whose lack a server has refused a request. The next sign-in asks for them.
    wanted_scopes: dict[str, str] = field(default_factory=dict)

    def child_environment(self) -> dict[str, str]:
        return command_environment(self.env, self.variable_filter())
