"""Which addresses and names belong to the public internet, and which hosts the user has allowed. Pure."""

import contextlib
import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx2

Address = IPv4Address | IPv6Address

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# `is_global` lets some of these through, depending on the version of Python. The third is Azure's host agent.
_SPECIAL = [
    ip_network(block) for block in ("192.0.0.0/24", "192.88.99.0/24", "168.63.129.16/32", "2001::/23", "3fff::/20")
]
_ISATAP = (b"\x00\x00\x5e\xfe", b"\x02\x00\x5e\xfe")
_INTERNAL_ENDINGS = {"localhost", "local", "localdomain", "internal", "intranet", "lan", "home", "corp", "arpa"}


def as_address(host: str) -> Address | None:
    """None for a name. Knows the old forms too, such as `127.1`, `0x7f000001` and `2130706433`."""
    with contextlib.suppress(ValueError):
        return ip_address(host)
    with contextlib.suppress(OSError, ValueError):
        return IPv4Address(socket.inet_aton(host.removesuffix(".")))
    return None


def is_public(address: Address) -> bool:
    """An IPv6 address that carries an IPv4 one is judged by what it carries."""
    if isinstance(address, IPv6Address):
        last_four = IPv4Address(address.packed[-4:])
        if address.ipv4_mapped or address in _NAT64:
            return is_public(last_four)
        if address.sixtofour and not is_public(address.sixtofour):
            return False
        if address not in _GLOBAL_UNICAST or (address.packed[8:12] in _ISATAP and not is_public(last_four)):
            return False
    return address.is_global and not address.is_multicast and not any(address in block for block in _SPECIAL)


def is_internal_name(host: str) -> bool:
    """Whether the name alone shows it, so that it need not be looked up."""
    labels = host.lower().rstrip(".").split(".")
    return len(labels) == 1 or labels[-1] in _INTERNAL_ENDINGS


def loopback_addresses(host: str) -> list[str]:
    """Where a host that spells out this machine is reached. Such a name is never looked up."""
    if address := as_address(host):
        is_mapped = isinstance(address, IPv6Address) and address.ipv4_mapped
        return [str(address)] if address.is_loopback and not is_mapped else []
    return ["127.0.0.1", "::1"] if host.lower().removesuffix(".").rpartition(".")[2] == "localhost" else []


def authority(url: httpx2.URL) -> str:
    """The host and the port, as the user is asked about them."""
    host = str(_identity(url))
    return f"[{host}]:{port_of(url)}" if ":" in host else f"{host}:{port_of(url)}"


def is_allowed(url: httpx2.URL, allowed_hosts: Iterable[str]) -> bool:
    """An entry is a host, with or without a port. A URL stands for its host and port."""
    for entry in allowed_hosts:
        place = entry.rpartition("://")[2]
        if isinstance(as_address(place), IPv6Address):
            place = f"[{place}]"
        with contextlib.suppress(httpx2.InvalidURL, UnicodeError):
            allowed = httpx2.URL(f"any://{place}")  # a scheme with no default port, so that 80 is kept
            if _identity(allowed) == _identity(url) and allowed.port in (None, port_of(url)):
                return True
    return False


def host_of(url: httpx2.URL) -> str:
    """The host in ASCII, as it is sent."""
    return url.raw_host.decode("ascii")


def port_of(url: httpx2.URL) -> int:
    return url.port if url.port is not None else 443 if url.scheme == "https" else 80


def _identity(url: httpx2.URL) -> Address | str:
    return as_address(host_of(url)) or host_of(url).lower().removesuffix(".")
