"""The loopback address to which the browser comes back from a sign-in."""

import contextlib
import secrets
from collections.abc import AsyncIterator
from urllib.parse import parse_qsl, urlsplit

import anyio
from anyio.abc import SocketAttribute, SocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from acp_server.features.mcp.endpoints import is_loopback
from acp_server.features.mcp.servers import ServerError

_MAX_REQUEST_BYTES = 65_536
_BROKEN = (anyio.IncompleteRead, anyio.DelimiterNotFound, anyio.BrokenResourceError, OSError, ValueError)


class Redirect:
    def __init__(self, uri: str) -> None:
        self.uri = uri
        self.state = secrets.token_urlsafe(24)
        self.arrived = anyio.Event()
        self.answer: dict[str, str] = {}

    async def serve(self, stream: SocketStream) -> None:
        """A request without our `state` is turned away, and the wait goes on."""
        with contextlib.suppress(*_BROKEN):
            async with stream:
                head = await BufferedByteReceiveStream(stream).receive_until(b"\r\n\r\n", _MAX_REQUEST_BYTES)
                _, target, _ = head.decode("latin-1").split(" ", 2)
                answer = dict(parse_qsl(urlsplit(target).query))
                if not secrets.compare_digest(answer.get("state", "").encode(), self.state.encode()):
                    await stream.send(_page("400 Bad Request", "This is not the sign-in that is being waited for."))
                    return
                try:
                    await stream.send(_page("200 OK", "You can close this tab. Your editor shows how it went."))
                finally:
                    self.answer = answer
                    self.arrived.set()


@contextlib.asynccontextmanager
async def listening(configured: str | None) -> AsyncIterator[Redirect]:
    if configured and not (is_loopback(configured) and urlsplit(configured).port):
        raise ServerError("`oauth.redirectUri` must be on localhost, with a port")
    wanted = urlsplit(configured or "")
    host = "::1" if wanted.hostname == "::1" else "127.0.0.1"
    try:
        listener = await anyio.create_tcp_listener(local_host=host, local_port=wanted.port or 0)
    except OSError as error:
        raise ServerError(f"the port of `oauth.redirectUri` cannot be used ({error.strerror})") from None
    redirect = Redirect(configured or f"http://localhost:{listener.extra(SocketAttribute.local_port)}/oauth/callback")
    try:
        async with listener, anyio.create_task_group() as tasks:
            tasks.start_soon(listener.serve, redirect.serve)
            yield redirect
            tasks.cancel_scope.cancel()
    except ExceptionGroup as group:
        raise group.exceptions[0] from None


def _page(status: str, text: str) -> bytes:
    return f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()
