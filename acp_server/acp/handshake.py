"""What the editor offers, and what we offer in return. Pure."""

import sys
from typing import Any

from acp_server import NAME, VERSION
from acp_server.base.values import value_type
from acp_server.models.credentials import Method
from acp_server.rpc.framing import Json

PROTOCOL_VERSION = 1
TERMINAL_METHOD = "terminal"
AS_SET_UP_METHOD = "as-set-up"
_SESSION_CAPABILITIES = ("additionalDirectories", "list", "resume", "close", "delete", "fork", "title")
_SIGN_IN_METHODS = [
    (Method.API_KEY, "Gemini API key", "Uses GEMINI_API_KEY, or the key stored by `acp-server auth`"),
    (Method.VERTEX, "Vertex AI", "Uses GOOGLE_API_KEY, or GOOGLE_CLOUD_PROJECT with your Google Cloud credentials"),
    (Method.GOOGLE_ACCOUNT, "Google account", "Uses the sign-in from `gcloud auth application-default login`"),
    (Method.GATEWAY, "Gateway", "Uses the editor's own gateway, or GOOGLE_GEMINI_BASE_URL"),
]
#: As in `models/providers.toml`, which `initialize` does not wait to read.
_KEYED_PROVIDERS = {"anthropic": "Anthropic", "openai": "OpenAI", "openrouter": "OpenRouter"}
PROVIDER_METHODS = {f"{name}-api-key": name for name in _KEYED_PROVIDERS}
#: What tells an editor, as Gemini CLI tells it, that it may hand over a key or a gateway.
_SIGN_IN_HINTS = {
    Method.API_KEY: {"api-key": {"provider": "google"}},
    Method.GATEWAY: {"gateway": {"protocol": "google", "restartRequired": "false"}},
}


@value_type
class Client:
    """The editor, as it introduced itself. ACP says that a capability which is malformed is not offered."""

    capabilities: Any = None
    info: Any = None

    @property
    def name(self) -> str:
        return str(_dig(self.info, "name") or "")

    def offers(self, *path: str) -> bool:
        """A capability is `true`, or an object that may be empty."""
        offer = _dig(self.capabilities, *path)
        return offer is True or isinstance(offer, dict)


def introduction(client: Client) -> Json:
    """The reply to `initialize`. A client that cannot speak our version disconnects."""
    return {
        "protocolVersion": PROTOCOL_VERSION,
        "agentInfo": {"name": NAME, "title": NAME, "version": VERSION},
        "agentCapabilities": {
            "loadSession": True,
            "promptCapabilities": {"image": True, "audio": True, "embeddedContext": True},
            "mcpCapabilities": {"http": True, "sse": True},
            "sessionCapabilities": {name: {} for name in _SESSION_CAPABILITIES},
            "auth": {"logout": {}, "status": {}},
        },
        "_meta": {"steering": {"supported": True}, "acp-server/changes": {"supported": True}},
        "authMethods": [
            *_first_methods(client),
            *(_sign_in_method(*row) for row in _SIGN_IN_METHODS),
            *(_provider_method(*row) for row in PROVIDER_METHODS.items()),
        ],
    }


def _sign_in_method(method: Method, name: str, how: str) -> Json:
    hint = {"_meta": _SIGN_IN_HINTS[method]} if method in _SIGN_IN_HINTS else {}
    return {"id": method, "name": name, "description": how, **hint}


def _provider_method(method: str, name: str) -> Json:
    how = f"Uses {name.upper()}_API_KEY, or the key stored by `{NAME} auth`"
    hint = {"api-key": {"provider": name}}
    return {"id": method, "name": f"{_KEYED_PROVIDERS[name]} API key", "description": how, "_meta": hint}


def _first_methods(client: Client) -> list[Json]:
    method = {"id": TERMINAL_METHOD, "name": "Sign in", "description": f"Runs `{NAME} auth` in a terminal"}
    if client.offers("auth", "terminal"):
        return [method | {"type": "terminal", "args": ["auth"]}]
    if client.offers("_meta", "terminal-auth"):  # Zed's form, from before ACP had one
        command = {"command": sys.executable, "args": ["-P", "-m", "acp_server", "auth"], "label": f"{NAME} auth"}
        return [{**method, "_meta": {"terminal-auth": command}}]
    if client.name == "CodeCompanion.nvim":  # it signs in by the first method, whatever the user has set up
        return [{"id": AS_SET_UP_METHOD, "name": "As set up", "description": f"Uses what `{NAME} doctor` finds"}]
    return []


def _dig(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
