"""Counts every request that passes, side requests included."""

import contextlib
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field

from acp_server.models.errors import ModelError
from acp_server.models.stats import Stats
from acp_server.models.wire import Json, Model, Request, count_in


@dataclass
class MeteredRequest:
    """A request and what came of it. With no `error` and not `finished`, its reader gave up on it."""

    request: Request
    model: str  # the one that took it
    chunks: list[Json] = field(default_factory=list)
    usage: Json = field(default_factory=dict)  # the last `usageMetadata`, which is the total so far
    seconds: float = 0
    error: ModelError | None = None
    finished: bool = False


class Meter:
    def __init__(
        self,
        model: Model,
        stats: Stats | None = None,
        answering_model: Callable[[Request], str] = lambda request: request.model,
    ) -> None:
        """`answering_model` names the model that will really answer."""
        self._model, self._answering_model = model, answering_model
        self.stats = stats or Stats()
        self.on_begin: list[Callable[[MeteredRequest], None]] = []
        self.listeners: list[Callable[[MeteredRequest], None]] = []  # told of each request as it ends, in its task

    async def stream(self, request: Request) -> AsyncGenerator[Json, None]:
        exchange = MeteredRequest(request, self._answering_model(request))
        row = self.stats.of_model(exchange.model, request.purpose)
        row.requests += 1
        for listener in self.on_begin:
            listener(exchange)
        began = time.monotonic()
        try:
            async with contextlib.aclosing(self._model.stream(request)) as chunks:
                async for chunk in chunks:
                    if (usage := chunk.get("usageMetadata")) and isinstance(usage, dict):
                        exchange.usage = usage
                    exchange.chunks.append(chunk)
                    yield chunk
            exchange.finished = True
        except ModelError as error:
            exchange.error = error
            row.errors += 1
            raise
        finally:
            exchange.seconds = time.monotonic() - began
            row.seconds += exchange.seconds
            row.input += count_in(exchange.usage, "promptTokenCount")
            row.cached += count_in(exchange.usage, "cachedContentTokenCount")
            row.output += count_in(exchange.usage, "candidatesTokenCount")
            row.thoughts += count_in(exchange.usage, "thoughtsTokenCount")
            for listener in self.listeners:
                listener(exchange)
