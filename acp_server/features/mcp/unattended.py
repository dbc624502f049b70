"""Tokens that need no browser: for a client's own credentials, or in exchange for an employer's ID token."""

import anyio
import httpx2
from mcp.client.auth.extensions.client_credentials import SignedJWTParameters
from pydantic import BaseModel

from acp_server.base.network import Network
from acp_server.config.sections.mcp import IdentityProvider, McpServer
from acp_server.features.mcp.authority import Authority, find_authority
from acp_server.features.mcp.endpoints import require_tls
from acp_server.features.mcp.oauth import ask_for_token, is_stale, redeem, sign_in_client
from acp_server.features.mcp.servers import ServerError
from acp_server.features.mcp.tokens import Grant

_URN = "urn:ietf:params:oauth"


class _Exchanged(BaseModel):
    access_token: str


class UnattendedTokens:
    """Kept in memory only, since another can be had at any time."""

    def __init__(self, config: McpServer, network: Network) -> None:
        oauth = config.oauth
        # Without one of these, the MCP server would choose who gets the credentials.
        if not (oauth.client_id and (oauth.issuer or oauth.token_url)):
            raise ServerError("its `oauth.grantType` needs `oauth.clientId`, and `oauth.issuer` or `oauth.tokenUrl`")
        if oauth.grant_type == "jwt_bearer" and not (oauth.identity_provider and oauth.issuer):
            raise ServerError("`jwt_bearer` needs `oauth.identityProvider` and `oauth.issuer`")
        if oauth.grant_type == "client_credentials" and not (oauth.client_secret or oauth.private_key):
            raise ServerError("`client_credentials` needs `oauth.clientSecret` or `oauth.privateKey`")
        self.headers: dict[str, str] = {}
        self._config, self._network = config, network
        self._grant: Grant | None = None
        self._lock = anyio.Lock()

    async def token(self, refused: str | None = None) -> str | None:
        async with self._lock:
            if not self._grant or is_stale(self._grant, refused):
                async with sign_in_client(self._network) as http:
                    self._grant = await self._fetch(http, await find_authority(http, self._config))
            return self._grant.access_token

    async def _fetch(self, http: httpx2.AsyncClient, authority: Authority) -> Grant:
        oauth = self._config.oauth
        client = Grant(
            token_url=authority.token_url,
            resource=authority.resource,
            client_id=oauth.client_id or "",
            client_secret=None if oauth.private_key else oauth.client_secret,
            secret_in_header=authority.secret_in_header,
        )
        form = {"grant_type": "client_credentials"} | ({"scope": authority.scope} if authority.scope else {})
        if oauth.grant_type == "jwt_bearer" and oauth.identity_provider:
            assertion = await _exchange(http, oauth.identity_provider, authority, oauth.issuer or "")
            form |= {"grant_type": f"{_URN}:grant-type:jwt-bearer", "assertion": assertion}
        if oauth.private_key:
            form["client_assertion_type"] = f"{_URN}:client-assertion-type:jwt-bearer"
            form["client_assertion"] = await self._signed(client.client_id, oauth.private_key, authority)
        return await redeem(http, client, **form)

    async def _signed(self, client_id: str, key: str, authority: Authority) -> str:
        oauth = self._config.oauth
        algorithm = oauth.signing_algorithm or "RS256"
        claims = SignedJWTParameters(issuer=client_id, subject=client_id, signing_key=key, signing_algorithm=algorithm)
        try:
            return await claims.create_assertion_provider()(oauth.issuer or authority.token_url)
        except Exception:  # the signer has no one kind of error, and its message could quote the key
            raise ServerError(f"`oauth.privateKey` is not a PEM key for {algorithm}, its `signingAlgorithm`") from None


async def _exchange(http: httpx2.AsyncClient, provider: IdentityProvider, authority: Authority, issuer: str) -> str:
    """The identity provider's word, for the server's issuer, that this user may come in (RFC 8693)."""
    require_tls(provider.token_url)
    client = Grant(
        token_url=provider.token_url,
        resource=authority.resource,
        client_id=provider.client_id,
        client_secret=provider.client_secret,
    )
    form = {
        "grant_type": f"{_URN}:grant-type:token-exchange",
        "requested_token_type": f"{_URN}:token-type:id-jag",
        "subject_token_type": f"{_URN}:token-type:id_token",
        "subject_token": provider.id_token,
        "audience": issuer,
    } | ({"scope": authority.scope} if authority.scope else {})
    return _Exchanged.model_validate_json(await ask_for_token(http, client, **form)).access_token
