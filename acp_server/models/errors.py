"""What went wrong with a model request, as a sentence for the user and as a verdict on retrying. Pure."""

import re
from enum import Enum, auto
from typing import Any

from acp_server.models.wire import Json

MAX_RETRY_DELAY_SECONDS = 300
_PASSING_STATUSES = {408, 429, 499, 500, 502, 503, 504, 529}
_TOO_LONG = re.compile(
    r"token count.*exceeds|exceeds the maximum number of tokens|payload size|context (length|window)|too many tokens"
    r"|input token count is \d+|prompt is too long",
    re.IGNORECASE,
)
_OUT_OF_MONEY = re.compile(r"spend(ing)?[ _]cap|prepa(id|y)|credits? (is|are) depleted", re.IGNORECASE)
_TRY_AGAIN = "Try again in a moment, or choose another model."
_SIGN_IN = "Run `acp-server auth`, or check GEMINI_API_KEY."


class Fault(Enum):
    PASSING = auto()  # worth another try
    QUOTA = auto()
    ACCESS = auto()
    SIGNATURE = auto()
    OVERFLOW = auto()
    INVALID = auto()
    OTHER = auto()


class ModelError(Exception):
    def __init__(self, fault: Fault, cause: str, way_out: str = "", *, wait: float = 0) -> None:
        super().__init__(f"{cause} {way_out}".strip())
        self.fault = fault
        self.cause = cause
        self.wait = wait
        self.status = 0  # of the API's response, if there was one
        self.is_about_settings = "acpServer.providers" in way_out or "`baseUrl`" in way_out

    def advise(self, way_out: str) -> None:
        """Replace the way out."""
        self.args = (f"{self.cause} {way_out}",)


class ContextOverflowError(ModelError):
    """The request is too large for the model. `tokens` and `limit` are 0 where the API did not state them."""

    def __init__(self, cause: str, tokens: int, limit: int) -> None:
        super().__init__(Fault.OVERFLOW, cause, "Send less at once, or start a new conversation.")
        self.tokens = tokens
        self.limit = limit


class NoReplyError(ModelError):
    """The API took the request, but the model stalled or gave no whole reply."""

    def __init__(self, cause: str) -> None:
        super().__init__(Fault.PASSING, cause, _TRY_AGAIN)


class RejectedCallError(NoReplyError):
    """The server checked the model's call, and gave an error in its place. `generation` is what the model wrote."""

    def __init__(self, model: str, generation: str) -> None:
        super().__init__(f"The server rejected a call from {model}.")
        self.generation = generation


def passing(cause: str, *, wait: float = 0) -> ModelError:
    return ModelError(Fault.PASSING, cause, _TRY_AGAIN, wait=wait)


def unlisted(model: str, suggestion: str = "") -> ModelError:
    way_out = "Add it to `acpServer.providers` in ~/.gemini/settings.json, or choose another with /model."
    way_out = f"Did you mean {suggestion}?" if suggestion else way_out
    return ModelError(Fault.OTHER, f"No provider lists the model {model}, so nothing was sent.", way_out)


def from_api(status: int, error: Json, model: str, *, is_search: bool = False) -> ModelError:
    """Classify the `error` object of a Google API response."""
    classified = _classify(status, error, model, is_search)
    classified.status = status
    return classified


def _classify(status: int, error: Json, model: str, is_search: bool) -> ModelError:
    message = " ".join(str(error.get("message") or error.get("status") or "no reason given").split())
    said = f"({status}: {message[:500].rstrip('.')})."
    details = [detail for detail in _listed(error.get("details")) if isinstance(detail, dict)]
    wait = _retry_delay(message, details)
    if status == 429 and _OUT_OF_MONEY.search(message):  # no `QUOTA`, since another model would fare no better
        way_out = "Raise the cap or add credit in Google AI Studio, or choose another provider."
        return ModelError(Fault.OTHER, f"Your Google project has nothing left to spend {said}", way_out)
    if status == 429 and is_search and (not wait or _is_spent(message, details)):
        cause = f"{model} has no quota for Google Search {said} A free key usually has none."
        way_out = "Use web_fetch instead, turn on billing, or name another model in `acpServer.routing.web`."
        return ModelError(Fault.QUOTA, cause, way_out)
    if status == 402 or (status == 429 and (_is_spent(message, details) or wait > MAX_RETRY_DELAY_SECONDS)):
        way_out = "Choose another model, wait for the quota to reset, or raise it in your Google account."
        return ModelError(Fault.QUOTA, f"The quota for {model} is used up {said}", way_out)
    if status in _PASSING_STATUSES and wait > MAX_RETRY_DELAY_SECONDS:
        way_out = f"Choose another model, or try again in {wait / 60:.0f} minutes."
        return ModelError(Fault.QUOTA, f"{model} is unavailable {said}", way_out, wait=wait)
    if status in _PASSING_STATUSES:
        trouble = "is being rate-limited" if status == 429 else "is unavailable"
        return passing(f"{model} {trouble} {said}", wait=wait)
    if re.search(r"thought[ _]?signature", message, re.IGNORECASE):  # may name a changed key as its cause
        return ModelError(Fault.SIGNATURE, f"The API refused this history {said}", "Start a new conversation.")
    if status in (401, 403) or re.search(r"API[ _]key", message, re.IGNORECASE):
        return ModelError(Fault.ACCESS, f"The API refused your credentials {said}", _SIGN_IN)
    if status == 404:
        way_out = "Choose another with --model or GEMINI_MODEL."
        return ModelError(Fault.OTHER, f"The API does not know the model {model} {said}", way_out)
    if status == 413 or _TOO_LONG.search(message):
        tokens = _number_after(r"token count (?:is )?", message)
        limit = _number_after(r"(?:tokens allowed|supports up to|context length is) ", message)
        return ContextOverflowError(f"The conversation is too long for {model} {said}", tokens, limit)
    fault = Fault.INVALID if status == 400 else Fault.OTHER
    return ModelError(fault, f"The API refused the request {said}", "Change the prompt, or run `acp-server doctor`.")


def _number_after(words: str, message: str) -> int:
    found = re.search(words + r"\(?(\d[\d,]{0,14})", message)
    return int(found[1].replace(",", "")) if found else 0


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _is_spent(message: str, details: list[Json]) -> bool:
    violations = (violation for detail in details for violation in _listed(detail.get("violations")))
    quotas = " ".join(str(violation.get("quotaId")) for violation in violations if isinstance(violation, dict))
    return bool(re.search("PerDay|Daily", quotas) or re.search(r"limit: 0(?![\d.]*[1-9])", message))


def _retry_delay(message: str, details: list[Json]) -> float:
    """The seconds that the API asks us to wait. A gateway may pass on the message alone."""
    for delay in (*(detail.get("retryDelay") for detail in details), *re.findall(r"retry in ([\d.]+m?s)", message)):
        if found := re.fullmatch(r"(\d+(?:\.\d+)?)(m?s)", str(delay)):
            return float(found[1]) / (1000 if found[2] == "ms" else 1)
    return 0
