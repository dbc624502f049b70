"""What the Messages API's errors mean, where that differs from other APIs."""

import re

from acp_server.models.errors import ContextOverflowError, Fault, ModelError
from acp_server.models.provider_http import from_server, reported

#: The status that an error inside a stream would have had before it.
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}
_SPENT = re.compile(r"credit balance is too low|reached your (specified )?(\w+ )?API usage limits")
_BAD_THINKING = re.compile(r"(signature|data)`? in `?(redacted_)?thinking|thinking` blocks in the latest assistant")
_NO_ROOM = re.compile(r"exceed context limit: (\d{1,12}) \+ (\d{1,12}) > (\d{1,12})")


def from_anthropic(status: int | None, body: object, model: str, key: str | None, retry_after: str = "") -> ModelError:
    """`status` is None for an error that came inside a stream."""
    said = body.get("error", body) if isinstance(body, dict) else body
    status = status or _STATUSES.get(str(said.get("type")) if isinstance(said, dict) else "", 500)
    message = reported(said, key)
    error = _special(f"({status}: {message[:500].strip(' .')}).", model)
    error = error or from_server(status, message, model, retry_after)
    error.status = status
    return error


def _special(said: str, model: str) -> ModelError | None:
    """These all come as an invalid request, which would take the user's last prompt out of the history."""
    if _SPENT.search(said):
        way_out = "Choose another model, or add credit or raise the limit in your account."
        return ModelError(Fault.QUOTA, f"The credit for {model} is used up {said}", way_out)
    if _BAD_THINKING.search(said):
        return ModelError(Fault.SIGNATURE, f"{model} refused this history {said}", "Start a new conversation.")
    if sizes := _NO_ROOM.search(said):
        tokens, answer, window = map(int, sizes.groups())
        return ContextOverflowError(f"The conversation is too long for {model} {said}", tokens, window - answer)
    return None
