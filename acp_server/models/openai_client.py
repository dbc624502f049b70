"""The only module that imports `openai`. Slow to import and to construct: do both in a thread.

We use the library's plain `post`, since its typed method walks the whole history on every request.
"""

import json
from collections.abc import AsyncGenerator

import httpx2
import openai

from acp_server.base.network import Network
from acp_server.models.errors import ModelError, RejectedCallError, passing
from acp_server.models.provider_http import NO_KEY, TIMEOUT, bearer, from_connection, from_server, http_client, reported
from acp_server.models.wire import Json


class OpenAIClient:
    def __init__(self, base_url: str, key: str | None, network: Network) -> None:
        self._key, self._base_url = key, base_url
        http = http_client(network, base_url, bearer(key))
        self._sdk = openai.AsyncOpenAI(
            base_url=base_url, api_key=NO_KEY, http_client=http, timeout=TIMEOUT, max_retries=0
        )

    async def stream(self, model: str, body: Json, path: str = "/chat/completions") -> AsyncGenerator[object, None]:
        """Yield the events of one reply. `model` is the id to name in errors."""
        try:
            events = await self._sdk.post(
                path, body=body, cast_to=object, stream=True, stream_cls=openai.AsyncStream[object]
            )
            async with events:
                async for event in events:
                    yield event
        except openai.APIStatusError as error:
            _raise_if_rejected_call(model, error.body)
            wait = error.response.headers.get("retry-after", "")
            raise from_server(error.status_code, reported(error.body, self._key), model, wait) from None
        except openai.APIConnectionError as error:
            raise from_connection(error, self._base_url, model) from None
        except openai.APIError as error:  # one that came inside the stream
            _raise_if_rejected_call(model, error.body)
            said = error.body if isinstance(error.body, dict) else {}
            status = 400 if said.get("type") == "invalid_request_error" else 500
            raise self.failure(model, said["code"] if type(said.get("code")) is int else status, error.body) from None
        except (httpx2.HTTPError, json.JSONDecodeError, UnicodeDecodeError, RecursionError):
            raise passing("The connection to the model broke off.") from None

    def failure(self, model: str, status: int, said: object) -> ModelError:
        """What an error object inside a stream means."""
        return from_server(status, reported(said, self._key), model)

    async def aclose(self) -> None:
        await self._sdk.close()


def _raise_if_rejected_call(model: str, said: object) -> None:
    match said:
        case {"code": "tool_use_failed", "failed_generation": str(generation)}:  # Groq's
            raise RejectedCallError(model, generation) from None
