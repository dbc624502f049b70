"""Putting credentials on each request to a remote agent, and getting fresh ones when they are refused."""

import base64
import importlib
import os
from collections.abc import AsyncGenerator, Mapping
from typing import TYPE_CHECKING, Any

import httpx2
from a2a.types import AgentCard

from acp_server.agent.agent import Agent
from acp_server.base.network import Network
from acp_server.base.threads import in_thread
from acp_server.config.sections.mcp import McpServer
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.endpoints import require_tls
from acp_server.features.mcp.google import GoogleTokens
from acp_server.features.mcp.servers import ServerError
from acp_server.features.subagents.remote.schemes import ApiKey, Google, Http, OAuth, Scheme
from acp_server.features.subagents.remote.values import resolve

if TYPE_CHECKING:
    from acp_server.features.mcp.bearer import TokenSource

RETRIES = 2
REFUSALS = (httpx2.codes.UNAUTHORIZED, httpx2.codes.FORBIDDEN)
_CLOUD_SCOPE = "https://www.googleapis.com/auth/cloud-platform"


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
        await in_thread(importlib.import_module, f"{__package__}.oauth")
        from acp_server.features.subagents.remote.oauth import oauth_token

        return await oauth_token(scheme, self._address, self.card, refused, self._caller, self._context)


def google_tokens(scheme: Google, host: str, env: Mapping[str, str]) -> "GoogleTokens | IdentityTokens":
    """Google's tokens, which go to its own hosts and no other. Raises `ServerError`."""
    if host.endswith(".run.app"):
        return IdentityTokens(f"https://{host}", env)
    if not host.endswith(".googleapis.com"):
        raise ServerError(f"`google-credentials` go only to *.googleapis.com and *.run.app, and not to {host}")
    config = {
        "url": f"https://{host}",
        "auth_provider_type": "google_credentials",
        "oauth": {"scopes": list(scheme.scopes) or [_CLOUD_SCOPE]},
    }
    return GoogleTokens(McpServer.model_validate(config), env)


class IdentityTokens:
    """For Cloud Run. One is kept until it is refused."""

    def __init__(self, audience: str, env: Mapping[str, str]) -> None:
        self.headers: dict[str, str] = {}
        self._audience, self._env = audience, env
        self._token: str | None = None

    async def token(self, refused: str | None = None) -> str | None:
        if self._token in (None, refused):
            self._token = await in_thread(self._fetch)
        return self._token

    def _fetch(self) -> str | None:
        from google.auth.exceptions import GoogleAuthError
        from google.oauth2 import credentials, id_token, service_account

        from acp_server.base.google_auth import KEY_FILE, find_credentials, token_request

        accounts: Any = service_account.IDTokenCredentials  # these have no annotations
        fetch: Any = id_token.fetch_id_token
        named, network = os.path.expanduser(self._env.get(KEY_FILE, "")), Network.of(self._env)
        try:
            found, _ = find_credentials(named, network, None)
            is_user = isinstance(found, credentials.Credentials)  # whose token cannot have an audience of our choice
            if named and isinstance(found, service_account.Credentials):
                found = accounts.from_service_account_file(named, target_audience=self._audience)
            elif not is_user:
                return str(fetch(token_request(network), self._audience))
            found.refresh(token_request(network))
        except GoogleAuthError as error:
            way_out = "run `gcloud auth application-default login`"
            raise ServerError(f"your Google credentials gave no identity token ({error.args[0]}); {way_out}") from None
        token: str | None = found.id_token if is_user else found.token
        return token
