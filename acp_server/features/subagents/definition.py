"""What is known of a subagent before it runs. Pure."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import field
from enum import StrEnum
from pathlib import Path
from typing import Any

from acp_server.base.values import value_type
from acp_server.config.sections.agents import Override
from acp_server.policy.tool_names import INVOKE_AGENT, canonical, fits, names_mcp_tool
from acp_server.policy.verdicts import Action

INHERIT = "inherit"
#: These act on the user's conversation: its plan, title and mode.
_FOR_THE_SESSION = frozenset({INVOKE_AGENT, "write_todos", "update_topic", "enter_plan_mode", "exit_plan_mode"})


class AgentKind(StrEnum):
    LOCAL = "local"
    HELP = "help"
    BROWSER = "browser"
    REMOTE = "remote"


@value_type
class Remote:
    """Has a card's URL or its JSON. `auth` is as written, with its variables and commands unresolved."""

    card_url: str | None
    card_json: str | None
    auth: Mapping[str, Any] | None = field(default=None, repr=False)


@value_type
class Origin:
    label: str = "built in"
    path: Path | None = None
    digest: str = ""  # of a project's file, which the user must accept


@value_type
class Definition:
    name: str
    description: str
    kind: AgentKind = AgentKind.LOCAL
    origin: Origin = field(default_factory=Origin)
    enabled: bool = True
    role: str = ""  # its system prompt; empty for the session's
    tools: Sequence[str] = ("*",)
    servers: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)  # as in `mcpServers`
    model: str = INHERIT
    model_is_users: bool = False  # named in the user's own file or settings
    temperature: float | None = None
    max_turns: int = 30
    minutes: float = 10
    remote: Remote | None = None
    has_own_draft: bool = False

    def overridden(self, override: Override) -> "Definition":
        changes: dict[str, Any] = {
            "enabled": override.enabled,
            "model": override.sampling.model,
            "temperature": override.sampling.generate_content_config.temperature,
            "max_turns": override.run_config.max_turns,
            "minutes": override.run_config.max_time_minutes,
        }
        return dataclasses.replace(self, **{key: value for key, value in changes.items() if value is not None})

    def grants(self, action: Action) -> bool:
        """Whether it gets this tool of the session's."""
        return action.tool not in _FOR_THE_SESSION and any(names(pattern, action) for pattern in self.tools)


def names(pattern: str, action: Action) -> bool:
    if action.mcp_server and action.mcp_tool:
        return pattern == action.tool or names_mcp_tool(pattern, action.mcp_server, action.mcp_tool)
    return fits(action.tool, canonical(pattern))
