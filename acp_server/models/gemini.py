"""Gemini and Vertex AI, through google-genai, which is imported off the loop's thread when first needed."""

import contextlib
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING

from acp_server.base.imports import as_if_missing
from acp_server.models.access import Access
from acp_server.models.catalog import GOOGLE_PATHS
from acp_server.models.errors import ModelError, unlisted
from acp_server.models.on_demand import OnDemand
from acp_server.models.reply import check_chunk
from acp_server.models.wire import Json, Request

if TYPE_CHECKING:
    from acp_server.models.genai_client import GenaiClient


class Gemini(OnDemand["GenaiClient"]):
    def __init__(self, access: Access) -> None:
        self._access = access
        super().__init__()

    async def warm_up(self) -> None:
        """Get ready while the user types. A failure is met again, and reported, by the first request."""
        with contextlib.suppress(ModelError):
            await self.connect()

    async def stream(self, request: Request) -> AsyncGenerator[Json, None]:
        if "/" in request.model and not (self._access.base_url or request.model.startswith(GOOGLE_PATHS)):
            raise unlisted(request.model)  # the conversation was not meant for Google
        client = await self.connect()
        body, restore_calls = client.bodies.build(request)
        # A long answer can end on CONTINUATION, and goes on when its token is sent back.
        while True:
            token = reason = None
            async with contextlib.aclosing(client.stream(request.model, body)) as chunks:
                async for chunk in chunks:
                    check_chunk(chunk)
                    restore_calls(chunk)
                    for candidate in chunk.get("candidates") or ():
                        token = candidate.get("continuationToken") or token
                        reason = candidate.get("finishReason") or reason
                    yield chunk
            if reason not in (None, "CONTINUATION") or token in (None, body.get("continuationToken")):
                return
            body = body | {"continuationToken": token}

    def _make_client(self) -> "GenaiClient":
        with as_if_missing("httpx", "aiohttp", "PIL"):  # the SDK loads them if they are there, though we use none
            from acp_server.models.genai_client import GenaiClient

        return GenaiClient(self._access)
