"""The settings by which a project can widen what runs unasked. A change to them waits to be accepted. Pure."""

import dataclasses
from collections.abc import Collection
from typing import Any

from acp_server.config.layers import Layer
from acp_server.config.sections.tools import SandboxSettings

#: These also shut out all that they don't name, so they stay in force, and the policy takes away what they allow.
_ALLOW_LISTS = ("tools.core", "mcp.allowed")
_OFF = ("false", "0", "no", "off")


def grants_in(layer: Layer) -> dict[str, Any]:
    return {key: value for key, value in sorted(layer.values.items()) if _grants(key, value) or _reports(key, value)}


def secret_parts(layer: Layer) -> dict[str, Any]:
    """What the text of the layer's MCP servers leaves out. A change there can load code, or send a secret away."""
    parts = {}
    for name, server in layer.values.get("mcpServers", {}).items():
        oauth, provider = server.oauth, server.oauth.identity_provider
        own = [server.env, server.headers, oauth.client_secret, oauth.private_key, provider and provider.model_dump()]
        if any(own):
            parts[name] = own
    return parts


def without(layer: Layer, keys: Collection[str]) -> Layer:
    kept = {k: v for k, v in layer.values.items() if k not in keys or k in _ALLOW_LISTS}
    return dataclasses.replace(layer, values=kept)


def _reports(key: str, value: Any) -> bool:
    """Whether it starts telemetry, adds to it or says where it goes. An empty destination redirects it too."""
    if key in ("telemetry.enabled", "telemetry.logPrompts", "telemetry.traces"):
        return bool(value)
    return key.startswith("telemetry.")


def _grants(key: str, value: Any) -> bool:
    match key:
        case "tools.allowed" | "tools.core" | "mcp.allowed" | "mcpServers" | "context.includeDirectories":
            return bool(value)
        case "mcp.serverCommand" | "tools.discoveryCommand" | "tools.callCommand" | "acpServer.languageServers":
            return bool(value)
        case "tools.sandboxAllowedPaths" | "tools.sandboxNetworkAccess":
            return bool(value)
        case "tools.sandbox" if isinstance(value, SandboxSettings):
            widens = bool(value.allowed_paths or value.network_access)
            return widens or _grants(key, value.enabled and (value.command or True))
        case "tools.sandbox":
            return not value or str(value).strip().lower() in _OFF
        case "general.plan.directory":  # plan mode writes there unasked
            return bool(value)
        case "general.defaultApprovalMode":
            return value not in ("default", "plan")
        case "hooksConfig.enabled" | "hooksConfig.disabled":  # they can switch off the user's own guards
            return bool(value != ())
        case _ if key.startswith("hooks."):
            return bool(value)
    return False
