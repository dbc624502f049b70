"""What a rule is. Pure."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from acp_server.base.values import value_type
from acp_server.policy.checking import CheckerSpec
from acp_server.policy.modes import Mode
from acp_server.policy.tool_names import fits, names_mcp_tool
from acp_server.policy.verdicts import Decision

MAX_PRIORITY = 999
STRICTNESS = {Decision.ALLOW: 0, Decision.ASK: 1, Decision.DENY: 2}


class Tier(IntEnum):
    DEFAULT = 1
    EXTENSION = 2
    WORKSPACE = 3
    USER = 4
    ADMIN = 5
    CONTROL = 6  # the admin's switches, which not even `--admin-policy` outranks

    def rank(self, priority: int) -> int:
        """A priority in this tier as a whole number of thousandths, so that ranks compare exactly."""
        return self * 1000 + priority


@value_type
class Caller:
    """Everything about a call but its arguments."""

    tool: str
    mode: Mode
    interactive: bool = True
    target_agent: str | None = None
    mcp_server: str | None = None
    mcp_tool: str | None = None
    subagent: str | None = None
    annotations: tuple[tuple[str, str], ...] = ()  # see `comparable`
    part_of: str | None = None  # a rule for this tool holds too


def comparable(annotations: Mapping[str, Any]) -> tuple[tuple[str, str], ...]:
    """The annotations in a form that is hashable, and in which `true` is not `1`."""
    return tuple((key, repr(value)) for key, value in annotations.items())


@value_type
class Conditions:
    """All must hold. An empty one always does."""

    tools: tuple[str, ...] = ("*",)
    mcp_server: str | None = None
    except_servers: frozenset[str] = frozenset()
    subagent: str | None = None
    annotations: Mapping[str, Any] = field(default_factory=dict)
    modes: frozenset[Mode] = frozenset()
    interactive: bool | None = None
    # At most one of these is set.
    prefixes: tuple[str, ...] = ()
    pattern: str = ""
    line: str = ""  # a whole command line, exactly
    plan_file: bool = False
    only_looks: bool = False  # a command that only looks, and where it may
    folder: str = ""  # where `line` runs

    @property
    def on_arguments(self) -> bool:
        return bool(self.prefixes or self.pattern or self.line or self.plan_file or self.only_looks)

    def admit(self, caller: Caller) -> bool:
        return (
            (not self.modes or self._admit_mode(caller.mode))
            and self.interactive in (None, caller.interactive)
            and self.subagent in (None, caller.subagent)
            and self._admit_server(caller.mcp_server)
            and any(self._names(name, caller) for name in self.tools)
            and all(pair in caller.annotations for pair in comparable(self.annotations))
        )

    def _admit_mode(self, mode: Mode) -> bool:
        return mode in self.modes or (mode in (Mode.SANDBOXED, Mode.DRAFT) and Mode.AUTO_EDIT in self.modes)

    def _admit_server(self, server: str | None) -> bool:
        if self.mcp_server is None:
            return True
        if server is None or server in self.except_servers:
            return False
        return self.mcp_server.casefold() in ("*", server.casefold())

    def _names(self, name: str, caller: Caller) -> bool:
        if caller.mcp_server is None:
            return fits(caller.tool, name) or name == caller.target_agent or fits(caller.part_of or caller.tool, name)
        own_name = caller.mcp_tool or caller.tool
        if name == caller.tool or (self.mcp_server is not None and fits(own_name, name)):
            return True
        return names_mcp_tool(name, caller.mcp_server, own_name)


@dataclass(frozen=True, eq=False)
class Rule:
    when: Conditions
    decision: Decision
    rank: int
    source: str  # a file and line, or a setting
    deny_message: str = ""
    allow_redirection: bool = False
    allow_substitution: bool = False
    lifts_denials: bool = True  # if not, it gives way where the call would be denied without it
    is_approval: bool = False


@dataclass(frozen=True, eq=False)
class CheckerRule:
    when: Conditions
    spec: CheckerSpec
    rank: int
