"""Our HTTP client behind the interface of `requests`, for the libraries that take no other: google-auth and OTLP."""

import io
from typing import Any

import httpx2
import requests
from requests.adapters import BaseAdapter

from acp_server.base.certificates import Certificates, certificates_for, load_certificates
from acp_server.base.http import blocking_client
from acp_server.base.network import Network


def requests_session(network: Network, credentials: Any = None) -> requests.Session:
    """With Google's `credentials`, it signs each request."""
    session = requests.Session()
    if credentials:
        from google.auth.transport.requests import AuthorizedSession, Request

        authorized: Any = AuthorizedSession  # it has no annotations
        session = authorized(credentials, auth_request=Request(requests_session(network)))
    session.trust_env = False
    for prefix in ("http://", "https://"):
        session.mount(prefix, _Adapter(network))
    return session


class _Adapter(BaseAdapter):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self._network = network
        self._clients: dict[object, httpx2.Client] = {}

    def send(
        self,
        request: requests.PreparedRequest,
        stream: bool = False,
        timeout: Any = None,
        verify: Any = True,
        cert: Any = None,
        proxies: Any = None,
    ) -> requests.Response:
        if (verify, cert) not in self._clients:
            self._clients[verify, cert] = blocking_client(self._network, self._certificates(verify, cert))
        given: Any = request
        try:
            answer = self._clients[verify, cert].request(
                given.method, given.url, headers=dict(given.headers), content=given.body, timeout=timeout
            )
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise requests.ConnectionError(str(error) or type(error).__name__) from error
        response = requests.Response()
        response.status_code, response.reason = answer.status_code, answer.reason_phrase
        response.headers.update(answer.headers)
        response.request, response.url, response.raw = request, given.url, io.BytesIO(answer.content)
        return response

    def close(self) -> None:
        while self._clients:
            self._clients.popitem()[1].close()

    def _certificates(self, verify: object, cert: str | tuple[str, str] | None) -> Certificates:
        """A library may name a root of its own, and a certificate to show, as OTLP's variables do."""
        own = [("The exporter's setting", verify)] if isinstance(verify, str) else []
        if not (own or cert):
            return certificates_for(self._network)
        certificates = load_certificates([*self._network.certificate_places(), *own])
        if cert:
            certificates.context.load_cert_chain(*([cert] if isinstance(cert, str) else cert))
        return certificates
