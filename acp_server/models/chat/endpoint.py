"""A chat endpoint behind the `Model` port. Its client library is imported off the loop's thread when first needed."""

import contextlib
import functools
import re
from collections.abc import AsyncGenerator, Callable
from typing import TYPE_CHECKING

from acp_server.base.network import Network
from acp_server.models.available import OwnModel
from acp_server.models.chat.cut_prompt import cut_warning
from acp_server.models.chat.incoming import ReplyTranslator
from acp_server.models.chat.outgoing import body_of
from acp_server.models.chat.quirks import Quirks
from acp_server.models.errors import Fault, ModelError, RejectedCallError
from acp_server.models.on_demand import OnDemand
from acp_server.models.reply import WARNING
from acp_server.models.tool_fitting import OPENAI_RULES, fit_tools
from acp_server.models.wire import Json, Request

if TYPE_CHECKING:
    from acp_server.models.chat.ollama import OllamaApi
    from acp_server.models.openai_client import OpenAIClient

_OLLAMA_PORT = 11434
_SIGNATURE = re.compile(r"signature|encrypted.content", re.IGNORECASE)


class Endpoint(OnDemand["OpenAIClient"]):
    def __init__(self, base_url: str, key: str | None, network: Network) -> None:
        self._base_url, self._key, self._network = base_url, key, network
        self._quirks: dict[str, Quirks] = {}
        self._ollama: OllamaApi | None = None
        self._has_shown_ollama = False
        super().__init__()

    async def window(self, model: OwnModel) -> int | None:
        """Only Ollama is asked: other servers refuse a prompt that is too long, and state their window then."""
        is_named = "ollama" in model.provider_name.lower() or model.address.endswith(f":{_OLLAMA_PORT}")
        if not (is_named or self._has_shown_ollama):
            return None
        await self.connect()  # which imports the HTTP library, off the loop's thread
        from acp_server.models.chat.ollama import OllamaApi

        self._ollama = self._ollama or OllamaApi(self._base_url, self._key, self._network)
        return await self._ollama.window(model.name)

    async def aclose(self) -> None:
        await super().aclose()
        if self._ollama:
            await self._ollama.aclose()

    async def stream(self, request: Request, model: OwnModel) -> AsyncGenerator[Json, None]:
        client, quirks = await self.connect(), self._quirks.setdefault(model.id, Quirks.of(model.id))
        tools = fit_tools(request.declarations if model.settings.tools else (), OPENAI_RULES)
        build = functools.partial(body_of, request, model.name, model.settings, tools, quirks)
        body = build()
        while True:
            translation, began = ReplyTranslator(tools, quirks), False
            try:
                async with contextlib.aclosing(client.stream(model.id, body)) as events:
                    async for event in events:
                        began = True
                        self._has_shown_ollama |= _is_ollamas(event)
                        yield translation.add(event)
                break
            except RejectedCallError as error:
                translation.add_rejected(error.generation)
                break
            except ModelError as error:
                if translation.reached_its_limit:  # OpenRouter adds an error that says the same
                    break
                if began or error.fault is not Fault.INVALID:
                    raise
                body = _mended(body, error, quirks, build)
        last = translation.end()
        may_warn = not (request.aside or quirks.has_cut_a_prompt)
        if may_warn and (warning := cut_warning(model.id, body, translation.prompt_tokens)):
            last[WARNING], quirks.has_cut_a_prompt = warning, True
        yield last

    def _make_client(self) -> "OpenAIClient":
        from acp_server.models.openai_client import OpenAIClient

        return OpenAIClient(self._base_url, self._key, self._network)


def _mended(refused: Json, error: ModelError, quirks: Quirks, build: Callable[[], Json]) -> Json:
    """The body to try after a refusal. Raises `ModelError` if nothing is left to change."""
    is_explained = quirks.learn(error.cause)
    body = build()
    if not (is_explained and "response_format" in refused):
        body.pop("response_format", None)  # not every server can enforce a schema, and the prompt holds it too
    if body != refused:
        return body
    if _SIGNATURE.search(error.cause):
        raise ModelError(Fault.SIGNATURE, error.cause, "Start a new conversation.") from None
    raise error


def _is_ollamas(event: object) -> bool:
    return isinstance(event, dict) and event.get("system_fingerprint") == "fp_ollama"
