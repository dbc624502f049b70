"""A chat endpoint's refusal as a `ModelError`. Pure."""

import re

from acp_server.models.errors import MAX_RETRY_DELAY_SECONDS, ContextOverflowError, Fault, ModelError, passing

_TOO_LONG = re.compile(r"context[ _](length|window|size)|too many tokens|prompt is too long|maximum model length", re.I)
_LIMIT = re.compile(r"(?:context length (?:is|of)(?: only)?|context size \(|model length of|tokens >) ?(\d{1,12})")
_TOKENS = re.compile(r"(?:resulted in|you requested|request has|request \(|too long:) ?(\d{1,12})")
_NO_TOOLS = re.compile(r"not support tools|tool.choice|--jinja")


def from_server(status: int, message: str, model: str, retry_after: str = "") -> ModelError:
    error = _classify(status, " ".join(message.split()) or "no reason given", model, retry_after)
    error.status = status
    return error


def _classify(status: int, message: str, model: str, retry_after: str) -> ModelError:
    said = f"({status}: {message[:500].rstrip('.')})."
    entry = f"`acpServer.providers.{model.partition('/')[0]}`"
    wait = float(retry_after) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", retry_after) else 0
    if status == 402 or "insufficient_quota" in message or wait > MAX_RETRY_DELAY_SECONDS:
        way_out = "Choose another model, or see your account with its provider."
        return ModelError(Fault.QUOTA, f"The quota for {model} is used up {said}", way_out, wait=wait)
    if status in (401, 403):
        return ModelError(Fault.ACCESS, f"{model} refused your credentials {said}", f"Check `apiKeyEnv` in {entry}.")
    if status == 413 or (status != 429 and _TOO_LONG.search(message)):
        tokens, limit = (int(found[1]) if (found := words.search(message)) else 0 for words in (_TOKENS, _LIMIT))
        return ContextOverflowError(f"The conversation is too long for {model} {said}", tokens, limit)
    if _NO_TOOLS.search(message):
        way_out = f"Switch tool calls on in the server, or set the model's `tools` to false in {entry}."
        return ModelError(Fault.OTHER, f"{model} cannot call tools {said}", way_out)
    if status in (408, 429) or status >= 500:
        return passing(f"{model} is {'being rate-limited' if status == 429 else 'unavailable'} {said}", wait=wait)
    if status in (400, 422):
        return ModelError(Fault.INVALID, f"{model} refused the request {said}", f"Change the prompt, or check {entry}.")
    way_out = f"Check the model's name and `baseUrl`, which usually ends in /v1, in {entry}."
    return ModelError(Fault.OTHER, f"The server has no answer for {model} {said}", way_out)
