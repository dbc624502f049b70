"""Who may reach the server: no web page, by any trick of DNS, and past the card only a holder of the token."""

import secrets
from collections.abc import Mapping
from dataclasses import field
from http import HTTPStatus
from urllib.parse import urlsplit

from a2a.utils.constants import AGENT_CARD_WELL_KNOWN_PATH
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from acp_server.base.values import value_type

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@value_type
class Access:
    url: str  # as clients know the server
    token: str | None = field(repr=False)

    def refusal(self, path: str, headers: Mapping[str, str]) -> tuple[HTTPStatus, str] | None:
        if _host_in(headers.get("host", "")) not in (*_LOOPBACK, urlsplit(self.url).hostname):
            return HTTPStatus.MISDIRECTED_REQUEST, "This server does not go by that name. `--url` gives it one."
        if "origin" in headers:
            return HTTPStatus.FORBIDDEN, "Requests from web pages are refused."
        if self.token is None or path == AGENT_CARD_WELL_KNOWN_PATH:
            return None
        scheme, _, given = headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and secrets.compare_digest(given.strip().encode(), self.token.encode()):
            return None
        return HTTPStatus.UNAUTHORIZED, "Send the server's token, as `Authorization: Bearer TOKEN`."


def guarded(app: ASGIApp, access: Access, max_bytes: int) -> ASGIApp:
    """`app` must hold a body of undeclared length to `max_bytes` itself."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        if refusal := access.refusal(scope["path"], headers) or _too_large(headers, max_bytes):
            status, reason = refusal
            challenge = {"WWW-Authenticate": "Bearer"} if status is HTTPStatus.UNAUTHORIZED else {}
            await PlainTextResponse(reason, status, challenge)(scope, receive, send)
        else:
            await app(scope, receive, send)

    return guard


def _too_large(headers: Headers, max_bytes: int) -> tuple[HTTPStatus, str] | None:
    if int(headers.get("content-length", 0)) <= max_bytes:  # the HTTP parser has checked that it is a number
        return None
    return HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The request is larger than the limit of {max_bytes // 10**6} MB."


def _host_in(header: str) -> str:
    try:
        return urlsplit(f"//{header}").hostname or ""
    except ValueError:
        return ""
