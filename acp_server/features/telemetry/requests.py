"""The span, events and metrics of one request to a model."""

import time
from collections.abc import Sequence

from opentelemetry.trace import Span

from acp_server.features.telemetry.signals import Attributes, Signals
from acp_server.models.errors import ModelError
from acp_server.models.meter import MeteredRequest
from acp_server.models.reply import Reply
from acp_server.models.wire import Json, Part, text_in


def record_request(signals: Signals, exchange: MeteredRequest, parent: Span | None, prompt_id: str | None) -> None:
    request, reply, error = exchange.request, Reply(), exchange.error
    try:
        for chunk in exchange.chunks:
            reply.add(chunk)
    except ModelError as malformed:
        error = malformed
    began, milliseconds = time.time_ns() - int(exchange.seconds * 1e9), round(exchange.seconds * 1000)
    error_type = error.fault.name.lower() if error else None if exchange.finished else "cancelled"
    status = (error.status or None) if error else 200 if exchange.finished else None
    usage, reasons = reply.usage, [str(reply.reason)] if reply.reason else None
    asked = request.contents[-1]["parts"] if request.contents else []

    operation = {
        "gen_ai.operation.name": "generate_content",
        "gen_ai.provider.name": "gcp.gen_ai" if exchange.model.startswith(("gemini", "gemma")) else "other",
        "gen_ai.request.model": exchange.model,
    }
    outcome = {
        "gen_ai.response.model": exchange.chunks[-1].get("modelVersion") if exchange.chunks else None,
        "gen_ai.response.finish_reasons": reasons,
        "gen_ai.usage.input_tokens": usage.input,
        "gen_ai.usage.output_tokens": usage.output + usage.thoughts,
    }
    messages = {
        "gen_ai.system_instructions": [{"type": "text", "content": request.system}],
        "gen_ai.input.messages": [_message("user", asked)],
        "gen_ai.output.messages": [_message("assistant", reply.parts) | {"finish_reason": reply.reason or "error"}],
    }
    span = signals.start(f"generate_content {exchange.model}", parent, operation, request_at=began)
    signals.end(span, outcome | {name: signals.span_content(value) for name, value in messages.items()}, error_type)
    contents = {name: signals.content(value) for name, value in messages.items()}
    signals.event("gen_ai.client.inference.operation.details", span, operation | outcome | contents)

    about = {"model": exchange.model, "prompt_id": prompt_id, "role": request.purpose}
    signals.event("gemini_cli.api_request", span, about | {"request_text": signals.content(text_in(asked))}, at=began)
    ending: dict[str, object] = {**about, "status_code": status, "duration_ms": milliseconds}
    if error_type:
        message = signals.content(error.cause) if error else None  # the API's words can quote the request
        fault = {"model_name": exchange.model, "duration": milliseconds, "error_type": error_type}
        signals.event("gemini_cli.api_error", span, {**ending, **fault, "error.message": message})
    else:
        answer = {
            "input_token_count": usage.input,
            "output_token_count": usage.output,
            "cached_content_token_count": usage.cached,
            "thoughts_token_count": usage.thoughts,
            "total_token_count": usage.input + usage.output + usage.thoughts,
            "finish_reasons": reasons,
            "response_text": signals.content(text_in(reply.parts)),
        }
        signals.event("gemini_cli.api_response", span, ending | answer)

    model = {"model": exchange.model}
    signals.count("gemini_cli.api.request.count", {**model, "status_code": status, "error_type": error_type})
    signals.measure("gemini_cli.api.request.latency", "ms", milliseconds, model)
    signals.measure("gen_ai.client.operation.duration", "s", exchange.seconds, {**operation, "error.type": error_type})
    _count_tokens(signals, reply, model, operation)


def _count_tokens(signals: Signals, reply: Reply, model: Attributes, operation: Attributes) -> None:
    usage = reply.usage
    by_type = {"input": usage.input, "output": usage.output, "thought": usage.thoughts, "cache": usage.cached}
    for kind, tokens in by_type.items():
        signals.count("gemini_cli.token.usage", {**model, "type": kind}, tokens)
    for kind, tokens in (("input", usage.input), ("output", usage.output + usage.thoughts)):
        if tokens:
            signals.measure("gen_ai.client.token.usage", "{token}", tokens, {**operation, "gen_ai.token.type": kind})


def _message(role: str, parts: Sequence[Part]) -> Json:
    """The OpenTelemetry form, less media and thoughts."""
    told: list[Json] = [{"type": "text", "content": text}] if (text := text_in(parts)) else []
    for part in parts:
        if call := part.get("functionCall"):
            told.append({"type": "tool_call", "name": call.get("name"), "arguments": call.get("args")})
        elif result := part.get("functionResponse"):
            told.append({"type": "tool_call_response", "id": result.get("id"), "response": result.get("response")})
    return {"role": role, "parts": told}
