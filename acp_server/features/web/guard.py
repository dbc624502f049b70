"""Deciding whether a URL may be fetched, and from which addresses. A name is looked up here and nowhere else."""

from collections.abc import Collection, Mapping, Sequence
from ipaddress import ip_address

import anyio
import httpx2

from acp_server.agent.tool import ToolError
from acp_server.base.network import BadProxyError, Network, Proxy
from acp_server.base.values import value_type
from acp_server.features.web.addresses import (
    Address,
    as_address,
    authority,
    host_of,
    is_allowed,
    is_internal_name,
    is_public,
    loopback_addresses,
)
from acp_server.features.web.context import Web

LOOKUP_SECONDS = 10


@value_type
class CheckedUrl:
    url: httpx2.URL
    hosts: Sequence[str]  # all that we may connect to: checked addresses, or an allowed name for the proxy
    proxy: Proxy | None
    is_public: bool  # so Google may be told of it
    is_local: bool = False  # a server on this machine that the user said yes to


async def check_url(url: httpx2.URL, web: Web, local: Collection[str] = ()) -> CheckedUrl:
    """`local` has the servers on this machine that the user said yes to. Raises `ToolError`."""
    if authority(url) in local and (loopback := loopback_addresses(host_of(url))):
        return CheckedUrl(url, loopback, None, is_public=False, is_local=True)
    host, allowed = host_of(url), is_allowed(url, web.allowed_hosts())
    if refused := plain_refusal(url, web):
        raise refused
    literal = as_address(host)
    addresses = [literal] if literal else await _addresses_of(host, web)
    private = [address for address in addresses if not is_public(address)]
    if private and not allowed:
        raise refusal(url, f"is at {private[0]}, which is not a public address")
    proxy = None if private else _proxy_for(url, web.env)
    if not addresses and not proxy:
        raise ToolError(f"No address was found for {host}. Check the spelling and the network.")
    return CheckedUrl(url, [host] if allowed and proxy else list(map(str, addresses)), proxy, is_public=not allowed)


def plain_refusal(url: httpx2.URL, web: Web) -> ToolError | None:
    """One that takes no look-up, and so can be given before the user is asked."""
    host = host_of(url)
    if is_allowed(url, web.allowed_hosts()):
        return None
    if literal := as_address(host):
        return None if is_public(literal) else refusal(url, f"is at {literal}, which is not a public address")
    return refusal(url, "is a name on a private network") if is_internal_name(host) else None


def refusal(url: httpx2.URL, why: str) -> ToolError:
    entry = url.netloc.decode("ascii")
    way_out = f'Only the user can allow it, by adding "{entry}" to acpServer.webFetch.allowedHosts in their settings.'
    return ToolError(f"Refused: {host_of(url)} {why}. {way_out}")


async def _addresses_of(host: str, web: Web) -> list[Address]:
    try:
        with anyio.fail_after(LOOKUP_SECONDS):
            return [ip_address(address) for address in await web.resolve(host)]
    except (OSError, UnicodeError):
        return []


def _proxy_for(url: httpx2.URL, env: Mapping[str, str]) -> Proxy | None:
    try:
        return Network.of(env).proxy_for(url.scheme, host_of(url), url.port)
    except BadProxyError as error:
        raise ToolError(str(error)) from None
