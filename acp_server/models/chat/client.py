"""The only module that imports `openai`. Slow to import and to construct: do both in a thread.

We use the library's plain `post`, since its typed method walks the whole history on every request.
"""

import json
from collections.abc import AsyncGenerator
from urllib.parse import urlsplit

import httpx2
import openai

from acp_server import NAME, VERSION
from acp_server.base.http import async_client, setup_error_behind
from acp_server.base.network import Network
from acp_server.base.redaction import Redactor
from acp_server.models.chat.faults import from_server
from acp_server.models.errors import Fault, ModelError, passing
from acp_server.models.retry_limits import CONNECT_SECONDS, SILENCE_SECONDS
from acp_server.models.wire import Json

_NO_KEY = "none"  # the library insists on a key
_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-type", "content-length"}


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
