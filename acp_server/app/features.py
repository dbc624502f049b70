"""The features of a session. At each moment their plug-ins are called in this order.

It is also the order of the tools and of the system prompt's sections, and of two commands with one name the earlier
wins. A line names a function under `acp_server.features` that takes `Services` and gives plug-ins. The session is open
by then, so it turns a fault in the user's files into a notice. `tests/app/test_features.py` says which lines must
precede which, and why.
"""

import pkgutil

from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services

FEATURES = (
    "chats.builder:build",
    "settings.following:build",
    "trust.plugin:build",
    "settings.plugin:build",
    "routing.picker:build",
    "extensions.plugin:build",
    "secrets.plugin:build",
    "shell.builder:build_review",
    "hooks.builder:build",
    "policies.plugin:build",
    "checkers.builder:build",
    "instructions.plugin:build",
    "memory.builder:build",
    "ide.plugin:build",
    "files.builder:build",
    "shell.builder:build",
    "web.builder:build",
    "planning.plugin:build",
    "subagents.builder:build",
    "rewind.plugin:build",
    "info.builder:build",
    "loops.guard:build",
    "routing.builder:build",
    "compression.builder:build",
    "custom_commands.plugin:build",
    "skills.plugin:build",
    "mcp.builder:build",
    "telemetry.builder:build",
    "info.other_commands:build",
)


def build_plugins(parts: Services) -> list[Plugin]:
    """Import and build every feature. This starts their background work, such as MCP servers."""
    plugins: list[Plugin] = []
    for name in FEATURES:
        built = pkgutil.resolve_name(f"acp_server.features.{name}")(parts)
        parts.built.extend(built)
        plugins += built
    return plugins
