"""The Messages API behind the `Model` port. Its SDK is imported off the loop's thread when first needed."""

import contextlib
import re
from collections.abc import AsyncGenerator, Iterator, Sequence
from typing import TYPE_CHECKING

from acp_server.base.network import Network
from acp_server.models.anthropic.incoming import ReplyTranslator
from acp_server.models.anthropic.outgoing import Outgoing, outgoing
from acp_server.models.anthropic.traits import traits_of
from acp_server.models.available import OwnModel
from acp_server.models.errors import Fault, ModelError
from acp_server.models.on_demand import OnDemand
from acp_server.models.wire import Json, Request

if TYPE_CHECKING:
    from acp_server.models.anthropic.client import AnthropicClient

MAX_PAUSES = 5
_REFUSED_MEDIUM = re.compile(r"messages\.(\d+)\.content\.(\d+)\.\S*\b(?:image|pdf|document)\b")


class Endpoint(OnDemand["AnthropicClient"]):
    def __init__(self, base_url: str, key: str | None, network: Network) -> None:
        self._base_url, self._key, self._network = base_url, key, network
        self._refused_media: set[int] = set()  # hashes; one of them in a history would fail every later request
        super().__init__()

    async def stream(self, request: Request, model: OwnModel) -> AsyncGenerator[Json, None]:
        client = await self.connect()
        schema = request.config.get("responseJsonSchema") if traits_of(model.name).structured else None
        while True:
            sent, began = outgoing(request, model, self._refused_media), False
            body = client.held_to(schema, sent.body) if schema else sent.body
            try:
                async with contextlib.aclosing(_reply(client, model.id, sent, body)) as chunks:
                    async for chunk in chunks:
                        began = True
                        yield chunk
            except ModelError as error:
                if began or error.fault is not Fault.INVALID:
                    raise
                if media := _refused_media(error, body) - self._refused_media:
                    self._refused_media |= media
                elif schema:  # not every schema can be enforced, and the prompt holds it too
                    schema = None
                else:
                    raise
            else:
                return

    def _make_client(self) -> "AnthropicClient":
        from acp_server.models.anthropic.client import AnthropicClient

        return AnthropicClient(self._base_url, self._key, self._network)


async def _reply(client: "AnthropicClient", model: str, sent: Outgoing, body: Json) -> AsyncGenerator[Json, None]:
    """A long search is paused by the API, and goes on when what it has said so far is sent back."""
    translator, so_far = ReplyTranslator(sent), list[Json]()
    for _ in range(1 + MAX_PAUSES):
        async with contextlib.aclosing(client.stream(model, body | {"messages": body["messages"] + so_far})) as events:
            async for event in events:
                yield translator.add(event)
        if translator.stop_reason != "pause_turn":
            break
        so_far = [{"role": "assistant", "content": translator.blocks.copy()}]
    yield translator.end()


def _refused_media(error: ModelError, body: Json) -> set[int]:
    """Hashes of the images and documents in the block that an error names."""
    if not (place := _REFUSED_MEDIUM.search(error.cause)):
        return set()
    message, block = map(int, place.groups())
    blocks = [each for named in body["messages"][message:][:1] for each in named["content"][block:][:1]]
    return set(map(hash, _media_in(blocks)))


def _media_in(blocks: Sequence[Json]) -> Iterator[str]:
    for block in blocks:
        if "source" in block:
            yield block["source"]["data"]
        elif isinstance(block.get("content"), list):
            yield from _media_in(block["content"])
