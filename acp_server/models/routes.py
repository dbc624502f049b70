"""Which model answers and why, and which cannot for a while."""

import time
from collections.abc import Callable, Mapping
from enum import Enum
from http import HTTPStatus

from acp_server.base.values import value_type
from acp_server.models.catalog import AUTO, resolve_model, stand_ins
from acp_server.models.errors import Fault, ModelError, NoReplyError

COMPLEX_FROM = 50  # of a classifier's 1 to 100
_QUOTA_STATUSES = (HTTPStatus.PAYMENT_REQUIRED, HTTPStatus.TOO_MANY_REQUESTS)


class RouteReason(Enum):
    """Why a model was picked, with the words that follow its name."""

    CHOSEN = " again"
    PLANNING = " for planning"
    COMPLEX = " for a request that looks complex"
    SIMPLE = " for a request that looks routine"
    DEFAULT = ""
    NO_GEMINI = ", since there is no access to Gemini"
    ONLY_KEY = ", since its provider has a key and there is no access to Gemini. `/model` chooses another"


class Unavailability(Enum):
    """Why a model cannot answer, with the seconds for which that is remembered."""

    QUOTA = ("has used up its quota", 3600)
    OUTAGE = ("is unavailable", 300)
    NOT_OFFERED = ("is not offered to you", 3600)

    def __init__(self, words: str, seconds: int) -> None:
        self.words = words
        self.seconds = seconds


@value_type
class Route:
    model: str
    wanted: str
    why: RouteReason  # it was wanted
    trouble: Unavailability | None = None  # of the wanted one, if another stands in
    picked: str = ""  # by `auto` or as a stand-in, before any override moved it

    def explain(self) -> str:
        if self.trouble:
            return f"`{self.wanted}` {self.trouble.words}, so `{self.model}` is answering for now."
        return f"Using `{self.model}`{self.why.value}."


def route(
    choice: str,
    *,
    planning: bool,
    complexity: int | None,
    troubles: Mapping[str, Unavailability],
    redirect: Callable[[str], str] = str,
) -> Route:
    """Pick the model that answers.

    With no stand-in left, this is the wanted model, in trouble or not. `redirect` moves what `auto` picks.
    """
    wanted, why = _wanted(choice, planning, complexity)
    picked = wanted if choice == AUTO else ""
    wanted = redirect(picked) if picked else wanted
    if trouble := troubles.get(wanted):
        # Nobody who chose a model is billed for a dearer one.
        for model in stand_ins(wanted, dearer_too=choice == AUTO):
            if model not in troubles:
                return Route(model, wanted, why, trouble, model)
    return Route(wanted, wanted, why, picked=picked)


def _wanted(choice: str, planning: bool, complexity: int | None) -> tuple[str, RouteReason]:
    if choice != AUTO:
        return resolve_model(choice), RouteReason.CHOSEN
    if planning:
        return resolve_model("pro"), RouteReason.PLANNING
    if complexity is None:
        return resolve_model(AUTO), RouteReason.DEFAULT
    return (
        (resolve_model("pro"), RouteReason.COMPLEX)
        if complexity >= COMPLEX_FROM
        else (resolve_model("flash"), RouteReason.SIMPLE)
    )


def is_news(now: Route, before: Route | None) -> bool:
    """Whether the user could be wrong about who is answering."""
    if now.why is RouteReason.CHOSEN and not now.trouble:
        return bool(before and before.trouble and before.wanted == now.model)
    return before is None or before.model != now.model


def trouble_in(error: ModelError, choice: str) -> Unavailability | None:
    """What an error says about its model.

    None if another model would fare no better, as after an error of the network or the account.
    """
    if error.fault is Fault.QUOTA:
        return (
            Unavailability.QUOTA if error.status in _QUOTA_STATUSES else Unavailability.OUTAGE
        )  # one too long to wait out
    if error.fault is Fault.PASSING:
        return Unavailability.OUTAGE if error.status or isinstance(error, NoReplyError) else None
    # A user who mistyped an id needs the error, not a stand-in.
    is_unknown = error.fault is Fault.OTHER and error.status == HTTPStatus.NOT_FOUND
    return Unavailability.NOT_OFFERED if is_unknown and choice == AUTO else None


class Availability:
    """Remembers for a while which models cannot answer."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._until: dict[str, tuple[Unavailability, float]] = {}

    def note(self, model: str, trouble: Unavailability, wait: float = 0) -> None:
        """Remember that a model cannot answer. `wait` is the delay that the API asked for."""
        self._until[model] = (trouble, self._clock() + max(trouble.seconds, wait))

    def forget(self, model: str) -> None:
        self._until.pop(model, None)

    def troubles(self) -> dict[str, Unavailability]:
        now = self._clock()
        return {model: trouble for model, (trouble, until) in self._until.items() if now < until}
