"""A chat endpoint behind the `Model` port. Its client library is imported off the loop's thread when first needed."""

import contextlib
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING

from acp_server.base.network import Network
from acp_server.models.available import OwnModel
from acp_server.models.chat.incoming import ReplyTranslator
from acp_server.models.chat.outgoing import body_of
from acp_server.models.errors import Fault, ModelError
from acp_server.models.on_demand import OnDemand
from acp_server.models.wire import Json, Request

if TYPE_CHECKING:
    from acp_server.models.openai_client import OpenAIClient


class Endpoint(OnDemand["OpenAIClient"]):
    def __init__(self, base_url: str, key: str | None, network: Network) -> None:
        self._base_url, self._key, self._network = base_url, key, network
        super().__init__()

    async def stream(self, request: Request, model: OwnModel) -> AsyncGenerator[Json, None]:
        client, body = await self.connect(), body_of(request, model.name, model.settings)
        while True:
            translation, began = ReplyTranslator(), False
            try:
                async with contextlib.aclosing(client.stream(model.id, body)) as events:
                    async for event in events:
                        began = True
                        yield translation.add(event)
            except ModelError as error:
                # Not every server can enforce a schema, and the prompt holds it too.
                if began or error.fault is not Fault.INVALID or not body.pop("response_format", None):
                    raise
            else:
                yield translation.end()
                return

    def _make_client(self) -> "OpenAIClient":
        from acp_server.models.openai_client import OpenAIClient

        return OpenAIClient(self._base_url, self._key, self._network)
