"""The models that a session can use, Gemini's and the user's own, and which of them takes a request."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import field
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from acp_server.base.spelling import near
from acp_server.base.values import value_type
from acp_server.config.files import ConfigError
from acp_server.models.built_in import Origin, ProviderAccess, model_settings
from acp_server.models.catalog import (
    AUTO,
    GOOGLE_PATHS,
    built_in_presets,
    context_window,
    is_built_in,
    model_choices,
    resolve_model,
)
from acp_server.models.custody import GEMINI
from acp_server.models.errors import Fault, ModelError, unlisted
from acp_server.models.wire import COMPRESSION, DISTILLATION, Json, Request, text_in

if TYPE_CHECKING:
    from acp_server.config.sections.acp_server import Provider, ProviderModel
    from acp_server.config.settings import Settings
    from acp_server.models.presets import Preset, Presets

_FEWEST_CHARACTERS_PER_TOKEN = 2


@value_type
class OwnModel:
    """One from `acpServer.providers`, or of a built-in provider."""

    id: str
    name: str  # as its server knows it
    settings: "ProviderModel"
    provider: "Provider"
    access: ProviderAccess | None = None  # for a built-in provider

    @property
    def provider_name(self) -> str:
        return self.id.partition("/")[0]

    @property
    def address(self) -> str:
        return urlsplit(self.provider.base_url).netloc


def own_models(settings: "Settings") -> dict[str, OwnModel]:
    """The user's own models by id. None where one way of signing in is enforced: they would be a way round it."""
    providers = {} if settings.security.auth.enforced_type else settings.acp_server.providers
    return {
        f"{title}/{name}": OwnModel(f"{title}/{name}", name, model, provider)
        for title, provider in providers.items()
        for name, model in provider.models.items()
    }


class OwnModels(Mapping[str, OwnModel]):
    """Every model but Gemini's, by id. Any id of a built-in provider can be looked up, though few are listed."""

    def __init__(self, in_settings: Mapping[str, OwnModel] = {}, built_in: Mapping[str, ProviderAccess] = {}) -> None:
        self.in_settings, self.built_in = in_settings, built_in

    def __getitem__(self, model: str) -> OwnModel:
        provider, _, name = model.partition("/")
        if not (name and (access := self.built_in.get(provider))):
            return self.in_settings[model]
        return OwnModel(model, name, model_settings(provider, name), access.as_settings(), access)

    def __contains__(self, model: object) -> bool:
        provider, _, name = str(model).partition("/")
        return model in self.in_settings or bool(name and provider in self.built_in)

    def __iter__(self) -> Iterator[str]:
        yield from self.in_settings
        for access in self.keyed():
            yield from (f"{access.provider.name}/{name}" for name in access.provider.offered)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def keyed(self) -> list[ProviderAccess]:
        """The built-in providers that have a key, and a model to offer."""
        hosted = [each for each in self.built_in.values() if each.provider.offered]
        return [each for each in hosted if each.key or each.origin is Origin.SIGN_IN]

    def candidates(self) -> list[OwnModel]:
        """What may answer for `auto` when there is no Gemini. With more than one, the user has to choose.

        What they set up for this program comes before a key that is merely present.
        """
        if self.in_settings:
            return [next(iter(self.in_settings.values()))]
        meant = [each for each in self.keyed() if each.origin is not Origin.VARIABLES] or self.keyed()
        return [self[f"{each.provider.name}/{next(iter(each.provider.offered))}"] for each in meant]

    def cheap(self, model: OwnModel) -> OwnModel | None:
        """The cheap model of this one's provider."""
        name = model.provider.cheap_model
        return self.get(f"{model.provider_name}/{name}") if name else None


