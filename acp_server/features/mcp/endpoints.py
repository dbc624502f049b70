"""Where a sign-in may send requests. A remote server must not aim them at the user's own network."""

import contextlib
import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

import anyio

from acp_server.base.network import is_loopback_host
from acp_server.features.mcp.servers import ServerError


def is_loopback(url: str) -> bool:
    return is_loopback_host(urlsplit(url).hostname or "")


def require_tls(url: str) -> None:
    parts = urlsplit(url)
    if not (parts.scheme == "https" or (parts.scheme == "http" and is_loopback(url))):
        raise ServerError(f"credentials go only over https, which {parts.hostname or 'this address'} does not use")


def refusal(addresses: Iterable[str], *, server_is_local: bool, allow_private: bool) -> str:
    """Why a host with these addresses is out of bounds, if it is. Pure."""
    for text in addresses:
        address = ipaddress.ip_address(text)
        address = getattr(address, "ipv4_mapped", None) or address
        if address.is_link_local or address.is_unspecified or (address.is_loopback and not server_is_local):
            return "is on this machine or its link"
        if not (address.is_global or address.is_loopback or allow_private):
            return "is on a private network; set `oauth.allowPrivateNetwork` if you expect that"
    return ""


async def check_endpoint(url: str, server: str, *, allow_private: bool) -> None:
    require_tls(url)
    host = urlsplit(url).hostname or ""
    if host == urlsplit(server).hostname:
        return
    addresses = []
    with contextlib.suppress(OSError):  # behind a proxy, only the proxy can resolve it
        addresses = [str(found[4][0]) for found in await anyio.getaddrinfo(host, None)]
    if reason := refusal(addresses, server_is_local=is_loopback(server), allow_private=allow_private):
        raise ServerError(f"its sign-in leads to {host}, which {reason}")
