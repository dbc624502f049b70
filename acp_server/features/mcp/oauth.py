"""Signing in to a server with an authorisation code and PKCE, and keeping the token fresh.

The library's own provider opens a browser whenever a request is refused, and takes no configured endpoints.
"""

import contextlib
import dataclasses
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from urllib.parse import quote

import anyio
import filelock
import httpx2
from mcp.client.auth import PKCEParameters
from mcp.client.auth.utils import issuers_match, union_scopes
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken
from pydantic import ValidationError

from acp_server import NAME
from acp_server.base.http import async_client
from acp_server.base.markdown import code
from acp_server.base.network import Network
from acp_server.config.sections.mcp import McpServer, OAuth
from acp_server.features.mcp.authority import Authority, find_authority
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.redirect import listening
from acp_server.features.mcp.servers import ServerError
from acp_server.features.mcp.tokens import Grant, forget_grant, grant_path, load_grant, store_grant

MAX_ANSWER_BYTES = 1024 * 1024
SIGN_IN_SECONDS = 300
_REQUEST_SECONDS = 30
_EARLY_SECONDS = 30  # before its end, a token counts as expired


class _RefusedError(ServerError):
    """The authorisation server will never accept this code or refresh token."""


class StoredTokens:
    def __init__(self, address: str, network: Network) -> None:
        self.headers: dict[str, str] = {}
        self._address, self._network = address, network

    async def token(self, refused: str | None = None) -> str | None:
        grant = await self._load()
        if grant and is_stale(grant, refused):
            # A refresh token may work only once, and other sessions and processes share it.
            async with filelock.AsyncFileLock(grant_path(self._address).with_suffix(".lock")):
                grant = await self._load()
                if grant and is_stale(grant, refused):
                    grant = await self._refresh(grant)
        return grant.access_token if grant else None

    async def _load(self) -> Grant | None:
        return await anyio.to_thread.run_sync(load_grant, self._address, abandon_on_cancel=True)

    async def _refresh(self, grant: Grant) -> Grant | None:
        if grant.refresh_token:
            with contextlib.suppress(_RefusedError):
                async with sign_in_client(self._network) as http:
                    grant = await redeem(http, grant, grant_type="refresh_token", refresh_token=grant.refresh_token)
                    await _store(self._address, grant)
                return grant
        await anyio.to_thread.run_sync(forget_grant, self._address)
        return None


async def sign_in(
    config: McpServer,
    network: Network,
    visit: Callable[[str], Awaitable[None]],
    *,
    names_resource: bool = True,
    more_scopes: str = "",
) -> None:
    """`visit` takes the user to a page. Only MCP requires RFC 8707's `resource`. Raises `ServerError`."""
    async with sign_in_client(network) as http, listening(config.oauth.redirect_uri) as redirect:
        authority = await find_authority(http, config)
        authority = authority if names_resource else dataclasses.replace(authority, resource="")
        if more_scopes:  # on top of those granted, or one tool's gain would be another's loss
            before = await anyio.to_thread.run_sync(load_grant, config.address)
            scope = union_scopes(union_scopes(authority.scope, before.scope if before else None), more_scopes)
            authority = dataclasses.replace(authority, scope=scope)
        grant = await _client(http, authority, config.oauth, redirect.uri)
        proof = PKCEParameters.generate()
        query = {
            "response_type": "code",
            "client_id": grant.client_id,
            "redirect_uri": redirect.uri,
            "state": redirect.state,
            "code_challenge": proof.code_challenge,
            "code_challenge_method": "S256",
            "resource": authority.resource,
            "scope": authority.scope,
            "audience": " ".join(config.oauth.audiences),
        }
        given = {key: value for key, value in query.items() if value}
        await visit(str(httpx2.URL(authority.authorization_url).copy_merge_params(given)))
        with anyio.move_on_after(SIGN_IN_SECONDS):
            await redirect.arrived.wait()
        given_code = _code_in(redirect.answer, authority)
        form = {"code": given_code, "redirect_uri": redirect.uri, "code_verifier": proof.code_verifier}
        await _store(config.address, await redeem(http, grant, grant_type="authorization_code", **form))


async def sign_in_with_browser(name: str, config: McpServer, context: McpContext, tell: Callable[[str], None]) -> None:
    """Sign in to an MCP server, with any scopes that it has asked for. Raises `ServerError` or `ConfigError`."""

    async def visit(url: str) -> None:
        tell(f"Sign in to {code(name)} in your browser. If it has not opened, go to {url}")
        await anyio.to_thread.run_sync(open_browser, url, context.child_environment())

    await sign_in(config, Network.of(context.env), visit, more_scopes=context.wanted_scopes.get(config.address, ""))