@value_type
class AvailableModels:
    """A session's models as they are now: it follows settings, access and the user's choice."""

    own: Callable[[], OwnModels] = OwnModels
    has_gemini: Callable[[], bool] = lambda: True
    chosen: Callable[[], str] = lambda: AUTO  # for the session as a whole
    presets: Callable[[], "Presets | None"] = lambda: None  # those of `modelConfigs`, if it is set
    web: Callable[[], str] = str  # the model that searches, if the user has named one
    has_gateway: Callable[[], bool] = lambda: True  # in Gemini's place, which may serve any maker's model
    installed: list[str] = field(default_factory=list)  # the ids of what a local provider has said that it has
    stated_windows: dict[str, int] = field(default_factory=dict)  # by model: what its server has said that it takes
    refusing: set[str] = field(default_factory=set)  # cheap models that have turned a side request down

    def preset(
        self, choice: str, agent: str | None = None, picked: str = "", own: Json | None = None
    ) -> "Preset | None":
        """The preset for a choice. Raises `ModelError`: a broken alias may have meant one of the user's own models."""
        try:
            return presets.resolve(choice, agent, picked, own) if (presets := self.presets()) else None
        except ConfigError as error:
            raise ModelError(Fault.OTHER, str(error), "Nothing was sent. Mend it, or choose another model.") from None

    def meant(self, choice: str, agent: str | None = None) -> str:
        """The choice once aliases and overrides are followed, or as it is if they cannot be."""
        try:
            return preset.model if (preset := self.preset(choice, agent)) else choice
        except ModelError:
            return choice

    def chosen_own(self) -> OwnModel | None:
        """The user's own model that the session's choice leads to. No override moves a choice from one to Gemini."""
        own = self.own()
        try:
            preset = self.preset(self.chosen())
        except ModelError:
            preset = None
        names = (preset.model, preset.named, self.chosen()) if preset else (self.chosen(),)
        return next((own[name] for name in names if name in own), None)

    def own_for(self, model: str) -> OwnModel | None:
        """The user's own model that answers under this name, or None if Gemini does.

        Whoever chose their own model expects their code to go nowhere else, so it also takes the work of side
        requests and subagents that name a Gemini.
        """
        own = self.own()
        found = own.get(model) or self.chosen_own()
        return found or (None if self.has_gemini() else next(iter(own.candidates()), None))

    def answering_own(self, request: Request) -> OwnModel | None:
        """The model that takes a request, or None if a Gemini does."""
        own = self.own_for(request.model)
        if request.builtin_tools:
            is_search = all("googleSearch" in tool for tool in request.builtin_tools)  # only Gemini reads pages
            own = self.own().get(self.web()) if self.web() else own
            if not (own and own.provider.web_search and is_search):
                return None
            if self.web():
                return own
        return self._cheaper(own, request) or own if own and request.aside else own

    def _cheaper(self, own: OwnModel, request: Request) -> OwnModel | None:
        """The provider's cheap model, for a side request that fits it and was not meant for a certain model."""
        is_summary = request.purpose in (COMPRESSION, DISTILLATION)  # these name whichever model the session has
        if not is_summary and request.model in (own.id, resolve_model("pro")):
            return None
        if not (cheap := self.own().cheap(own)) or cheap.id in self.refusing:
            return None
        size = len(request.system) + sum(len(text_in(content["parts"])) for content in request.contents)
        return cheap if size < cheap.settings.context_window * _FEWEST_CHARACTERS_PER_TOKEN else None

    def answering_model(self, request: Request) -> str:
        """The id of the model that takes a request."""
        if own := self.answering_own(request):
            return own.id
        if request.builtin_tools:
            return resolve_model(self.web() if self.web() and self.web() not in self.own() else request.model)
        return request.model

    def provider(self, request: Request) -> str:
        return own.provider_name if (own := self.answering_own(request)) else GEMINI

    def is_googles(self, model: str) -> bool:
        """Whether the name alone shows a model of Google's. A Gemma's does not, if one of the user's own has it too."""
        if is_built_in(model) or model.startswith((*GOOGLE_PATHS, "gemini-")):
            return True
        is_also_own = any(own.name == model for own in self.own().in_settings.values())
        return model.startswith(tuple(built_in_presets()["makers"])) and not is_also_own

    def refuse_misspelt(self, model: str) -> None:
        """Raise `ModelError` for a name that is not listed, and looks meant for one of the user's own models."""
        own = self.own()
        if model in own or self.is_googles(model):
            return
        provider, _, rest = model.partition("/")
        # A key that is merely present must not stop a name from reaching the user's Gemini gateway.
        listed = list((own.in_settings if self.has_gemini() else own).values())
        ids = {spelling: each.id for each in listed for spelling in (each.name, each.id)}
        meant = [ids[model]] if model in ids else []
        if not (self.has_gemini() and self.has_gateway()):
            makers = (each for each in own.built_in.values() if each.key or not own.in_settings)
            meant += [f"{each.provider.name}/{model}" for each in makers if each.provider.makes(model)]
        meant += [ids[spelling] for word in (model, rest) for spelling in near(word, ids)] if ids else []
        meant += [f"{name}/{rest}" for name in near(provider, own.built_in)] if rest else []
        meant += [each.id for each in listed if near(provider, [each.provider_name])]
        if meant:
            raise unlisted(model, meant[0])

    def window(self, model: str) -> int:
        own = self.own_for(model)
        return self.stated_windows.get(own.id if own else model) or (
            own.settings.context_window if own else context_window(model)
        )

    def choices(self) -> list[tuple[str, str, str]]:
        """The id, name and description of what a picker offers, with `auto` first."""
        models, chosen = self.own(), self.chosen_own()
        ids = dict.fromkeys([*models, *filter(models.__contains__, self.installed), *([chosen.id] if chosen else [])])
        own = [(each, models[each].settings.name or each, _described(models[each])) for each in ids]
        presets = self.presets()
        aliases = [(name, name, f"Your alias for {model}") for name, model in presets.choices()] if presets else []
        if self.has_gemini() or not own:
            return model_choices() + own + aliases
        if not (first := next(iter(models.candidates()), None)):
            return own + aliases
        return [
            (AUTO, "Auto", f"Uses {first.settings.name or first.id}, since there is no access to Gemini"),
            *own,
            *aliases,
        ]


def _described(model: OwnModel) -> str:
    if model.access and model.access.provider.is_local:  # its window is known only once it is loaded
        return f"At {model.address}"
    return f"At {model.address}, {model.settings.context_window:,} tokens"
