"""The only module that imports `anthropic`. Slow to import and to construct: do both in a thread.

We use the library's plain `post`, since its typed method walks the whole history on every request.
"""

import json
import logging
from collections.abc import AsyncGenerator

import anthropic
import httpx2

from acp_server.base.network import Network
from acp_server.models.anthropic.errors import from_anthropic
from acp_server.models.errors import passing
from acp_server.models.provider_http import NO_KEY, TIMEOUT, bearer, from_connection, http_client
from acp_server.models.wire import Json

for _logger in ("anthropic", "httpx2"):  # at import, ANTHROPIC_LOG sets these to log whole requests
    logging.getLogger(_logger).setLevel(logging.NOTSET)


class AnthropicClient:
    def __init__(self, base_url: str, key: str | None, network: Network) -> None:
        self._key, self._base_url = key, base_url
        # Anthropic takes the key in either header, and a gateway may know only one.
        headers = {"anthropic-version": "2023-06-01", **bearer(key), **({"x-api-key": key} if key else {})}
        self._sdk = anthropic.AsyncAnthropic(
            base_url=base_url.removesuffix("/messages").removesuffix("/v1"),
            api_key=NO_KEY,
            http_client=http_client(network, base_url, headers),
            timeout=TIMEOUT,
            max_retries=0,
            open_telemetry=False,
        )

    async def stream(self, model: str, body: Json) -> AsyncGenerator[object, None]:
        """Yield the events of one message. `model` is the id to name in errors."""
        try:
            reply = await self._sdk.post(
                "/v1/messages", body=body, cast_to=object, stream=True, stream_cls=anthropic.AsyncStream[object]
            )
            async with reply:
                # Raw, to keep the pings: nothing else comes while the model writes a long argument.
                async for event in reply.raw_events(reply.response):
                    if event.event == "error":
                        raise from_anthropic(None, event.json(), model, self._key)
                    if event.data:
                        yield event.json()
        except anthropic.APIStatusError as error:
            wait = error.response.headers.get("retry-after", "")
            raise from_anthropic(error.status_code, error.body, model, self._key, wait) from None
        except anthropic.APIConnectionError as error:
            raise from_connection(error, self._base_url, model) from None
        except (httpx2.HTTPError, json.JSONDecodeError, UnicodeDecodeError, RecursionError):
            raise passing("The connection to the model broke off.") from None

    def held_to(self, schema: Json, body: Json) -> Json:
        """The body, asking for an answer that fits as much of the schema as the API can enforce."""
        try:
            answer = {"type": "json_schema", "schema": anthropic.transform_schema(schema)}
        except (ValueError, AssertionError):  # it has no form for some schemas, such as one without a type
            return body
        return body | {"output_config": body.get("output_config", {}) | {"format": answer}}

    async def aclose(self) -> None:
        await self._sdk.close()
