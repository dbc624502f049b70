"""What the clients of every provider's API share: their headers, and what their errors mean. Imports no SDK."""

import contextlib
import json
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

import httpx2

from acp_server import NAME, VERSION
from acp_server.base.http import async_client, setup_error_behind
from acp_server.base.network import Network
from acp_server.base.redaction import Redactor
from acp_server.models.errors import MAX_RETRY_DELAY_SECONDS, ContextOverflowError, Fault, ModelError, passing
from acp_server.models.retry_limits import CONNECT_SECONDS, SILENCE_SECONDS
from acp_server.models.wire import Json

NO_KEY = "none"  # for an SDK that insists on a key; the real one is set by `http_client`
TIMEOUT = httpx2.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS)
_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-type", "content-length"}
_TOO_LONG = re.compile(r"context[ _](length|window|size)|too many tokens|prompt is too long|maximum model length", re.I)
_LIMIT = re.compile(r"(?:context length (?:is|of)(?: only)?|context size \(|model length of|tokens >) ?(\d{1,12})")
_TOKENS = re.compile(r"(?:resulted in|you requested|request has|request \(|too long:) ?(\d{1,12})")
_NO_TOOLS = re.compile(r"not support tools|tool.choice|--jinja")


def http_client(network: Network, base_url: str, headers: Mapping[str, str]) -> httpx2.AsyncClient:
    """A client that sends `headers`, and of an SDK's own only the plain ones. Making it blocks.

    The SDKs add headers from variables such as `OPENAI_ORG_ID`, which are not meant for every server.
    """

    async def set_headers(request: httpx2.Request) -> None:
        for name in set(request.headers) - _HEADERS:
            del request.headers[name]
        request.headers.update({"user-agent": f"{NAME}/{VERSION}", **headers})

    return async_client(network, ready_for=base_url, follow_redirects=False, event_hooks={"request": [set_headers]})


def bearer(key: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


def reported(said: object, key: str | None) -> str:
    """The text of a server's error object, without our key, which it may quote back."""
    if isinstance(said, dict):
        said = _with_real_cause(said)
        code = said.get("code")
        said = f"{said.get('message') or said.get('detail') or said} {f'[{code}]' if isinstance(code, str) else ''}"
    redactor = Redactor()
    redactor.learn(key)
    return redactor.hide(str(said or ""))


def _with_real_cause(error: Json) -> Json:
    """OpenRouter says "Provider returned error", and puts the provider's own error, often as JSON text, beside it."""
    match error:
        case {"metadata": {"raw": raw}} if raw:
            with contextlib.suppress(TypeError, ValueError, RecursionError):
                raw = json.loads(raw)
            match raw:
                case {"error": {"message": str()} as inner} | [{"error": {"message": str()} as inner}]:
                    return dict(inner)
            return error | {"message": raw}
    return error


def from_connection(error: Exception, base_url: str, model: str) -> ModelError:
    """What an SDK's `APIConnectionError` means."""
    address = urlsplit(base_url).netloc
    if mendable := setup_error_behind(error):
        return ModelError(Fault.OTHER, f"Could not reach {address}.", str(mendable))
    if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
        cause = f"Could not reach {address} ({str(error.__cause__) or 'timed out'})."
        return ModelError(Fault.PASSING, cause, f"Start the server of {model}, or check `baseUrl`.")
    return passing("The connection to the model broke off.")


def from_server(status: int, message: str, model: str, retry_after: str = "") -> ModelError:
    error = _classify(status, " ".join(message.split()) or "no reason given", model, retry_after)
    error.status = status
    return error


def _classify(status: int, message: str, model: str, retry_after: str) -> ModelError:
    said = f"({status}: {message[:500].rstrip('.')})."
    entry = f"`acpServer.providers.{model.partition('/')[0]}`"
    wait = float(retry_after) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", retry_after) else 0
    if status == 402 or "insufficient_quota" in message or wait > MAX_RETRY_DELAY_SECONDS:
        way_out = "Choose another model, or see your account with its provider."
        return ModelError(Fault.QUOTA, f"The quota for {model} is used up {said}", way_out, wait=wait)
    if status in (401, 403):
        return ModelError(Fault.ACCESS, f"{model} refused your credentials {said}", f"Check `apiKeyEnv` in {entry}.")
    if status == 413 or (status != 429 and _TOO_LONG.search(message)):
        tokens, limit = (int(found[1]) if (found := words.search(message)) else 0 for words in (_TOKENS, _LIMIT))
        return ContextOverflowError(f"The conversation is too long for {model} {said}", tokens, limit)
    if _NO_TOOLS.search(message):
        way_out = f"Switch tool calls on in the server, or set the model's `tools` to false in {entry}."
        return ModelError(Fault.OTHER, f"{model} cannot call tools {said}", way_out)
    if status in (408, 429) or status >= 500:
        return passing(f"{model} is {'being rate-limited' if status == 429 else 'unavailable'} {said}", wait=wait)
    if status in (400, 422):
        return ModelError(Fault.INVALID, f"{model} refused the request {said}", f"Change the prompt, or check {entry}.")
    way_out = f"Check the model's name and `baseUrl`, which usually ends in /v1, in {entry}."
    return ModelError(Fault.OTHER, f"The server has no answer for {model} {said}", way_out)
