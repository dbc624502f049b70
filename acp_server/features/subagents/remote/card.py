"""Getting a remote agent's card, and judging where it sends us."""

import json
from urllib.parse import urlsplit

import httpx2
from a2a.client.card_resolver import parse_agent_card
from a2a.types import AgentCard
from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from google.protobuf.json_format import ParseError

from acp_server.features.mcp.endpoints import check_endpoint, is_loopback
from acp_server.features.mcp.servers import ServerError
from acp_server.features.subagents.definition import Remote
from acp_server.features.subagents.remote.signing import REFUSALS

BINDINGS = ["JSONRPC", "HTTP+JSON"]
CARD_SECONDS = 15


class PrivateCardError(ServerError):
    """The card is there, but not for these credentials."""


async def fetch_card(remote: Remote, http: httpx2.AsyncClient, auth: httpx2.Auth | None) -> AgentCard:
    """Credentials are sent only if it is refused without. Raises `ServerError`."""
    if remote.card_url is None:
        return _parsed(remote.card_json or "")
    try:
        if not _is_http(remote.card_url):
            raise ServerError("its `agent_card_url` has no host, or port 0")
        url = httpx2.URL(remote.card_url)
        url = url.copy_with(path=AGENT_CARD_WELL_KNOWN_PATH) if url.path == "/" else url
        response = await http.get(url, timeout=CARD_SECONDS)
        if response.status_code in REFUSALS and auth:
            response = await http.get(url, auth=auth, timeout=CARD_SECONDS)
    except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
        raise ServerError(f"its card cannot be reached ({str(error) or type(error).__name__})") from None
    if response.status_code in REFUSALS:
        raise PrivateCardError(f"its card was refused (HTTP {response.status_code}); check its `auth`")
    if response.has_redirect_location:
        raise ServerError(f"its card has moved; set `agent_card_url` to {response.headers['location'][:200]}")
    if not response.is_success:
        raise ServerError(f"its card gave HTTP {response.status_code}; check `agent_card_url`")
    return _parsed(response.content)


def _parsed(text: str | bytes) -> AgentCard:
    """The card, with only the interfaces at the first usable address."""
    try:
        card = parse_agent_card(json.loads(text))
        usable = [each for each in card.supported_interfaces if each.protocol_binding in BINDINGS]
        usable = [each for each in usable if _is_http(each.url)]
    except (ValueError, ParseError, RecursionError) as error:
        raise ServerError(f"its card is not a valid agent card ({str(error)[:200]})") from None
    if not usable:
        raise ServerError(f"its card names no http address that speaks {' or '.join(BINDINGS)}")
    del card.supported_interfaces[:]
    card.supported_interfaces.extend(each for each in usable if each.url == usable[0].url)
    return card


def _is_http(url: str) -> bool:
    """Raises `ValueError` for a port out of range, which the HTTP library leaves to the socket."""
    parts = urlsplit(url)
    return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0


def service_url(card: AgentCard) -> str:
    return str(card.supported_interfaces[0].url)


async def check_service(card: AgentCard, card_url: str | None) -> None:
    """A card from the network must not aim the prompt and the credentials at the user's own machines."""
    url = service_url(card)
    host = urlsplit(url).hostname
    if not card_url or host == urlsplit(card_url).hostname or (is_loopback(url) and is_loopback(card_url)):
        return
    try:
        await check_endpoint(url, card_url, allow_private=False)
    except ServerError:
        way_out = "to trust it, copy the card into `agent_card_json`"
        raise ServerError(f"its card leads to another host, {host}, that is not public https; {way_out}") from None


def wanted_auth(card: AgentCard) -> str:
    """The `auth.type`s that would meet the card's requirements. Empty if it can be called with none."""
    if not all(each.schemes for each in card.security_requirements):
        return ""
    types = {"api_key_security_scheme": "apiKey", "http_auth_security_scheme": "http"}
    schemes = [card.security_schemes.get(name) for each in card.security_requirements for name in each.schemes]
    return " or ".join(sorted({types.get(each.WhichOneof("scheme") or "", "oauth") for each in schemes if each}))
