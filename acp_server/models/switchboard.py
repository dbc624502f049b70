"""Sends each of a session's requests to Gemini or to one of the user's own models."""

import contextlib
from collections.abc import AsyncGenerator, Mapping
from typing import TYPE_CHECKING

import anyio

from acp_server.base.network import Network
from acp_server.config.files import ConfigError
from acp_server.models.access import check_key
from acp_server.models.errors import Fault, ModelError, unlisted
from acp_server.models.lineup import Lineup, OwnModel
from acp_server.models.wire import Json, Model, Request

if TYPE_CHECKING:
    from acp_server.models.chat.endpoint import Endpoint


class OwnEndpoints:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self._endpoints: dict[tuple[str, str | None, Network], Endpoint] = {}

    async def warm_up(self, model: OwnModel) -> None:
        """Get ready while the user types. A failure is met again, and reported, by the first request."""
        with contextlib.suppress(ModelError):
            await self._endpoint(model).connect()

    def stream(self, request: Request, model: OwnModel) -> AsyncGenerator[Json, None]:
        return self._endpoint(model).stream(request, model)

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            while self._endpoints:
                await self._endpoints.popitem()[1].aclose()

    def _endpoint(self, model: OwnModel) -> "Endpoint":
        from acp_server.models.chat.endpoint import Endpoint

        way = (model.provider.base_url, self._key(model), Network.of(self._env))
        return self._endpoints.setdefault(way, Endpoint(*way))

    def _key(self, model: OwnModel) -> str | None:
        if not (variable := model.provider.api_key_env):
            return None
        if not (key := self._env.get(variable, "").strip()):
            way_out = "Set it in ~/.gemini/.env, or in the editor's entry for this agent."
            raise ModelError(Fault.ACCESS, f"{model.id} needs a key in {variable}, which is not set.", way_out)
        try:
            check_key(key)
        except ConfigError as error:
            raise ModelError(Fault.ACCESS, f"{variable}: {error}") from None
        return key


class Switchboard:
    def __init__(self, lineup: Lineup, gemini: Model, endpoints: OwnEndpoints) -> None:
        self._lineup, self._gemini, self._endpoints = lineup, gemini, endpoints
        self._providers: set[str] = set()  # all that were ever listed, since settings can change under a choice

    def stream(self, request: Request) -> AsyncGenerator[Json, None]:
        own, name = self._lineup.own(), self._lineup.taker(request)
        self._providers.update(model.id.removesuffix(model.name) for model in own.values())
        if name in own:
            return self._endpoints.stream(request, own[name])
        preset = self._lineup.preset(self._lineup.chosen())
        chosen = preset.model if preset else self._lineup.chosen()
        for meant in (name, chosen):  # the side requests of a mistyped choice are not for Gemini either
            in_doubt = "/" in meant and self._lineup.may_lack_providers()  # a gateway would take such a name
            if meant not in own and (in_doubt or meant.startswith(tuple(self._providers))):
                raise unlisted(meant)
        if self._lineup.meant_own() and not self._lineup.chosen_own():
            cause = f"{self._lineup.chosen()} led to one of your own models, and no longer does, so nothing was sent."
            raise ModelError(Fault.OTHER, cause, "Mend your settings, or choose a model with /model.")
        return self._gemini.stream(request)
