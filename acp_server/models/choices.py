"""Which provider the user means, going by what they alone have written. No project has a say here. Pure."""

from collections.abc import Collection, Mapping
from dataclasses import field
from typing import TYPE_CHECKING

from acp_server.base.values import value_type
from acp_server.config.files import ConfigError
from acp_server.models.available import AvailableModels, OwnModels, own_models
from acp_server.models.built_in import Origin, ProviderAccess, built_in_providers
from acp_server.models.catalog import AUTO, GOOGLE_PATHS, model_choice
from acp_server.models.custody import GEMINI, UNKNOWN
from acp_server.models.errors import ModelError

if TYPE_CHECKING:
    from acp_server.config.settings import Settings
    from acp_server.models.presets import Presets

_PROVIDERS, _MODEL = "acpServer.providers", "model.name"


@value_type
class UserChoices:
    settings: "Settings"
    presets: "Presets | None"
    lost: Collection[str]  # the keys that a fault may have cost
    picked: str | None  # for this session, in place of `model.name`
    has_gemini: bool
    has_own_gemini: bool  # access that no project supplies
    overruled: bool = False  # the session's model is another, which the project names
    built_in: Mapping[str, ProviderAccess] = field(default_factory=dict)
    faulty_text: str = field(default="", repr=False)  # of the files that `lost` is about

    @property
    def has_providers(self) -> bool:
        """Whether the user has, or may have, set up a provider besides Gemini. A key merely present is not that."""
        has_signed_in = any(each.origin is Origin.SIGN_IN for each in self.built_in.values())
        written = f"{self.settings.model.name} {self.faulty_text}".lower()
        names_one = any(f"{name}/" in written for name in built_in_providers())
        return bool(self.settings.acp_server.providers) or _PROVIDERS in self.lost or has_signed_in or names_one

    def may_have_lost(self, model: str) -> bool:
        """Whether a `NAME/MODEL` that is not listed may be one of their own all the same. A gateway would take it."""
        name, slash, _ = model.partition("/")
        is_own = name in (*self.settings.acp_server.providers, *built_in_providers()) or _PROVIDERS in self.lost
        return bool(slash) and is_own and not model.startswith(GOOGLE_PATHS)

    def provider(self) -> str:
        """The provider of the session's model."""
        try:
            available_models = self._available_models(self._choice())
        except ConfigError:
            return UNKNOWN if self.has_providers else GEMINI
        own = available_models.own_for(available_models.meant(available_models.chosen()))
        if (own or self.has_providers) and self.doubt():
            return UNKNOWN
        return own.provider_name if own else GEMINI

    def model(self) -> str:
        """The name that their choice leads to, or nothing if it is no name."""
        try:
            return self._available_models(self._choice()).meant(self._choice())
        except ConfigError:
            return ""

    def doubt(self) -> str:
        """Why their choice cannot be made out, if it cannot."""
        try:
            available_models = self._available_models(self._choice())
            available_models.preset(available_models.chosen())
        except (ConfigError, ModelError) as error:
            return error.cause if isinstance(error, ModelError) else str(error)
        if available_models.chosen_own():
            return ""
        meant = available_models.meant(available_models.chosen())
        # An alias or an override can move any name, whereas a lost name or provider only changes what `auto` means.
        is_default = meant == AUTO and not (self.picked and self.has_own_gemini)
        at_stake = (_PROVIDERS, _MODEL) if is_default else ()
        if lost := sorted(key for key in self.lost if key in at_stake or key.startswith("modelConfigs.")):
            return f"A fault in your settings may have cost `{lost[0]}`."
        if not available_models.is_googles(meant):
            return f"No provider lists the model {meant}. If your Gemini gateway has it, write models/{meant}."
        if not available_models.has_gemini() and len(candidates := available_models.own().candidates()) > 1:
            return f"There are keys for {' and '.join(each.provider_name for each in candidates)}, and none is chosen."
        return ""

    def moved(self, choice: str, agent: str | None, picked: str, *, is_users: bool) -> str | None:
        """The provider that they name for an agent's step: by an override, or by `choice` if they wrote that."""
        available_models = self._available_models(choice)
        try:
            preset = available_models.preset(choice, agent, picked)
        except ModelError:
            return None
        model = preset.model if preset else choice
        is_named = is_users or (preset is not None and model != preset.named)
        return own.provider_name if is_named and (own := available_models.own().get(model)) else None

    def _choice(self) -> str:
        return self.picked or model_choice(self.settings.model.name)

    def _available_models(self, choice: str) -> AvailableModels:
        def has_gemini() -> bool:
            """Whether `choice` may go to Gemini.

            A project's key serves whoever asks for Gemini, and does not change what `auto` means.
            """
            return self.has_gemini and (
                self.has_own_gemini or not self.has_providers or available_models.meant(choice) != AUTO
            )

        own = OwnModels(own_models(self.settings), self.built_in)
        available_models = AvailableModels(lambda: own, has_gemini, lambda: choice, lambda: self.presets)
        return available_models
