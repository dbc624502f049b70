"""A session's way to its models, and the list of them."""

import contextlib
from collections import ChainMap
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from anyio.abc import TaskGroup

from acp_server.agent.agent import Controls
from acp_server.base.redaction import Redactor
from acp_server.config.configuration import Configuration
from acp_server.config.env_files import project_env_paths, read_first
from acp_server.config.layers import Value
from acp_server.models.access import EditorSignIn, NoAccessError, method_named_by
from acp_server.models.available import AvailableModels
from acp_server.models.built_in import Origin, ProviderAccess, built_in_providers
from acp_server.models.built_in_access import BuiltInAccess
from acp_server.models.catalog import AUTO, is_model_id
from acp_server.models.choices import UserChoices
from acp_server.models.credentials import Method, load_provider_keys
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
        self._providers, self._log = providers, log
        self.built_in = BuiltInAccess(providers, configuration)
        self.line = GeminiConnection(
            providers, configuration.env, lambda: configuration.settings.security.auth, configuration.command_env
        )
        self._users_line = GeminiConnection(
            providers, configuration.users_env, lambda: configuration.snapshot.users_own.settings.security.auth
        )
        for line in (self.line, self._users_line):
            configuration.on_change(line.look_again)
        self._users_presets = _LivePresets(lambda: configuration.snapshot.users_own.values)
        self._endpoints = _own_endpoints(configuration)
        self._gemini: Gemini | None = None
        self.availability = Availability()
        self.available_models = controls.available_models = AvailableModels(
            self.built_in.models,
            lambda: self.line.has_access,
            lambda: controls.model,
            _LivePresets(lambda: configuration.snapshot.values),
            lambda: configuration.settings.acp_server.routing.web,
            lambda: bool(self.line.base_url),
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
        presets, built_in = self._users_presets(), self.built_in.all()
        return UserChoices(
            own.settings, presets, own.lost, picked, has_gemini, has_own_gemini, overruled, built_in, own.faulty_text
        )

    async def check_access(self) -> None:
        await self._providers.read_keys()
        await self.line.check_access()
        await self._check_users_access()

    async def _check_users_access(self) -> None:
        if self.choices().has_providers:  # or else there is nothing for it to decide
            await self._users_line.check_access()

    async def connect(self, *, can_ask: bool) -> None:
        """Raises `NoAccessError` if there is no model at all."""
        await self._providers.read_keys()
        try:
            self._gemini = await _connect(self.line, self._configuration, can_ask=can_ask)
        except NoAccessError as error:
            self._require_other_access(error, can_ask=can_ask)
        await self._check_users_access()

    def _require_other_access(self, no_gemini: NoAccessError, *, can_ask: bool) -> None:
        """Raise `NoAccessError` unless a provider besides Gemini can answer, or may once the user has said yes."""
        own, chosen = self.available_models.own(), self.available_models.chosen_own()
        in_use = (self._log.custody.owner, chosen and chosen.provider_name)
        if own or any(
            access.is_usable and (name in in_use or (access.provider.is_local and access.origin is not Origin.NOWHERE))
            for name, access in own.built_in.items()
        ):
            return
        offers = self.built_in.offers(if_trusted=not self._configuration.snapshot.trust.source)
        waiting = [offer for name, offer in offers.items() if name in in_use or offer.access.key]
        if waiting and can_ask:
            return
        cause = chosen.access.problem if chosen and chosen.access and not self._providers.is_signed_out else no_gemini
        unused = (
            f" What {waiting[0].path} has for {waiting[0].access.provider.title} needs a yes in a chat."
            if waiting
            else ""
        )
        raise NoAccessError(f"{cause}{unused}") from None

    async def sign_in(self, method: Method | str | None, from_editor: EditorSignIn) -> None:
        """Sign in for every session of the process. `method` may be a built-in provider's name.

        Any access will do, since an editor may sign in by a method that the user never picked. Raises `NoAccessError`.
        """
        env, auth, providers = self._configuration.env, self._configuration.settings.security.auth, self._providers
        if method is None or isinstance(method, Method):
            try:
                return await providers.sign_in(env, auth, method, from_editor)
            except NoAccessError:
                if from_editor != EditorSignIn():
                    raise
        provider = built_in_providers().get(method or "")
        if provider and from_editor.key:
            await providers.store_key(provider.name, from_editor.key)
        await providers.read_keys()
        with providers.signing_in(provider.name if provider else ""):
            try:
                await providers.find(env, auth)
            except NoAccessError as error:
                cause = NoAccessError(ProviderAccess(provider).problem) if provider else error
                self._require_other_access(cause, can_ask=False)

    def warm_up(self, tasks: TaskGroup) -> None:
        """Load the libraries that the first prompt needs."""
        own = self.available_models.own_for(self.available_models.meant(self.available_models.chosen()))
        if first := own or self.available_models.own().get(self._configuration.settings.acp_server.routing.classifier):
            tasks.start_soon(self._endpoints.warm_up, first)
        if self._gemini and not own:
            tasks.start_soon(self._gemini.warm_up)

    async def find_window(self, model: str) -> None:
        """Ask a model's server for its window. A smaller one that the user has set still holds."""
        if (own := self.available_models.own().get(model)) and (found := await self._endpoints.find_window(own)):
            is_set = "context_window" in own.settings.model_fields_set and not own.access
            self.available_models.stated_windows[model] = min(found, own.settings.context_window) if is_set else found

    def local_in_use(self) -> list[str]:
        return _local_in_use(self.available_models)

    async def find_installed(self) -> None:
        await _find_installed(self.available_models, self._endpoints)

    async def aclose(self) -> None:
        """Gemini's clients are the host's, and outlive the session."""
        await self._endpoints.aclose()

    @property
    def uses_credentials(self) -> bool:
        has_key = any(access.key for access in self.built_in.all().values())
        return self.line.has_access or has_key or bool(self._configuration.settings.acp_server.key_variables)

    def describe(self) -> str:
        return "; ".join(self.ways()) or "none"

    def ways(self) -> list[str]:
        """A description of each way to a model, with no secret in it."""
        models, chosen = self.available_models.own(), self.available_models.chosen_own()
        own = ", ".join(dict.fromkeys(model.address for model in models.in_settings.values()))
        ways = [self.line.describe()] if self.line.has_access else []
        if own:
            ways = [f"{ways[0]}, and your own models at {own}" if ways else f"your own models at {own}"]
        for access in models.built_in.values():
            if access.origin is not Origin.NOWHERE or (access.is_usable and chosen and chosen.access == access):
                ways.append(access.describe())
        return ways


async def _connect(line: GeminiConnection, configuration: Configuration, *, can_ask: bool) -> Gemini | None:
    """None if access waits in the `.env` of a folder that the user has yet to be asked about."""
    try:
        return await line.connect()
    except NoAccessError as error:
        waiting = None if configuration.trusted else read_first(project_env_paths(configuration.project))
        if not (waiting and method_named_by(waiting.variables)):
            raise
        if can_ask and not configuration.snapshot.trust.fixed:
            return None
        raise NoAccessError(f"{error} {waiting.path} is not read, since the folder is not trusted.") from None


def built_in_access(configuration: Configuration, added: Mapping[str, str] = {}) -> BuiltInAccess:
    """For a subcommand, which has no session and can wait on the keyring."""
    providers = Providers(Redactor())
    providers.keys = load_provider_keys()
    return BuiltInAccess(providers, configuration, added)


def _own_endpoints(configuration: Configuration) -> OwnEndpoints:
    # An application's key in the project's plain `.env` does not replace the user's.
    return OwnEndpoints(ChainMap[str, str](configuration.command_env, configuration.env))  # type: ignore[arg-type]


def _local_in_use(models: AvailableModels) -> list[str]:
    """The local providers that the user has given an address or chosen. No other is contacted."""
    chosen = models.chosen_own()
    local = (access for access in models.own().built_in.values() if access.provider.is_local)
    return [each.provider.name for each in local if each.address or (chosen and chosen.access == each)]


async def _find_installed(models: AvailableModels, endpoints: OwnEndpoints) -> None:
    """Ask the local providers in use for their models, which are then among the choices."""
    own, found = models.own(), list[str]()
    for provider in _local_in_use(models):
        names = await endpoints.find_installed(own[f"{provider}/any"])
        found += [f"{provider}/{name}" for name in names if is_model_id(name)]
    models.installed[:] = found


async def listed_models(configuration: Configuration) -> list[tuple[str, str, str]]:
    """The id, name and description of each model that the picker would offer. Contacts only a local provider."""
    access = None
    with contextlib.suppress(NoAccessError):
        access = allowed_access(
            configuration.env, configuration.settings.security.auth, None, configuration.command_env
        )
    presets = presets_in(configuration.snapshot.values)
    chosen = configuration.settings.model.name or AUTO
    models = AvailableModels(
        built_in_access(configuration).models, lambda: access is not None, lambda: chosen, lambda: presets
    )
    await _find_installed(models, _own_endpoints(configuration))
    return models.choices()
