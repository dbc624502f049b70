"""The features of a session. At each moment their plug-ins are called in this order.

It is also the order of the tools and of the system prompt's sections, and it decides between two commands with one
name. A line names a function under `acp_server.features` that takes `Services` and gives plug-ins. The session is open
by then, so it turns a fault in the user's files into a notice. `tests/app/test_features.py` says which lines must
precede which, and why.
"""

import functools
import pkgutil
from collections.abc import Sequence
from importlib import resources

from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.policy.rule_files import parse_rules
from acp_server.policy.rules import Conditions, Rule, Tier
from acp_server.policy.verdicts import Decision

FEATURES = (
    "chats.storing:build",
    "settings.following:build",
    "trust.plugin:build",
    "drafts.plugin:build",
    "settings.plugin:build",
    "routing.picker:build",
    "extensions.plugin:build",
    "secrets.plugin:build",
    "shell.builder:build_review",
    "hooks.builder:build",
    "policies.plugin:build",
    "checkers.builder:build",
    "instructions.plugin:build",
    "orientation.plugin:build",
    "memory.builder:build",
    "ide.plugin:build",
    "code.plugin:build",
    "files.builder:build",
    "code.tools:build",
    "shell.builder:build",
    "web.plugin:build",
    "planning.plugin:build",
    "subagents.plugin:build",
    "rewind.plugin:build",
    "review.plugin:build",
    "info.about:build",
    "loops.guard:build",
    "routing.plugin:build",
    "compression.plugin:build",
    "custom_commands.plugin:build",
    "skills.plugin:build",
    "mcp.builder:build",
    "cost.plugin:build",
    "telemetry.builder:build",
    "info.other_commands:build",
)
_ASKING, _UNASKED = (Decision.ASK, Tier.DEFAULT.rank(10)), (Decision.ALLOW, Tier.DEFAULT.rank(50))


def build_plugins(services: Services) -> list[Plugin]:
    """Import and build every feature. This starts their background work, such as MCP servers."""
    plugins: list[Plugin] = []
    for name in FEATURES:
        built = pkgutil.resolve_name(f"acp_server.features.{name}")(services)
        services.built.extend(built)
        plugins += built
    return plugins


@functools.cache
def default_rules() -> Sequence[Rule]:
    """The default tier: the rules for every tool, each feature's `rules.toml`, and one for each tool in its `TOOLS`."""
    files = {"built-in rules": resources.files("acp_server.policy") / "defaults" / "rules.toml"}
    rules = []
    for module in dict.fromkeys(name.partition(":")[0] for name in FEATURES):
        feature = module.partition(".")[0]
        source = f"built-in rules of {feature}"
        files[source] = resources.files("acp_server.features") / feature / "rules.toml"
        for tool in getattr(pkgutil.resolve_name(f"acp_server.features.{module}"), "TOOLS", ()):
            rules.append(Rule(Conditions((tool.name,)), *(_UNASKED if tool.runs_unasked else _ASKING), source))
    for source, file in files.items():
        if file.is_file():
            parsed = parse_rules(file.read_text(encoding="utf-8"), source, Tier.DEFAULT)
            if parsed.faults:
                raise ValueError(" ".join(parsed.faults))
            rules += parsed.rules
    return rules
