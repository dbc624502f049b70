"""The only module that imports `openai`. Slow to import and to construct: do both in a thread.

We use the library's plain `post`, since its typed method walks the whole history on every request.
"""

import json
import re
from collections.abc import AsyncGenerator
from urllib.parse import urlsplit

import httpx2
import openai

from acp_server import NAME, VERSION
from acp_server.base.http import async_client, setup_error_behind
from acp_server.base.network import Network
from acp_server.base.redaction import Redactor
from acp_server.models.errors import MAX_RETRY_DELAY_SECONDS, ContextOverflowError, Fault, ModelError, passing
from acp_server.models.retry_limits import CONNECT_SECONDS, SILENCE_SECONDS
from acp_server.models.wire import Json

_NO_KEY = "none"  # the library insists on a key
_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-type", "content-length"}
_TOO_LONG = re.compile(r"context[ _](length|window|size)|too many tokens|prompt is too long|maximum model length", re.I)
_LIMIT = re.compile(r"(?:context length (?:is|of)(?: only)?|context size \(|model length of|tokens >) ?(\d{1,12})")
_TOKENS = re.compile(r"(?:resulted in|you requested|request has|request \(|too long:) ?(\d{1,12})")
_NO_TOOLS = re.compile(r"not support tools|tool.choice|--jinja")


class ChatClient:
    def __init__(self, base_url: str, key: str | None, network: Network) -> None:
        self._key, self._address = key, urlsplit(base_url).netloc
        http = async_client(network, follow_redirects=False, event_hooks={"request": [self._set_headers]})
        timeout = httpx2.Timeout(SILENCE_SECONDS, connect=CONNECT_SECONDS)
        self._sdk = openai.AsyncOpenAI(
            base_url=base_url, api_key=_NO_KEY, http_client=http, timeout=timeout, max_retries=0
        )

    async def stream(self, model: str, body: Json) -> AsyncGenerator[object, None]:
        """Yield the events of one completion. `model` is the id to name in errors."""
        try:
            events = await self._sdk.post(
                "/chat/completions", body=body, cast_to=object, stream=True, stream_cls=openai.AsyncStream[object]
            )
            async with events:
                async for event in events:
                    yield event
        except openai.APIStatusError as error:
            wait = error.response.headers.get("retry-after", "")
            raise from_server(error.status_code, self._reported(error), model, wait) from None
        except openai.APIConnectionError as error:
            if mendable := setup_error_behind(error):
                raise ModelError(Fault.OTHER, f"Could not reach {self._address}.", str(mendable)) from None
            if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                cause = f"Could not reach {self._address} ({str(error.__cause__) or 'timed out'})."
                raise ModelError(Fault.PASSING, cause, f"Start the server of {model}, or check `baseUrl`.") from None
            raise passing("The connection to the model broke off.") from None
        except openai.APIError as error:  # one that came inside the stream
            code = error.body.get("code") if isinstance(error.body, dict) else None
            raise from_server(code if isinstance(code, int) else 500, self._reported(error), model) from None
        except (httpx2.HTTPError, json.JSONDecodeError, UnicodeDecodeError, RecursionError):
            raise passing("The connection to the model broke off.") from None

    async def aclose(self) -> None:
        await self._sdk.close()

    def _reported(self, error: openai.APIError) -> str:
        """The server's error, without our key, which it may quote back."""
        said = error.body
        if isinstance(said, dict):
            code = said.get("code")
            said = f"{said.get('message') or said.get('detail') or said} {f'[{code}]' if isinstance(code, str) else ''}"
        redactor = Redactor()
        redactor.learn(self._key)
        return redactor.hide(str(said or ""))

    async def _set_headers(self, request: httpx2.Request) -> None:
        """Set a request's headers ourselves: the library adds `OPENAI_*` variables not meant for this server."""
        for name in set(request.headers) - _HEADERS:
            del request.headers[name]
        request.headers["user-agent"] = f"{NAME}/{VERSION}"
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"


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
