"""`mcp`, and the entries of `mcpServers`."""

import json
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from acp_server.config.sections.base import Mark, Section, Strings, Trimmed
from acp_server.config.validation import CamelModel

#: People write a port or a switch without quotes.
_Word = Annotated[str, BeforeValidator(lambda value: json.dumps(value) if isinstance(value, int | float) else value)]


def _transport(name: object) -> object:
    """Other clients call it `streamable-http` or `streamableHttp`."""
    return name.strip().lower().removeprefix("streamable").lstrip("-_") if isinstance(name, str) else name


class OAuth(CamelModel):
    enabled: bool | None = None
    client_id: Trimmed | None = None
    client_secret: str | None = Field(default=None, repr=False)
    issuer: Trimmed | None = None
    authorization_url: Trimmed | None = None
    token_url: Trimmed | None = None
    registration_url: Trimmed | None = None
    authorization_response_iss_parameter_supported: bool | None = None
    scopes: Strings = ()
    audiences: Strings = ()
    redirect_uri: Trimmed | None = None
    token_param_name: Trimmed | None = None
    allow_private_network: bool = False


class McpServer(CamelModel):
    model_config = ConfigDict(extra="allow")

    type: Annotated[Literal["stdio", "http", "sse"] | None, BeforeValidator(_transport)] = None
    command: Trimmed | None = None
    args: tuple[_Word, ...] = ()
    env: Mapping[str, _Word] = Field(default={}, repr=False)
    cwd: str | None = None
    url: Trimmed | None = None
    http_url: Trimmed | None = None
    headers: Mapping[str, _Word] = Field(default={}, repr=False)
    timeout: float = Field(default=600_000, gt=0, allow_inf_nan=False)  # milliseconds
    trust: bool = False
    disabled: bool = False  # as in the entries of other clients, from which people copy
    description: str = ""
    include_tools: Strings | None = None
    exclude_tools: Strings = ()
    oauth: OAuth = OAuth.model_construct()
    auth_provider_type: Literal["dynamic_discovery", "google_credentials", "service_account_impersonation"] = (
        "dynamic_discovery"
    )
    target_audience: Trimmed | None = None
    target_service_account: Trimmed | None = None

    @property
    def address(self) -> str:
        """The server's URL, or nothing for one that is a command."""
        return "" if self.type == "stdio" else self.http_url or self.url or ""


class Mcp(Section):
    allowed: Annotated[Strings | None, Mark.GUARD] = None
    excluded: Annotated[Strings, Mark.GUARD] = ()
    server_command: Trimmed | None = None
