"""The one maker of HTTP clients. Each request takes the proxy that `Network` gives for it, or fails and says why.

Certificates take tens of milliseconds to load, so they wait for the first route that needs them.
"""

import contextlib
import ssl
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeVar

import httpx2
import socksio

from acp_server.base.certificates import Certificates, certificates_for, no_certificates
from acp_server.base.network import BadProxyError, Network, Proxy
from acp_server.base.threads import in_thread
from ide_companion.bounded_http import bounded

_Error = TypeVar("_Error", bound=BaseException)
#: OpenSSL's codes for what no root would mend.
_FAULTS_OF_THE_CERTIFICATE = {9, 10, 23, 62, 64}  # not yet valid, expired, revoked, another name, another address
_TRUST_HELP = (
    "If your company inspects traffic or signs its own certificates, set NODE_EXTRA_CA_CERTS to a PEM file of its root "
    "certificate, in ~/.gemini/.env or the environment."
)


class NetworkSetupError(httpx2.ConnectError):
    """A proxy or a certificate that the user must mend: another try is of no use. The message says how."""


def setup_error_behind(error: BaseException) -> NetworkSetupError | None:
    """Libraries wrap it in errors of their own."""
    return _behind(error, NetworkSetupError)


def async_client(
    network: Network, *, ready_for: str = "", max_body_bytes: int | None = None, **options: Any
) -> httpx2.AsyncClient:
    """`options` are httpx2's. Reading a body past `max_body_bytes`, decompressed, raises `httpx2.StreamError`."""
    client = httpx2.AsyncClient(transport=async_transport(network, ready_for), trust_env=False, **options)
    return client if max_body_bytes is None else bounded(client, max_body_bytes)


def async_transport(network: Network, ready_for: str = "") -> httpx2.AsyncBaseTransport:
    """Sends a request as it is: it adds no header or cookie, and follows no redirect.

    With `ready_for`, an address, this blocks while it does the work that the first request there would wait for.
    """
    router = _AsyncRouter(network)
    if ready_for:
        with contextlib.suppress(NetworkSetupError, httpx2.InvalidURL):  # the request will say so
            router.open(_Way.to(httpx2.URL(ready_for), network))
    return router


def blocking_client(network: Network, certificates: Certificates | None = None, **options: Any) -> httpx2.Client:
    return httpx2.Client(transport=_BlockingRouter(network, certificates), trust_env=False, **options)


class FixedRoute(httpx2.AsyncBaseTransport):
    """A bare transport, through one proxy or none: no cookies, no credentials and no redirects."""

    def __init__(self, proxy: Proxy | None, certificates: Certificates) -> None:
        self._proxy, self._certificates = proxy, certificates
        self._transport = httpx2.AsyncHTTPTransport(**_transport_options(proxy, certificates))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        with _explaining(self._proxy, self._certificates):
            response = await self._transport.handle_async_request(request)
        if self._proxy and response.status_code == httpx2.codes.PROXY_AUTHENTICATION_REQUIRED:
            await response.aclose()
            raise _refused_login(self._proxy)
        return response

    async def aclose(self) -> None:
        await self._transport.aclose()


class _Way(NamedTuple):
    """How a request travels. Requests that travel alike share their connections."""

    proxy: Proxy | None
    uses_tls: bool

    @classmethod
    def to(cls, url: httpx2.URL, network: Network) -> "_Way":
        try:
            proxy = network.proxy_for(url.scheme, url.raw_host.decode("ascii"), url.port)
        except BadProxyError as error:
            raise NetworkSetupError(str(error)) from None
        return cls(proxy, "https" in (url.scheme, proxy and proxy.scheme))

    def certificates(self, network: Network) -> Certificates:
        return certificates_for(network) if self.uses_tls else no_certificates()


class _AsyncRouter(httpx2.AsyncBaseTransport):
    def __init__(self, network: Network) -> None:
        self._network = network
        self._routes: dict[_Way, FixedRoute] = {}

    def open(self, way: _Way) -> FixedRoute:
        """Blocks."""
        return self._routes.setdefault(way, FixedRoute(way.proxy, way.certificates(self._network)))

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        way = _Way.to(request.url, self._network)
        route = self._routes.get(way) or await in_thread(self.open, way)
        return await route.handle_async_request(request)

    async def aclose(self) -> None:
        for route in list(self._routes.values()):
            await route.aclose()


class _BlockingRouter(httpx2.BaseTransport):
    def __init__(self, network: Network, certificates: Certificates | None) -> None:
        self._network, self._certificates = network, certificates
        self._routes: dict[_Way, tuple[httpx2.HTTPTransport, Certificates]] = {}

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        way = _Way.to(request.url, self._network)
        if way not in self._routes:
            trusted = self._certificates or way.certificates(self._network)
            self._routes.setdefault(way, (httpx2.HTTPTransport(**_transport_options(way.proxy, trusted)), trusted))
        transport, trusted = self._routes[way]
        with _explaining(way.proxy, trusted):
            response = transport.handle_request(request)
        if way.proxy and response.status_code == httpx2.codes.PROXY_AUTHENTICATION_REQUIRED:
            response.close()
            raise _refused_login(way.proxy)
        return response

    def close(self) -> None:
        for transport, _ in list(self._routes.values()):
            transport.close()


def _transport_options(proxy: Proxy | None, certificates: Certificates) -> dict[str, Any]:
    tls = certificates.context
    if proxy is None:
        return {"verify": tls}
    to_proxy = tls if proxy.scheme == "https" else None
    through = httpx2.Proxy(f"{proxy.scheme}://{proxy.address}", auth=proxy.login, ssl_context=to_proxy)
    return {"verify": tls, "proxy": through}


@contextlib.contextmanager
def _explaining(proxy: Proxy | None, certificates: Certificates) -> Iterator[None]:
    """Has a failure to connect name the proxy, and say what to set where the user can mend it."""
    try:
        yield
    except socksio.SOCKSError:  # httpcore lets it through
        raise httpx2.ProxyError(f"{proxy} did not answer as a SOCKS5 proxy does") from None
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
        if failure := _behind(error, ssl.SSLCertVerificationError):
            said = f"The certificate was not accepted ({getattr(failure, 'verify_message', failure)})."
            if getattr(failure, "verify_code", None) not in _FAULTS_OF_THE_CERTIFICATE:
                said = " ".join([said, *certificates.problems, _TRUST_HELP])
            raise NetworkSetupError(said) from None
        if proxy is None:
            raise
        if isinstance(error, httpx2.ProxyError) and (str(error).startswith("407") or "password" in str(error).lower()):
            raise _refused_login(proxy) from None
        raise type(error)(f"{str(error).removesuffix('.') or 'timed out'}, through {proxy}") from None


def _behind(error: BaseException | None, kind: type[_Error]) -> _Error | None:
    while error is not None:
        if isinstance(error, kind):
            return error
        error = error.__cause__ or error.__context__
    return None


def _refused_login(proxy: Proxy) -> NetworkSetupError:
    way_out = "Write its address as SCHEME://USER:PASSWORD@HOST:PORT."
    return NetworkSetupError(f"The login was {'refused by' if proxy.login else 'missing for'} {proxy}. {way_out}")
