"""Putting credentials on each request to a remote agent, and getting fresh ones when they are refused."""

import base64
import importlib
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING

import anyio
import httpx2
from a2a.types import AgentCard

from acp_server.agent.agent import Agent
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.endpoints import require_tls
from acp_server.features.mcp.servers import ServerError
from acp_server.features.subagents.remote.google import google_tokens
from acp_server.features.subagents.remote.schemes import ApiKey, Google, Http, OAuth, Scheme
from acp_server.features.subagents.remote.values import resolve

if TYPE_CHECKING:
    from acp_server.features.mcp.bearer import TokenSource

RETRIES = 2
REFUSALS = (httpx2.codes.UNAUTHORIZED, httpx2.codes.FORBIDDEN)


class Signer(httpx2.Auth):
    """For one call of an agent. Raises `ServerError`."""

    def __init__(self, scheme: Scheme, address: str, caller: Agent, context: McpContext) -> None:
        """`address` is what a sign-in is stored under."""
        self.card: AgentCard | None = None  # once known; it may say where to sign in
        self._scheme, self._address, self._caller, self._context = scheme, address, caller, context
        self._google: dict[str, TokenSource] = {}  # by host
        self._secret = ""

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        require_tls(str(request.url))
        await self._sign(request, None)
        response = yield request
        for _ in range(RETRIES):
            if response.status_code not in REFUSALS:
                return
            refused = self._secret
            await self._sign(request, refused)
            if self._secret == refused:
                return
            response = yield request

    async def _sign(self, request: httpx2.Request, refused: str | None) -> None:
        name, prefix = "Authorization", "Bearer "
        kept = "" if refused else self._secret
        match scheme := self._scheme:
            case ApiKey():
                name, prefix, secret = scheme.name, "", kept or await resolve(scheme.key, self._context)
            case Http():
                prefix, secret = f"{scheme.scheme} ", kept or await self._http_value(scheme)
            case Google():
                host = request.url.host
                source = self._google.setdefault(host, google_tokens(scheme, host, self._context.env))
                secret = await source.token(refused) or ""
                request.headers.update(source.headers)
            case OAuth():
                secret = await self._oauth_token(scheme, refused) or ""
        self._context.redactor.learn(secret)
        if not (secret and secret.isascii() and secret.isprintable()):
            raise ServerError("its credential is empty, or holds a line break or a character outside ASCII")
        self._secret, request.headers[name] = secret, prefix + secret.strip()

    async def _http_value(self, scheme: Http) -> str:
        if scheme.value or scheme.scheme.lower() != "basic":
            return await resolve(scheme.value or scheme.token, self._context)
        user, password = await resolve(scheme.username, self._context), await resolve(scheme.password, self._context)
        self._context.redactor.learn(password)
        return base64.b64encode(f"{user}:{password}".encode()).decode()

    async def _oauth_token(self, scheme: OAuth, refused: str | None) -> str | None:
        # It brings in the MCP library, which takes a second.
        await anyio.to_thread.run_sync(importlib.import_module, f"{__package__}.oauth", abandon_on_cancel=True)
        from acp_server.features.subagents.remote.oauth import oauth_token

        return await oauth_token(scheme, self._address, self.card, refused, self._caller, self._context)
