"""The models that a session can use, Gemini's and the user's own, and which of them takes a request."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from acp_server.base.spelling import near
from acp_server.base.values import value_type
from acp_server.config.files import ConfigError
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
from acp_server.models.wire import Json, Request

if TYPE_CHECKING:
    from acp_server.config.sections.acp_server import Provider, ProviderModel
    from acp_server.config.settings import Settings
    from acp_server.models.presets import Preset, Presets


@value_type
class OwnModel:
    """One from `acpServer.providers`."""

    id: str
    name: str  # as its server knows it
    settings: "ProviderModel"
    provider: "Provider"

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


@value_type
class AvailableModels:
    """A session's models as they are now: it follows settings, access and the user's choice."""

    own: Callable[[], Mapping[str, OwnModel]] = dict
    has_gemini: Callable[[], bool] = lambda: True
    chosen: Callable[[], str] = lambda: AUTO  # for the session as a whole
    presets: Callable[[], "Presets | None"] = lambda: None  # those of `modelConfigs`, if it is set
    web: Callable[[], str] = str  # the Gemini that searches and reads pages, if the user has named one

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
        if not (own := self.own()):
            return None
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
        if not (own := self.own()):
            return None
        found = own.get(model) or self.chosen_own()
        return found or (None if self.has_gemini() else next(iter(own.values())))

    def answering(self, model: str) -> str:
        return own.id if (own := self.own_for(model)) else model

    def answering_model(self, request: Request) -> str:
        """The id of the model that takes a request. Only Gemini has tools of its own, such as search."""
        if request.builtin_tools:
            return resolve_model(self.web() or request.model)
        return self.answering(request.model)

    def provider(self, request: Request) -> str:
        own = None if request.builtin_tools else self.own_for(request.model)
        return own.provider_name if own else GEMINI

    def is_googles(self, model: str) -> bool:
        """Whether the name alone shows a model of Google's. A Gemma's does not, if one of the user's own has it too."""
        if is_built_in(model) or model.startswith((*GOOGLE_PATHS, "gemini-")):
            return True
        is_also_own = any(own.name == model for own in self.own().values())
        return model.startswith(tuple(built_in_presets()["makers"])) and not is_also_own

    def refuse_misspelt(self, model: str) -> None:
        """Raise `ModelError` for a name that is not listed, and looks meant for one of the user's own models."""
        own = self.own()
        if not own or model in own or self.is_googles(model):
            return
        provider, _, rest = model.partition("/")
        ids = {spelling: each.id for each in own.values() for spelling in (each.name, each.id)}
        meant = [ids[spelling] for word in (model, rest) for spelling in near(word, ids)]
        like_provider = near(provider, {each.provider_name for each in own.values()})
        meant += [each.id for each in own.values() if each.provider_name in like_provider]
        if meant:
            raise unlisted(model, meant[0])

    def window(self, model: str) -> int:
        return own.settings.context_window if (own := self.own_for(model)) else context_window(model)

    def choices(self) -> list[tuple[str, str, str]]:
        """The id, name and description of what a picker offers, with `auto` first."""
        own = [
            (model.id, model.settings.name or model.id, f"At {model.address}, {model.settings.context_window:,} tokens")
            for model in self.own().values()
        ]
        presets = self.presets()
        aliases = [(name, name, f"Your alias for {model}") for name, model in presets.choices()] if presets else []
        if self.has_gemini() or not own:
            return model_choices() + own + aliases
        return [(AUTO, "Auto", f"Uses {own[0][1]}, since there is no access to Gemini"), *own, *aliases]
