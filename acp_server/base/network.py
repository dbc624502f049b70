"""What the environment says of the network: which proxy carries a request, and which certificates are trusted.

It is imported at start-up, so it loads no HTTP library. No message quotes a proxy's address, which can hold a password.
"""

import ipaddress
import os
import sys
from collections.abc import Mapping
from dataclasses import field
from typing import Self
from urllib.parse import quote, unquote, urlsplit

from acp_server.base.values import value_type

CERTIFICATE_FILES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
CERTIFICATE_FOLDERS = "SSL_CERT_DIR"
_PROXIES = ("https_proxy", "http_proxy", "all_proxy")
NETWORK_VARIABLES = (
    *CERTIFICATE_FILES,
    CERTIFICATE_FOLDERS,
    *(spelling for name in (*_PROXIES, "no_proxy") for spelling in (name, name.upper())),
)
_DEFAULT_PORTS = {"http": 80, "https": 443, "socks": 1080, "socks5": 1080, "socks5h": 1080}
_METADATA_SERVER = "metadata.google.internal"  # a link-local address by another name


class BadProxyError(ValueError):
    """The message names the variable and the way out."""


@value_type
class Proxy:
    source: str  # the variable that names it
    scheme: str  # http, https or socks5h
    address: str  # host:port
    login: tuple[str, str] | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, source: str, value: str) -> Self:
        scheme, login, rest = split_proxy(value)
        if scheme not in _DEFAULT_PORTS:
            raise BadProxyError(
                f"{source} names a kind of proxy that cannot be used. Give an http, https or socks5 one."
            )
        try:
            url = urlsplit(f"//{rest}")
            host, port = (url.hostname or "").encode("idna").decode(), url.port or _DEFAULT_PORTS[scheme]
        except ValueError:
            host, port = "", 0
        if not host or not all(letter.isalnum() or letter in "-._:" for letter in host):
            raise BadProxyError(f"{source} is not a proxy's address. Write it as http://HOST:PORT, or unset it.")
        user, _, password = login.partition(":")
        return cls(
            source,
            "socks5h" if scheme.startswith("socks") else scheme,
            f"[{host}]:{port}" if ":" in host else f"{host}:{port}",
            (unquote(user), unquote(password)) if login else None,
        )

    @property
    def url(self) -> str:
        """With the password."""
        login = ":".join(quote(part, safe="") for part in self.login) + "@" if self.login else ""
        return f"{self.scheme}://{login}{self.address}"

    def __str__(self) -> str:
        return f"the proxy {self.address} from {self.source}"


@value_type
class Network:
    """Equal for environments that say the same of the network, so that a client can be kept until that changes."""

    variables: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @classmethod
    def of(cls, env: Mapping[str, str]) -> Self:
        return cls(tuple((name, value) for name in NETWORK_VARIABLES if (value := env.get(name, "").strip())))

    def proxy_for(self, scheme: str, host: str, port: int | None = None) -> Proxy | None:
        """None for a direct connection. Raises `BadProxyError`, since a mistyped proxy must not be passed over."""
        if is_this_machine(host) or _is_on_link(host):
            return None
        _, exempt = self._first("no_proxy")
        port = port or _DEFAULT_PORTS.get(scheme)
        if any(_exempts(entry, host.lower().rstrip("."), port) for entry in exempt.lower().replace(",", " ").split()):
            return None
        source, value = self._first(f"{scheme}_proxy", "all_proxy")
        if not (exempt or self._proxy_variables()):
            source, value = "the system's settings", _system_proxy(scheme)
        return Proxy.parse(source, value) if value else None

    def certificate_places(self) -> list[tuple[str, str]]:
        """Each file or folder that is trusted beside the system's store, after the variable that names it."""
        values = dict(self.variables)
        places = [(name, values.get(name, "")) for name in CERTIFICATE_FILES]
        places += [(CERTIFICATE_FOLDERS, path) for path in values.get(CERTIFICATE_FOLDERS, "").split(os.pathsep)]
        return [(name, os.path.expanduser(path)) for name, path in places if path]

    def proxies(self) -> list[Proxy | BadProxyError]:
        found: list[Proxy | BadProxyError] = []
        for name, value in self._proxy_variables():
            try:
                found.append(Proxy.parse(name, value))
            except BadProxyError as error:
                found.append(error)
        return found

    def problems(self) -> list[str]:
        """Those that show without loading a certificate."""
        missing = [(name, path) for name, path in self.certificate_places() if not os.path.exists(path)]
        bad_proxies = [str(found) for found in self.proxies() if isinstance(found, BadProxyError)]
        return [*bad_proxies, *(unusable_certificates(*place, "does not exist") for place in missing)]

    def _proxy_variables(self) -> list[tuple[str, str]]:
        return [found for found in map(self._first, _PROXIES) if found[1]]

    def _first(self, *names: str) -> tuple[str, str]:
        """The first of these variables that is set, and its value. Lower case wins, as in curl."""
        values = dict(self.variables)
        spellings = (spelling for name in names for spelling in (name, name.upper()))
        return next(((name, values[name]) for name in spellings if name in values), ("", ""))


def split_proxy(value: str) -> tuple[str, str, str]:
    """The scheme, the login as written, and the rest. People leave a password's `@`, `#` and `/` unescaped."""
    scheme, found, rest = value.strip().partition("://")
    if not found:
        scheme, rest = "http", scheme
    login, _, rest = rest.rpartition("@")
    return scheme.lower(), login, rest


def unusable_certificates(variable: str, path: str, why: str) -> str:
    return f"{variable} names {path}, which {why}, so it is left out. Name a PEM file of certificates, or unset it."


def is_this_machine(host: str) -> bool:
    if address := _as_address(host):
        return address.is_loopback or address.is_unspecified
    return host.lower().rstrip(".").rpartition(".")[2] == "localhost"


def _is_on_link(host: str) -> bool:
    address = _as_address(host)
    return address.is_link_local if address else host == _METADATA_SERVER


def _as_address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address


def _exempts(entry: str, host: str, port: int | None) -> bool:
    """Whether an entry of NO_PROXY covers the host: `*`, a domain, an address or a block, with or without a port."""
    entry = entry.rpartition("://")[2].removesuffix("/")
    if entry.count(":") == 1 or "]:" in entry:
        entry, _, only_port = entry.rpartition(":")
        if only_port != str(port):
            return False
    if entry == "*":
        return True
    if address := _as_address(host):
        try:
            return address in ipaddress.ip_network(entry.replace("[", "").replace("]", ""), strict=False)
        except ValueError:
            return False
    return f".{host}".endswith(f".{entry.strip('*.')}")


def _system_proxy(scheme: str) -> str:
    if sys.platform not in ("darwin", "win32"):
        return ""
    import urllib.request

    return urllib.request.getproxies().get(scheme, "")


def is_loopback_host(host: str) -> bool:
    """By its name or number alone: nothing is looked up."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
