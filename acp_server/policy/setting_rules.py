"""The rules that settings and flags stand for. Pure."""

import dataclasses
import re
from collections.abc import Collection, Iterable, Iterator

from acp_server.config.sections.tools import Tools
from acp_server.config.settings import Admin, Settings
from acp_server.policy.modes import Mode
from acp_server.policy.rules import Conditions, Rule, Tier
from acp_server.policy.tool_names import SHELL, canonical
from acp_server.policy.verdicts import Decision

_OUTSIDE_PLAN = frozenset(Mode) - {Mode.PLAN}
_NARROWED = re.compile(r"([\w-]+)\s*\((.*)\)", re.DOTALL)
_RESOURCE_TOOLS = ("list_mcp_resources", "read_mcp_resource")


def setting_rules(settings: Settings, unaccepted: Collection[str] = ()) -> list[Rule]:
    """The rules of these settings.

    An allow list among the `unaccepted` keys still shuts out the rest, and asks about what it names.
    """
    core, servers = (Decision.ASK if key in unaccepted else Decision.ALLOW for key in ("tools.core", "mcp.allowed"))
    return [*_admin_rules(settings.admin), *_tool_rules(settings.tools, core), *_mcp_rules(settings, servers)]


def exclusion(entry: str, source: str) -> Rule:
    """The rule that the entry would give in `tools.exclude`."""
    return Rule(_tool(entry), Decision.DENY, Tier.USER.rank(400), source)


def _admin_rules(admin: Admin) -> Iterator[Rule]:
    def denial(when: Conditions, key: str, what: str) -> Rule:
        return Rule(when, Decision.DENY, Tier.CONTROL.rank(0), f"the setting {key}", f"Your administrator {what}.")

    if not admin.mcp.enabled:
        for when in (Conditions(mcp_server="*"), Conditions(_RESOURCE_TOOLS)):
            yield denial(when, "admin.mcp.enabled", "has switched MCP off")
    if admin.mcp.config:
        others = _servers_but([*admin.mcp.config, *admin.mcp.required_config])
        yield denial(others, "admin.mcp.config", "does not allow this MCP server")
    if not admin.skills.enabled:
        yield denial(Conditions(("activate_skill",)), "admin.skills.enabled", "has switched skills off")


def _tool_rules(tools: Tools, for_core: Decision) -> Iterator[Rule]:
    for entry in tools.exclude:
        yield exclusion(entry, "the setting tools.exclude")
    for entry in tools.confirmation_required:
        yield dataclasses.replace(
            _rule(_tool(entry), Decision.ASK, 350, "tools.confirmationRequired"), lifts_denials=False
        )
    for entry in tools.allowed:
        yield _rule(_tool(entry, _OUTSIDE_PLAN), Decision.ALLOW, 300, "tools.allowed")
        in_plan = _rule(_tool(entry, frozenset({Mode.PLAN})), Decision.ALLOW, 300, "tools.allowed")
        yield dataclasses.replace(in_plan, lifts_denials=False)
    if tools.core is not None:
        for entry in tools.core:
            yield _rule(_tool(entry, _OUTSIDE_PLAN), for_core, 250, "tools.core")
        yield _rule(Conditions(modes=_OUTSIDE_PLAN), Decision.DENY, 240, "tools.core")


def _mcp_rules(settings: Settings, for_listed: Decision) -> Iterator[Rule]:
    mcp = settings.mcp
    for name in mcp.excluded:
        yield _rule(Conditions(mcp_server=name), Decision.DENY, 900, "mcp.excluded")
    admin = settings.admin.mcp
    for name, server in {**settings.mcp_servers, **admin.config, **admin.required_config}.items():
        if server.trust or (name in admin.required_config and "trust" not in server.model_fields_set):
            yield _rule(Conditions(mcp_server=name, modes=_OUTSIDE_PLAN), Decision.ALLOW, 200, "mcpServers.trust")
    for name in mcp.allowed or ():
        yield _rule(Conditions(mcp_server=name, modes=_OUTSIDE_PLAN), for_listed, 100, "mcp.allowed")
    if mcp.allowed is not None and "*" not in mcp.allowed:
        others = _servers_but([*mcp.allowed, *settings.admin.mcp.required_config])
        yield _rule(others, Decision.DENY, 900, "mcp.allowed")


def _rule(when: Conditions, decision: Decision, priority: int, key: str) -> Rule:
    return Rule(when, decision, Tier.USER.rank(priority), f"the setting {key}")


def _servers_but(names: Iterable[str]) -> Conditions:
    return Conditions(mcp_server="*", except_servers=frozenset(names))


def _tool(entry: str, modes: frozenset[Mode] = frozenset()) -> Conditions:
    """`name`, or `run_shell_command(prefix)`."""
    narrowed = _NARROWED.fullmatch(entry.strip())
    name = canonical(narrowed[1] if narrowed else entry.strip())
    prefixes = (narrowed[2].strip(),) if narrowed and narrowed[2].strip() and name == SHELL else ()
    return Conditions((name,), modes=modes, prefixes=prefixes)
