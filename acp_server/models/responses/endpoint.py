"""A Responses endpoint behind the `Model` port. Its client library is imported off the loop's thread when needed."""

import contextlib
import re
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING

from acp_server.base.network import Network
from acp_server.models.available import OwnModel
from acp_server.models.errors import Fault, ModelError
from acp_server.models.on_demand import OnDemand
from acp_server.models.responses.incoming import ReplyTranslator
from acp_server.models.responses.outgoing import body_of, maker_of
from acp_server.models.tool_fitting import OPENAI_RULES, fit_tools
from acp_server.models.wire import Json, Request

if TYPE_CHECKING:
    from acp_server.models.openai_client import OpenAIClient

#: The parameters that a request can do without, and the words by which a model or an account refuses each.
_REFUSALS = {
    "reasoning.summary": r"reasoning[. ]summar",
    "reasoning.effort": r"reasoning\.effort|Unsupported value: '(none|minimal|low|medium|high|xhigh|max)'",
    "include": r"Encrypted content is not supported",
    "temperature": r"Unsupported \w+: 'temperature'",
    "top_p": r"Unsupported \w+: 'top_p'",
    "prompt_cache_key": r"prompt_cache_key",
}
_STALE_REASONING = re.compile(r"encrypted.content|provided without its required|Item with id .* not found", re.I)


class Endpoint(OnDemand["OpenAIClient"]):
    def __init__(self, base_url: str, key: str | None, network: Network) -> None:
        self._base_url, self._key, self._network = base_url, key, network
        self._refused: dict[str, set[str]] = {}  # by model
        super().__init__()

    async def stream(self, request: Request, model: OwnModel) -> AsyncGenerator[Json, None]:
        client, tools = await self.connect(), fit_tools(request.declarations, OPENAI_RULES)
        refused = self._refused.setdefault(model.id, set())
        while True:
            left_out, began = frozenset(refused), False
            translator = ReplyTranslator(maker_of(model), tools, lambda *error: client.failure(model.id, *error))
            body = body_of(request, model, tools, left_out)
            try:
                async with contextlib.aclosing(client.stream(model.id, body, "/responses")) as events:
                    async for event in events:
                        began = True
                        yield translator.add(event)
                return
            except ModelError as error:
                if error.status not in (400, 404):
                    raise
                named = {name for name, words in _REFUSALS.items() if re.search(words, error.cause)} - left_out
                if named and not began:
                    refused |= named
                elif _STALE_REASONING.search(error.cause):  # as after a change of account
                    raise ModelError(Fault.SIGNATURE, error.cause, "Start a new conversation.") from None
                else:
                    raise

    def _make_client(self) -> "OpenAIClient":
        from acp_server.models.openai_client import OpenAIClient

        return OpenAIClient(self._base_url, self._key, self._network)
