"""A side request in which Gemini uses one of its own tools, and says what its answer rests on."""

import contextlib
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import field

from acp_server.base.values import value_type
from acp_server.features.web.context import Web
from acp_server.features.web.marks import marked
from acp_server.features.web.sources import Source, as_list, as_object, grounding_sources, one_line
from acp_server.models.catalog import resolve_model
from acp_server.models.reply import Ending, Reply
from acp_server.models.side_requests import ask_aside
from acp_server.models.wire import Json, Model, Part, Request


@value_type
class Grounded:
    text: str = ""  # with its marks
    sources: Sequence[Source] = ()
    retrievals: Mapping[str, str] = field(default_factory=dict)  # by URL: SUCCESS, ERROR, PAYWALL or UNSAFE


async def ask_grounded(web: Web, prompt: str, tool: str, purpose: str) -> Grounded:
    """Raises `ModelError`. An answer without text is no error, and is not asked for again."""
    contents: list[Part] = [{"text": web.hide(prompt)}]
    request = Request(
        resolve_model("flash"), [{"role": "user", "parts": contents}], builtin_tools=[{tool: {}}], purpose=purpose
    )
    tap = _Tap(web.model)
    try:
        reply = await ask_aside(tap, request)
    except _NothingSaid:
        return Grounded(retrievals=tap.retrievals)
    return Grounded(marked(tap.parts, reply.grounding), grounding_sources(reply.grounding), tap.retrievals)


class _NothingSaid(Exception):
    pass


class _Tap:
    """Keeps what a `Reply` does not, of the latest attempt: where its parts begin, and which URLs were read."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.parts: list[Part] = []
        self.retrievals: dict[str, str] = {}

    async def stream(self, request: Request) -> AsyncGenerator[Json, None]:
        reply, self.parts, self.retrievals = Reply(), [], {}
        async with contextlib.aclosing(self._model.stream(request)) as chunks:
            async for chunk in chunks:
                self.parts += reply.add(chunk)
                metadata = as_object((chunk.get("candidates") or [{}])[0].get("urlContextMetadata"))
                for entry in map(as_object, as_list(metadata.get("urlMetadata"))):
                    status = one_line(entry.get("urlRetrievalStatus")).removeprefix("URL_RETRIEVAL_STATUS_")
                    self.retrievals[one_line(entry.get("retrievedUrl"))] = status
                yield chunk
        if reply.ending is Ending.EMPTY:
            raise _NothingSaid
