"""Counts every request that passes, side requests included."""

import contextlib
import time
from collections.abc import AsyncGenerator, Callable

from acp_server.models.errors import ModelError
from acp_server.models.stats import Stats
from acp_server.models.wire import Json, Model, Request


class Meter:
    def __init__(
        self, model: Model, stats: Stats | None = None, taker: Callable[[Request], str] = lambda request: request.model
    ) -> None:
        """`taker` names the model that will really answer."""
        self._model, self._taker = model, taker
        self.stats = stats or Stats()

    async def stream(self, request: Request) -> AsyncGenerator[Json, None]:
        row = self.stats.of_model(self._taker(request), request.purpose)
        row.requests += 1
        usage: Json = {}
        began = time.monotonic()
        try:
            async with contextlib.aclosing(self._model.stream(request)) as chunks:
                async for chunk in chunks:
                    usage = chunk.get("usageMetadata") or usage  # each is the total so far
                    yield chunk
        except ModelError:
            row.errors += 1
            raise
        finally:
            row.seconds += time.monotonic() - began
            row.input += _count(usage, "promptTokenCount")
            row.cached += _count(usage, "cachedContentTokenCount")
            row.output += _count(usage, "candidatesTokenCount")
            row.thoughts += _count(usage, "thoughtsTokenCount")


def _count(usage: object, name: str) -> int:
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if isinstance(count, int) else 0