def open_browser(url: str, env: Mapping[str, str]) -> None:
    """Open it from a child, since a text browser would take our stdin and stdout. Blocks briefly."""
    argv, nowhere = [sys.executable, "-I", "-m", "webbrowser", "-t", url], subprocess.DEVNULL
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        subprocess.Popen(argv, env=env, stdin=nowhere, stdout=nowhere, stderr=nowhere, start_new_session=True).wait(1)


@contextlib.asynccontextmanager
async def sign_in_client(network: Network) -> AsyncIterator[httpx2.AsyncClient]:
    headers = {"Accept": "application/json"}
    http = async_client(network, max_body_bytes=MAX_ANSWER_BYTES, timeout=_REQUEST_SECONDS, headers=headers)
    try:
        async with http:
            yield http
    except ValidationError:
        raise ServerError("the authorisation server's answer is not valid OAuth") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, httpx2.StreamError, ValueError) as error:
        raise ServerError(f"a request for the sign-in failed ({str(error) or type(error).__name__})") from None


async def _store(address: str, grant: Grant) -> None:
    with anyio.CancelScope(shield=True):  # the refresh token that it replaces is spent
        await anyio.to_thread.run_sync(store_grant, address, grant)


def is_stale(grant: Grant, refused: str | None) -> bool:
    margin = _EARLY_SECONDS if grant.refresh_token else 0
    return grant.access_token == refused or (grant.expires_at is not None and time.time() > grant.expires_at - margin)


def _code_in(answer: Mapping[str, str], authority: Authority) -> str:
    if not answer:
        raise ServerError(f"the browser did not come back in {SIGN_IN_SECONDS // 60} minutes")
    named = answer.get("iss")
    if authority.names_itself if named is None else authority.issuer and not issuers_match(named, authority.issuer):
        raise ServerError("the browser's answer does not name the expected issuer")
    if "code" not in answer:
        raise ServerError(f"it was refused ({(answer.get('error_description') or answer.get('error', ''))[:200]})")
    return answer["code"]


async def _client(http: httpx2.AsyncClient, authority: Authority, given: OAuth, redirect_uri: str) -> Grant:
    """A grant that has no tokens yet."""
    client_id, secret, in_header = given.client_id, given.client_secret, authority.secret_in_header
    if not client_id:
        if not authority.registration_url:
            raise ServerError("it registers no clients by itself; set `oauth.clientId`")
        about = {
            "client_name": NAME,
            "application_type": "native",
            "redirect_uris": [redirect_uri],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": "none",
        }
        scope = {"scope": authority.scope} if authority.scope else {}
        response = await http.post(authority.registration_url, json=about | scope)
        if not response.is_success:
            raise ServerError(f"it refused to register us (HTTP {response.status_code}); set `oauth.clientId`")
        client = OAuthClientInformationFull.model_validate_json(response.content)
        client_id, secret = client.client_id, client.client_secret
        in_header = client.token_endpoint_auth_method == "client_secret_basic"
    return Grant(
        token_url=authority.token_url,
        resource=authority.resource,
        client_id=client_id,
        client_secret=secret,
        secret_in_header=in_header,
        scope=authority.scope,
    )


async def ask_for_token(http: httpx2.AsyncClient, grant: Grant, **form: str) -> bytes:
    """The token endpoint's answer to this form, sent as the grant's client."""
    form |= {"resource": grant.resource} if grant.resource else {}
    auth = httpx2.Auth()
    if grant.client_secret and grant.secret_in_header:
        auth = httpx2.BasicAuth(quote(grant.client_id, safe=""), quote(grant.client_secret, safe=""))
    else:
        form |= {"client_id": grant.client_id} | ({"client_secret": grant.client_secret} if grant.client_secret else {})
    response = await http.post(grant.token_url, data=form, auth=auth)
    if not response.is_success:
        kind = _RefusedError if response.status_code in (400, 401) else ServerError
        raise kind(f"the authorisation server gave no token (HTTP {response.status_code})")
    return response.content


async def redeem(http: httpx2.AsyncClient, grant: Grant, **form: str) -> Grant:
    given = OAuthToken.model_validate_json(await ask_for_token(http, grant, **form))
    tokens = {
        "access_token": given.access_token,
        "refresh_token": given.refresh_token or grant.refresh_token,
        "expires_at": time.time() + given.expires_in if given.expires_in else None,
    }
    return grant.model_copy(update=tokens)
