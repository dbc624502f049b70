"""The one check on where a model request may go.

A conversation belongs to the provider that the user chose. A request to any other is refused until the user has said
yes, unless their own settings name that provider for its purpose. It makes no difference how the request came to be
aimed there: a project's files, a fault, a slip, a hook or a change of access.
"""

from collections.abc import Callable
from typing import Protocol

from acp_server.base.values import value_type
from acp_server.models.available import AvailableModels
from acp_server.models.choices import UserChoices
from acp_server.models.custody import GEMINI, UNKNOWN, Custody, Extent, title_of
from acp_server.models.errors import Fault, ModelError, unlisted
from acp_server.models.wire import MAIN, ROUTING, Request


class ConversationCustody(Protocol):
    """The part of a conversation that records which providers may have it."""

    @property
    def custody(self) -> Custody: ...

    def entrust(self, provider: str, extent: Extent) -> None: ...


@value_type
class ConsentRequest:
    """A request that needs the user's yes before it goes to its provider."""

    model: str
    provider: str
    extent: Extent
    reason: str
    way_out: str


class NotChosenError(ModelError):
    def __init__(self, consent: ConsentRequest) -> None:
        cause = f"Nothing was sent to {title_of(consent.provider)}. {consent.reason}"
        super().__init__(Fault.OTHER, cause, consent.way_out)
        self.consent = consent


class Destinations:
    def __init__(
        self, available_models: AvailableModels, choices: Callable[[], UserChoices], log: ConversationCustody
    ) -> None:
        self._available_models, self._choices, self._log = available_models, choices, log

    def choose(self) -> None:
        """Record the provider of the model that the user has just chosen as the conversation's."""
        self.grant(self._choices().provider(), Extent.OWNER)

    def settle(self) -> None:
        """Give the conversation a provider, if it has none. What was once in doubt never drifts to Gemini."""
        if (owner := self._log.custody.owner) in (None, UNKNOWN):
            chosen = self._choices().provider()
            if owner is None or chosen != GEMINI:
                self.grant(chosen, Extent.OWNER)

    def grant(self, provider: str, extent: Extent) -> None:
        if not self._log.custody.allows(provider, extent) or (extent is Extent.OWNER and self.owner != provider):
            self._log.entrust(provider, extent)

    @property
    def owner(self) -> str | None:
        return self._log.custody.owner

    def grant_if_named(self, request: Request, choice: str, agent: str | None, picked: str, *, is_users: bool) -> None:
        """Take the user's own settings as a yes, where they name the provider of this step. See `UserChoices.moved`."""
        provider, extent = self._available_models.provider(request), self._extent(request)
        if extent is not Extent.OWNER and provider == self._choices().moved(choice, agent, picked, is_users=is_users):
            self.grant(provider, extent)

    def check(self, request: Request) -> None:
        """Refuse a request: `NotChosenError` if it needs a yes, and another `ModelError` if no yes can mend it."""
        self.settle()
        provider, extent, choices = self._available_models.provider(request), self._extent(request), self._choices()
        if not self._available_models.chosen_own():  # which takes every request that names no other of the user's own
            for name in (self._available_models.meant(self._available_models.chosen()), request.model):
                self._available_models.refuse_misspelt(name)
                if name not in self._available_models.own() and choices.may_have_lost(name):
                    raise unlisted(name)
        if request.owner not in (None, provider):
            raise ModelError(Fault.OTHER, f"That conversation does not belong to {title_of(provider)}.")
        if self._log.custody.allows(provider, extent):
            return
        if request.purpose == ROUTING and request.model == choices.settings.acp_server.routing.classifier:
            return
        model, web = self._available_models.answering_model(request), choices.settings.acp_server.routing.web
        if request.builtin_tools and (model == web if provider != GEMINI else self._available_models.is_googles(web)):
            return
        raise NotChosenError(
            ConsentRequest(model, provider, extent, self._reason(choices), self._way_out(model, extent))
        )

    def allows(self, request: Request) -> bool:
        try:
            self.check(request)
        except ModelError:
            return False
        return True

    def _extent(self, request: Request) -> Extent:
        """How much of the conversation a request can hold.

        Side requests follow the session's model, and can hold all that its own requests do.
        """
        if self._available_models.provider(request) == self._available_models.provider(
            Request(self._available_models.chosen(), ())
        ):
            return Extent.OWNER
        if request.builtin_tools:
            return Extent.WEB
        return Extent.TURNS if request.purpose == MAIN else Extent.SUBAGENTS

    def _reason(self, choices: UserChoices) -> str:
        if self.owner:
            cause = (
                f", but this project's settings or .env name {self._available_models.chosen()}"
                if choices.overruled
                else ""
            )
            return f"This conversation belongs to {title_of(self.owner)}{cause}."
        return choices.doubt() or "It was not clear which provider this conversation was meant for."

    def _way_out(self, model: str, extent: Extent) -> str:
        if extent is Extent.WEB:
            return "To always let Gemini search, set `acpServer.routing.web` in ~/.gemini/settings.json."
        if extent is Extent.OWNER:
            return "Choose a model with /model or --model." if self.owner else "Mend that, or choose another model."
        return f"To always use {model} for this, name it in `modelConfigs.overrides` in ~/.gemini/settings.json."
