"""Putting a token on each request to a server, and getting a new one when it is refused."""

from collections.abc import AsyncGenerator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Protocol

import httpx2
from mcp.client.auth.utils import extract_field_from_www_auth, extract_scope_from_www_auth

from acp_server.base.network import Network
from acp_server.base.redaction import Redactor
from acp_server.config.sections.mcp import McpServer
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.google import GoogleTokens
from acp_server.features.mcp.oauth import StoredTokens
from acp_server.features.mcp.unattended import UnattendedTokens

MAX_SCOPE_CHARACTERS = 2000


@dataclass
class ScopeRefusal:
    """A 403 that a token with more scopes would avoid."""

    scopes: str  # empty if the server names none
    of_stored_token: bool


#: Gets the refusals of this task's requests. The library hides them, and sends each request in its caller's context.
REFUSALS: ContextVar[list[ScopeRefusal]] = ContextVar("refusals")


class TokenSource(Protocol):
    @property
    def headers(self) -> dict[str, str]:
        """Others that go with the token."""
        ...

    async def token(self, refused: str | None = None) -> str | None:
        """One that is believed good. `refused` has just turned out not to be."""
        ...


def token_source(config: McpServer, context: McpContext) -> TokenSource | None:
    if config.auth_provider_type != "dynamic_discovery":
        return GoogleTokens(config, context.env)
    if config.oauth.enabled is False:
        return None
    network = Network.of(context.env)
    return UnattendedTokens(config, network) if config.oauth.is_unattended else StoredTokens(config.address, network)


class Bearer(httpx2.Auth):
    def __init__(self, source: TokenSource | None, redactor: Redactor, parameter: str | None = None) -> None:
        """`parameter` names a place in the query where the server wants the token too."""
        self.status = 0  # of the last answer that matters, which the library does not pass on
        self.refusal: ScopeRefusal | None = None  # if that answer was one
        self._source, self._redactor, self._parameter = source, redactor, parameter

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        token = await self._sign(request)
        response = yield request
        if response.status_code == httpx2.codes.UNAUTHORIZED and token and await self._sign(request, token):
            response = yield request
        # A server may refuse the optional stream, or the goodbye.
        if request.method == "POST" or "mcp-protocol-version" not in request.headers:
            self.status, self.refusal = response.status_code, None
            forbidden = response.status_code == httpx2.codes.FORBIDDEN
            if forbidden and extract_field_from_www_auth(response, "error") == "insufficient_scope":
                scopes = (extract_scope_from_www_auth(response) or "")[:MAX_SCOPE_CHARACTERS]
                self.refusal = ScopeRefusal(scopes, bool(token) and isinstance(self._source, StoredTokens))
                REFUSALS.get([]).append(self.refusal)

    async def _sign(self, request: httpx2.Request, refused: str | None = None) -> str | None:
        if not (self._source and (token := await self._source.token(refused))):
            return None
        self._redactor.learn(token)
        request.headers.update({**self._source.headers, "Authorization": f"Bearer {token}"})
        if self._parameter:
            request.url = request.url.copy_set_param(self._parameter, token)
        return token
