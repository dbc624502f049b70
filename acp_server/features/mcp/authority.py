"""Finding the authorisation server for an MCP server, from its metadata and the `oauth` setting."""

from collections.abc import Iterable
from typing import TypeVar
from urllib.parse import urljoin

import httpx2
from mcp.client.auth import utils
from mcp.shared.auth import OAuthMetadata, ProtectedResourceMetadata
from mcp.shared.auth_utils import check_resource_allowed, resource_url_from_server_url
from pydantic import BaseModel, ValidationError

from acp_server.base.values import value_type
from acp_server.config.sections.mcp import McpServer
from acp_server.features.mcp.endpoints import check_endpoint, require_tls
from acp_server.features.mcp.servers import ServerError

M = TypeVar("M", bound=BaseModel)


@value_type
class Authority:
    authorization_url: str
    token_url: str
    registration_url: str | None
    resource: str
    scope: str | None
    issuer: str | None
    names_itself: bool  # in the redirect, by RFC 9207
    secret_in_header: bool = False


async def find_authority(http: httpx2.AsyncClient, config: McpServer) -> Authority:
    given = config.oauth
    for url in filter(None, (config.address, given.authorization_url, given.token_url, given.registration_url)):
        require_tls(url)
    resource, scope = resource_url_from_server_url(config.address).partition("?")[0], " ".join(given.scopes) or None
    names_itself = given.authorization_response_iss_parameter_supported
    if given.token_url and (given.authorization_url or given.is_unattended):
        names_itself = bool(given.issuer) if names_itself is None else names_itself
        return Authority(
            given.authorization_url or "",
            given.token_url,
            given.registration_url,
            resource,
            scope,
            given.issuer,
            names_itself,
        )

    challenge = await _challenge(http, config.address)
    named = utils.extract_resource_metadata_from_www_auth(challenge)
    urls = utils.build_protected_resource_metadata_discovery_urls(named, config.address)
    protected = await _first_found(http, config, urls, ProtectedResourceMetadata)
    if protected and not check_resource_allowed(resource, str(protected.resource)):
        raise ServerError("it asks for a token that is meant for another server")
    issuer = given.issuer or (str(protected.authorization_servers[0]) if protected else None)
    urls = utils.build_oauth_authorization_server_metadata_discovery_urls(issuer, config.address)
    found = await _first_found(http, config, urls, OAuthMetadata)
    if not (found or issuer) and challenge.status_code == httpx2.codes.UNAUTHORIZED:
        found = _default_endpoints(config.address)
    if not found:
        raise ServerError("it does not say where to sign in; set `oauth.authorizationUrl` and `oauth.tokenUrl`")
    if issuer and not utils.issuers_match(issuer, str(found.issuer)):
        raise ServerError("its authorisation server claims to be another issuer")
    for endpoint in filter(None, (found.authorization_endpoint, found.token_endpoint, found.registration_endpoint)):
        await check_endpoint(str(endpoint), config.address, allow_private=given.allow_private_network)
    asked = utils.extract_scope_from_www_auth(challenge)
    grant_types = [] if given.is_unattended else ["refresh_token"]
    return Authority(
        given.authorization_url or str(found.authorization_endpoint),
        given.token_url or str(found.token_endpoint),
        given.registration_url or (str(found.registration_endpoint) if found.registration_endpoint else None),
        str(protected.resource) if protected else resource,
        scope or utils.get_client_metadata_scopes(asked, protected, found, grant_types),
        str(found.issuer),
        bool(found.authorization_response_iss_parameter_supported or names_itself),
        "client_secret_post" not in (found.token_endpoint_auth_methods_supported or ()),
    )


def _default_endpoints(address: str) -> OAuthMetadata:
    """Where the protocol of 2025-03-26 has them, for a server that publishes no metadata."""
    paths = {
        "issuer": "/",
        "authorization_endpoint": "/authorize",
        "token_endpoint": "/token",
        "registration_endpoint": "/register",
    }
    return OAuthMetadata.model_validate({key: urljoin(address, path) for key, path in paths.items()})


async def _challenge(http: httpx2.AsyncClient, address: str) -> httpx2.Response:
    """The headers of a refusal. Each transport has its own method, and a body could be a stream without end."""
    for method in ("POST", "GET"):
        async with http.stream(method, address, headers={"Accept": "application/json, text/event-stream"}) as response:
            if response.status_code == httpx2.codes.UNAUTHORIZED:
                break
    return response


async def _first_found(http: httpx2.AsyncClient, config: McpServer, urls: Iterable[str], model: type[M]) -> M | None:
    for url in urls:
        await check_endpoint(url, config.address, allow_private=config.oauth.allow_private_network)
        response = await http.get(url)
        try:
            if response.is_success:
                return model.model_validate_json(response.content)
        except ValidationError:
            continue
    return None
