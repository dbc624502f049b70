"""Fetching one URL from this machine, only ever from an address that the guard has checked, within limits."""

import contextlib

import anyio
import httpx2

from acp_server import VERSION
from acp_server.agent.tool import ToolError
from acp_server.base.certificates import Certificates, certificates_for
from acp_server.base.http import FixedRoute, NetworkSetupError
from acp_server.base.network import Network
from acp_server.base.values import value_type
from acp_server.features.web.addresses import authority, host_of
from acp_server.features.web.context import Web
from acp_server.features.web.guard import CheckedUrl, check_url, refusal
from acp_server.features.web.sources import one_line
from acp_server.features.web.urls import parse

MAX_BODY_BYTES = 5 * 1024 * 1024  # after decompression
MAX_REDIRECTS = 10
DOWNLOAD_SECONDS = 30  # for all the redirects and the body
_CONNECT_SECONDS = 8  # for one address, so that there is time for the next
_HEADERS = {
    "User-Agent": f"acp-server/{VERSION}",
    "Accept": "text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5",
    "Accept-Encoding": "gzip, deflate",
}
_BOUNDED_CODINGS = ("", "identity", "gzip", "deflate")  # httpx2 unpacks these a megabyte at a time


@value_type
class Download:
    url: httpx2.URL  # after redirects
    media_type: str
    charset: str | None
    body: bytes
    is_cut: bool


async def download(target: CheckedUrl, web: Web, seconds: float = DOWNLOAD_SECONDS) -> Download:
    """Raises `ToolError`."""
    with anyio.move_on_after(seconds):
        certificates = await anyio.to_thread.run_sync(certificates_for, Network.of(web.env))
        for _ in range(MAX_REDIRECTS + 1):
            answer = await _get(target, certificates)
            if isinstance(answer, Download):
                return answer
            try:
                # A yes to a local server covers its own redirects, and no other's.
                local = [authority(target.url)] if target.is_local else []
                target = await check_url(parse(answer, target.url), web, local)
            except ToolError as error:
                raise ToolError(f"It redirects elsewhere. {error}") from None
        raise ToolError(f"It redirects more than {MAX_REDIRECTS} times.")
    raise ToolError(f"It did not arrive within {seconds:g} s.")


async def _get(target: CheckedUrl, certificates: Certificates) -> Download | str:
    """The content, or where a redirect points."""
    if not target.hosts:
        raise refusal(target.url, "has no address that this machine can look up, so it cannot be checked")
    for host in target.hosts:
        try:
            return await _get_from(host, target, certificates)
        except NetworkSetupError as error:
            raise ToolError(str(error)) from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            cause = f"No connection ({_cause(error)})."
        except httpx2.RemoteProtocolError:  # its message can quote the server
            raise ToolError("The server's answer broke off, or was not HTTP.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            raise ToolError(f"The transfer failed ({_cause(error)}).") from None
    raise ToolError(cause)


async def _get_from(host: str, target: CheckedUrl, certificates: Certificates) -> Download | str:
    """A bare transport: no cookies, no credentials, no redirects of its own, and no connection used twice."""
    transport = FixedRoute(target.proxy, certificates)
    request = httpx2.Request(
        "GET",
        target.url.copy_with(host=host),
        headers=_HEADERS | {"Host": target.url.netloc.decode("ascii")},
        # The certificate is checked against the name, though we connect to the address.
        extensions={"sni_hostname": host_of(target.url).removesuffix("."), "timeout": {"connect": _CONNECT_SECONDS}},
    )
    async with transport, contextlib.aclosing(await transport.handle_async_request(request)) as response:
        if response.has_redirect_location:
            return response.headers["Location"]
        if not response.is_success:
            status = f"{response.status_code} {httpx2.codes.get_reason_phrase(response.status_code)}"
            raise ToolError(f"The server answered {status.strip()}.")
        return await _read(target.url, response)


async def _read(url: httpx2.URL, response: httpx2.Response) -> Download:
    if response.headers.get("Content-Encoding", "").strip().lower() not in _BOUNDED_CODINGS:
        raise ToolError("The server compressed it in a way that we did not ask for.")
    body = bytearray()
    async with contextlib.aclosing(response.aiter_bytes()) as chunks:
        async for chunk in chunks:
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                break
    media_type = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    return Download(
        url, media_type, response.charset_encoding, bytes(body[:MAX_BODY_BYTES]), len(body) > MAX_BODY_BYTES
    )


def _cause(error: Exception) -> str:
    return one_line(str(error))[:200] or type(error).__name__
