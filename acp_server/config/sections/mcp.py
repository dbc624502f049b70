"""`mcp`, and the entries of `mcpServers`."""

import json
from collections.abc import Iterable, Mapping
from typing import Annotated, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from acp_server.config.sections.base import Mark, Section, Strings, Trimmed
from acp_server.config.validation import CamelModel

#: People write a port or a switch without quotes.
_Word = Annotated[str, BeforeValidator(lambda value: json.dumps(value) if isinstance(value, int | float) else value)]


def _transport(name: object) -> object:
    """Other clients call it `streamable-http` or `streamableHttp`."""
    return name.strip().lower().removeprefix("streamable").lstrip("-_") if isinstance(name, str) else name


class IdentityProvider(CamelModel):
    """Where an employer's ID token is exchanged for leave to use a server."""

    token_url: Trimmed
    client_id: Trimmed
    client_secret: str | None = Field(default=None, repr=False)
    id_token: Trimmed = Field(repr=False)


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
    grant_type: Literal["authorization_code", "client_credentials", "jwt_bearer"] | None = None
    private_key: str | None = Field(default=None, repr=False)  # PEM
    signing_algorithm: Trimmed | None = None
    identity_provider: IdentityProvider | None = None

    @property
    def is_unattended(self) -> bool:
        """Whether tokens come without a browser."""
        return self.grant_type not in (None, "authorization_code")

    def __repr_args__(self) -> Iterable[tuple[str | None, object]]:
        """Stored trust holds a digest of this text, so a key that it did not know shows only when it is set."""
        later = ("grant_type", "signing_algorithm", "identity_provider")
        return [(name, value) for name, value in super().__repr_args__() if value is not None or name not in later]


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
