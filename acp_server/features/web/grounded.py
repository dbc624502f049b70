"""A side request in which a provider uses one of its own tools, and says what its answer rests on."""

import contextlib
import itertools
from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import field

from acp_server.agent.tool import CallContext, Invocation, Result, ToolError
from acp_server.base.display import Markdown
from acp_server.base.values import value_type
from acp_server.features.web.context import Web
from acp_server.features.web.sources import (
    Source,
    as_list,
    as_object,
    grounding_sources,
    linked,
    one_line,
    with_sources,
)
from acp_server.models.catalog import resolve_model
from acp_server.models.errors import ModelError
from acp_server.models.reply import Ending, Reply
from acp_server.models.side_requests import ask_aside
from acp_server.models.wire import Json, Model, Part, Request

#: A model that is only offered a search may answer from memory.
_SEARCH_FIRST = "Search the web for the query. Answer briefly from what you find, and cite it."


class Search(Invocation):
    """`google_web_search`: one grounded request, with a mark after each claim that a source supports."""

    def __init__(self, web: Web, query: str) -> None:
        if not query.strip():
            raise ToolError("The 'query' parameter cannot be empty.")
        self._web, self._query = web, web.hide(query)
        self._tally = ""

    @property
    def title(self) -> str:
        return f"Search the web for {one_line(self._query)}{self._tally}"

    async def run(self, context: CallContext) -> Result:
        try:
            found = await ask_grounded(self._web, self._query, "googleSearch", "web_search")
        except ModelError as error:
            raise ToolError(f'The web search for "{self._query}" failed. {error}') from None
        if not found.text.strip():
            nothing = f'No search results or information found for query: "{self._query}"'
            return Result(nothing, [Markdown("Nothing found.")])
        count = len(found.sources)
        sources = f"{count or 'no'} source{'' if count == 1 else 's'}"
        self._tally = f" ({sources})"
        text = with_sources(f'Web search results for "{self._query}":\n\n{found.text}', found.sources)
        return Result(text, [Markdown(f"Found an answer with {sources}.\n\n"), *linked(found.sources)])


@value_type
class Grounded:
    text: str = ""  # with its marks
    sources: Sequence[Source] = ()
    retrievals: Mapping[str, str] = field(default_factory=dict)  # by URL: SUCCESS, ERROR, PAYWALL or UNSAFE


async def ask_grounded(web: Web, prompt: str, tool: str, purpose: str) -> Grounded:
    """Raises `ModelError`. An answer without text is no error, and is not asked for again."""
    contents: list[Part] = [{"text": web.hide(prompt)}]
    system = _SEARCH_FIRST if tool == "googleSearch" and web.has_own_search() else ""
    request = Request(
        resolve_model("flash"),
        [{"role": "user", "parts": contents}],
        system,
        builtin_tools=[{tool: {}}],
        purpose=purpose,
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


def marked(parts: Sequence[Part], grounding: Json) -> str:
    """The answer, without thoughts, and with `[n]` after each segment that a source supports.

    Marks are only ever added between characters. `parts` are as they were streamed, not yet joined.
    """
    pieces = [b"" if part.get("thought") else _utf8(part.get("text") or "") for part in parts]
    data, starts = b"".join(pieces), list(itertools.accumulate(map(len, pieces), initial=0))[:-1]
    source_count = len(as_list(grounding.get("groundingChunks")))
    numbers: dict[int, list[int]] = {}
    for support in map(as_object, as_list(grounding.get("groundingSupports"))):
        if (end := _end_of(as_object(support.get("segment")), data, starts)) is not None:
            indices = as_list(support.get("groundingChunkIndices"))
            numbers.setdefault(end, []).extend(i + 1 for i in indices if type(i) is int and 0 <= i < source_count)
    result, done = [], 0
    for end in sorted(numbers):
        result += [data[done:end], *(b"[%d]" % number for number in dict.fromkeys(numbers[end]))]
        done = end
    return b"".join([*result, data[done:]]).decode("utf-8", "surrogatepass")


def _end_of(segment: Json, data: bytes, starts: Sequence[int]) -> int | None:
    part, offset, words = segment.get("partIndex") or 0, segment.get("endIndex"), segment.get("text")
    end = None
    if type(part) is int and 0 <= part < len(starts) and type(offset) is int and offset >= 0:
        end = min(starts[part] + offset, len(data))  # a streamed part runs on through the pieces after it
        while end < len(data) and data[end] & 0xC0 == 0x80:  # inside a character
            end += 1
    quoted = _utf8(words) if isinstance(words, str) else b""
    if quoted and data.count(quoted) == 1 and not (end and data.endswith(quoted, 0, end)):
        return data.index(quoted) + len(quoted)  # a stream does not show where parts begin, so the words are surer
    return end


def _utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
