"""A local server that speaks just `generateContent`, as LiteRT-LM does. It is sent no credentials."""

from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING
from urllib.parse import quote

import anyio

from acp_server.base.network import Network
from acp_server.base.values import value_type
from acp_server.models.errors import Fault, ModelError
from acp_server.models.wire import Json, Request

if TYPE_CHECKING:
    import httpx2


@value_type
class LocalGemma:
    host: str

    async def stream(self, request: Request) -> AsyncGenerator[Json, None]:
        """Ask once, with no retry: the hosted classifier is a better use of the time."""
        client = await anyio.to_thread.run_sync(_client, abandon_on_cancel=True)
        import httpx2

        url = f"{self.host.rstrip('/')}/v1beta/models/{quote(request.model, safe='')}:generateContent"
        body = {
            "systemInstruction": {"parts": [{"text": request.system}]},
            "contents": request.contents,
            "generationConfig": {"responseMimeType": "application/json"},
        }
        try:
            async with client:
                reply = (await client.post(url, json=body)).raise_for_status().json()
            text = "".join(part.get("text", "") for part in reply["candidates"][0]["content"]["parts"])
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError, LookupError, TypeError, AttributeError) as error:
            raise ModelError(Fault.OTHER, f"The local model gave no answer ({type(error).__name__}).") from None
        candidate = {"content": {"parts": [{"text": text}]}, "finishReason": "STOP"}
        yield {"candidates": [candidate], "usageMetadata": reply.get("usageMetadata")}


def _client() -> "httpx2.AsyncClient":
    """Slow enough for a thread. It passes over any proxy, which could not reach this machine's ports."""
    from acp_server.base.http import async_client

    return async_client(Network.of({"NO_PROXY": "*"}))
