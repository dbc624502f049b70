"""Sends each of a session's requests to Gemini or to one of the user's own models."""

import contextlib
import dataclasses
import importlib
from collections.abc import AsyncGenerator, Callable, Mapping
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import anyio

from acp_server.base.network import Network
from acp_server.config.files import ConfigError
from acp_server.models.access import check_key
from acp_server.models.available import AvailableModels, OwnModel
from acp_server.models.built_in import BuiltInProvider
from acp_server.models.errors import Fault, ModelError, passing
from acp_server.models.wire import Json, Model, Request

if TYPE_CHECKING:
    from acp_server.models.chat.ollama import OllamaApi

_NO_SUCH_PATH = (404, 405)


class Endpoint(Protocol):
    """One server, through one API. Each value of `Provider.api` names a package here, with `endpoint.Endpoint`."""

    def __init__(self, base_url: str, key: str | None, network: Network) -> None: ...

    def stream(self, request: Request, model: OwnModel) -> AsyncGenerator[Json, None]: ...

    async def connect(self) -> object: ...

    async def aclose(self) -> None: ...


@runtime_checkable
class _TellsWindow(Protocol):
    async def window(self, model: OwnModel) -> int | None: ...


def _endpoint_class(api: str) -> type[Endpoint]:
    found: type[Endpoint] = importlib.import_module(f"acp_server.models.{api}.endpoint").Endpoint
    return found


class OwnEndpoints:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._endpoints: dict[tuple[str, str, str | None, Network], Endpoint] = {}
        self._chat_only: set[str] = set()  # ids

    async def warm_up(self, model: OwnModel) -> None:
        """Get ready while the user types. A failure is met again, and reported, by the first request."""
        with contextlib.suppress(ModelError):
            await self._endpoint(model).connect()

    async def stream(self, request: Request, model: OwnModel) -> AsyncGenerator[Json, None]:
        try:
            async with contextlib.aclosing(self._stream_by_either_api(request, model)) as chunks:
                async for chunk in chunks:
                    yield chunk
        except ModelError as error:
            if model.access and error.is_about_settings:
                error.advise(_way_out(error.fault, model.access.provider))
            raise

    async def find_window(self, model: OwnModel) -> int | None:
        """The window that the model's server gives it, if the server can be asked. The request reports any failure."""
        with contextlib.suppress(ModelError):
            if isinstance(endpoint := self._endpoint(model), _TellsWindow):
                return await endpoint.window(model)
        return None

    async def find_installed(self, model: OwnModel) -> list[str]:
        """The names of the models that this one's Ollama has. No SDK is loaded for this, since none may be chosen."""

        def make() -> "OllamaApi":
            from acp_server.models.chat.ollama import OllamaApi

            return OllamaApi(model.provider.base_url, self._key(model), Network.of(self._env))

        with contextlib.suppress(ModelError, ConfigError):
            async with contextlib.aclosing(await anyio.to_thread.run_sync(make, abandon_on_cancel=True)) as ollama:
                return await ollama.installed()
        return []

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            while self._endpoints:
                await self._endpoints.popitem()[1].aclose()

    async def _stream_by_either_api(self, request: Request, model: OwnModel) -> AsyncGenerator[Json, None]:
        """OPENAI_BASE_URL often names a server that has only the chat API, which cannot search."""
        may_lack_responses = model.provider.api == "responses" and model.access and model.access.address
        missing = None
        if model.id not in self._chat_only or request.builtin_tools:
            try:
                async with contextlib.aclosing(self._endpoint(model).stream(request, model)) as chunks:
                    async for chunk in chunks:
                        yield chunk
                return
            except ModelError as error:
                if not (may_lack_responses and error.status in _NO_SUCH_PATH) or request.builtin_tools:
                    raise
                missing = error
        try:
            async with contextlib.aclosing(self._endpoint(model, "chat").stream(request, model)) as chunks:
                async for chunk in chunks:
                    self._chat_only.add(model.id)
                    yield chunk
        except ModelError as error:
            raise missing if missing and error.status in _NO_SUCH_PATH else error from None

    def _endpoint(self, model: OwnModel, api: str = "") -> Endpoint:
        api, way = api or model.provider.api, (model.provider.base_url, self._key(model), Network.of(self._env))
        return self._endpoints.setdefault((api, *way), _endpoint_class(api)(*way))

    def _key(self, model: OwnModel) -> str | None:
        if access := model.access:
            if access.problem:
                raise ModelError(Fault.ACCESS, access.problem)
            variable, key = access.variable or "The stored key", access.key or None
        elif not (variable := model.provider.api_key_env):
            return None
        elif not (key := self._env.get(variable, "").strip()):
            way_out = "Set it in ~/.gemini/.env, or in the editor's entry for this agent."
            raise ModelError(Fault.ACCESS, f"{model.id} needs a key in {variable}, which is not set.", way_out)
        try:
            check_key(key)
        except ConfigError as error:
            raise ModelError(Fault.ACCESS, f"{variable}: {error}") from None
        return key


def _way_out(fault: Fault, provider: BuiltInProvider) -> str:
    """In place of advice about an entry in settings, which a built-in provider does not have."""
    if fault is Fault.ACCESS:
        return f"Check {provider.key_variable}." if provider.is_local else provider.how_to_get_access
    if fault is Fault.PASSING:
        first = f"Start {provider.title}" if provider.is_local else "Check the network"
        return f"{first}, or check {provider.address_variable}."
    return f"Check the model's name and {provider.address_variable}, or choose another model."


class ModelDispatcher:
    """The only way from a session to a provider."""

    def __init__(
        self,
        available_models: AvailableModels,
        check: Callable[[Request], None],
        gemini: Model,
        endpoints: OwnEndpoints,
    ) -> None:
        """`check` is `Destinations.check`."""
        self._available_models, self._check, self._gemini, self._endpoints = available_models, check, gemini, endpoints

    def stream(self, request: Request) -> AsyncGenerator[Json, None]:
        self._check(request)
        if not (own := self._available_models.answering_own(request)):
            return self._gemini.stream(
                dataclasses.replace(request, model=self._available_models.answering_model(request))
            )
        if own != self._available_models.answering_own(dataclasses.replace(request, aside=False)):
            return self._stream_cheaply(request, own)
        return self._endpoints.stream(request, own)

    async def _stream_cheaply(self, request: Request, cheap: OwnModel) -> AsyncGenerator[Json, None]:
        """A gateway or a plan may lack the cheap model. The session's own then takes the next attempt, and the rest."""
        try:
            async with contextlib.aclosing(self._endpoints.stream(request, cheap)) as chunks:
                async for chunk in chunks:
                    yield chunk
        except ModelError as error:
            if error.fault is Fault.PASSING:
                raise
            self._available_models.refusing.add(cheap.id)
            raise passing(error.cause) from None
