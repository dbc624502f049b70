"""A session's way to its models, and the list of them."""

import contextlib
from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from anyio.abc import TaskGroup

from acp_server.agent.agent import Controls
from acp_server.config.configuration import Configuration
from acp_server.config.env_files import project_env_paths, read_first
from acp_server.config.layers import Value
from acp_server.models.access import NoAccessError, method_named_by
from acp_server.models.available import AvailableModels, own_models
from acp_server.models.choices import UserChoices
from acp_server.models.destinations import ConversationCustody, Destinations
from acp_server.models.dispatcher import ModelDispatcher, OwnEndpoints
from acp_server.models.gemini import Gemini
from acp_server.models.providers import GeminiConnection, Providers, allowed_access
from acp_server.models.routes import Availability
from acp_server.models.wire import Model

if TYPE_CHECKING:
    from acp_server.models.presets import Presets


def presets_in(values: Mapping[str, Value]) -> "Presets | None":
    """None, and nothing imported, for whoever has not set `modelConfigs`."""
    if not any(key.startswith("modelConfigs.") for key in values):
        return None
    from acp_server.models.presets import Presets

    return Presets(values)


class _LivePresets:
    """`modelConfigs` as it now stands."""

    def __init__(self, values: Callable[[], Mapping[str, Value]]) -> None:
        self._values = values
        self._read: Mapping[str, Value] | None = None
        self._presets: Presets | None = None

    def __call__(self) -> "Presets | None":
        if (values := self._values()) is not self._read:
            self._read, self._presets = values, presets_in(values)
        return self._presets


class Models:
    def __init__(
        self, providers: Providers, configuration: Configuration, controls: Controls, log: ConversationCustody
    ) -> None:
        self._configuration, self._controls = configuration, controls
        self.line = GeminiConnection(
            providers, configuration.env, lambda: configuration.settings.security.auth, configuration.command_env
        )
        self._users_line = GeminiConnection(
            providers, configuration.users_env, lambda: configuration.snapshot.users_own.settings.security.auth
        )
        for line in (self.line, self._users_line):
            configuration.on_change(line.look_again)
        self._users_presets = _LivePresets(lambda: configuration.snapshot.users_own.values)
        # An application's key in the project's plain `.env` does not replace the user's.
        self._endpoints = OwnEndpoints(ChainMap[str, str](configuration.command_env, configuration.env))  # type: ignore[arg-type]
        self._gemini: Gemini | None = None
        self.availability = Availability()
        self.available_models = controls.available_models = AvailableModels(
            lambda: own_models(configuration.settings),
            lambda: self.line.has_access,
            lambda: controls.model,
            _LivePresets(lambda: configuration.snapshot.values),
            lambda: configuration.settings.acp_server.routing.web,
        )
        self.destinations = Destinations(self.available_models, self.choices, log)
        controls.on_model_chosen.append(self.destinations.choose)
        self.dispatcher: Model = ModelDispatcher(
            self.available_models, self.destinations.check, self.line, self._endpoints
        )

    def choices(self) -> UserChoices:
        own, controls = self._configuration.snapshot.users_own, self._controls
        picked = controls.model if controls.model_was_chosen else None
        has_gemini, has_own_gemini = self.line.has_access, self._users_line.has_access
        overruled = controls.model == self._configuration.settings.model.name != own.settings.model.name and not picked
        return UserChoices(own.settings, self._users_presets(), own.lost, picked, has_gemini, has_own_gemini, overruled)

    async def check_access(self) -> None:
        await self.line.check_access()
        await self._check_users_access()

    async def _check_users_access(self) -> None:
        if self.choices().has_providers:  # or else there is nothing for it to decide
            await self._users_line.check_access()

    async def connect(self, *, can_ask: bool) -> None:
        """Raises `NoAccessError` if there is no model at all."""
        try:
            self._gemini = await _connect(self.line, self._configuration, can_ask=can_ask)
        except NoAccessError:
            if not self.available_models.own():
                raise
        await self._check_users_access()

    def warm_up(self, tasks: TaskGroup) -> None:
        """Load the libraries that the first prompt needs."""
        own = self.available_models.own_for(self.available_models.meant(self.available_models.chosen()))
        if first := own or self.available_models.own().get(self._configuration.settings.acp_server.routing.classifier):
            tasks.start_soon(self._endpoints.warm_up, first)
        if self._gemini and not own:
            tasks.start_soon(self._gemini.warm_up)

    async def aclose(self) -> None:
        """Gemini's clients are the host's, and outlive the session."""
        await self._endpoints.aclose()

    def describe(self) -> str:
        own = ", ".join(dict.fromkeys(model.address for model in self.available_models.own().values()))
        if not own:
            return self.line.describe()
        return f"{self.line.describe()}, and your own models at {own}" if self.line.has_access else f"only {own}"


async def _connect(line: GeminiConnection, configuration: Configuration, *, can_ask: bool) -> Gemini | None:
    """None if access waits in the `.env` of a folder that the user has yet to be asked about."""
    try:
        return await line.connect()
    except NoAccessError as error:
        waiting = None if configuration.trusted else read_first(project_env_paths(configuration.root))
        if not (waiting and method_named_by(waiting.variables)):
            raise
        if can_ask and not configuration.snapshot.trust.fixed:
            return None
        raise NoAccessError(f"{error} {waiting.path} is not read, since the folder is not trusted.") from None


def listed_models(configuration: Configuration) -> list[tuple[str, str, str]]:
    """The id, name and description of each model that the picker would offer. Contacts nobody."""
    access = None
    with contextlib.suppress(NoAccessError):
        access = allowed_access(
            configuration.env, configuration.settings.security.auth, None, configuration.command_env
        )
    presets = presets_in(configuration.snapshot.values)
    return AvailableModels(
        lambda: own_models(configuration.settings), lambda: access is not None, presets=lambda: presets
    ).choices()
