"""The events and metrics for hooks, routing, retries and the other things that a session reports."""

from opentelemetry.trace import Span

from acp_server.agent.observations import (
    CompanionConnected,
    ExtensionSwitched,
    GaveUp,
    HookRan,
    Occurrence,
    OutputCut,
    Retrying,
    Routed,
)
from acp_server.features.telemetry.signals import Signals
from acp_server.models.errors import NoReplyError
from acp_server.models.routes import RouteReason

_SOURCES = {
    RouteReason.CHOSEN: "override",
    RouteReason.PLANNING: "approval-mode",
    RouteReason.COMPLEX: "classifier",
    RouteReason.SIMPLE: "classifier",
}


def record_occurrence(signals: Signals, observation: Occurrence, span: Span | None, prompt_id: str | None) -> None:
    match observation:
        case HookRan():
            _hook(signals, observation, span)
        case Routed():
            _routing(signals, observation, span)
        case Retrying():
            _retry(signals, observation, span)
        case GaveUp(model, NoReplyError(), failures):
            ending = {"total_attempts": failures, "final_error_type": "no_reply", "model": model}
            signals.event("gemini_cli.chat.content_retry_failure", span, ending)
            signals.count("gemini_cli.chat.content_retry_failure.count", {})
        case OutputCut(tool, before, after, limit):
            sizes = {"original_content_length": before, "truncated_content_length": after, "threshold": limit}
            signals.event("gemini_cli.tool_output_truncated", span, {"tool_name": tool, "prompt_id": prompt_id} | sizes)
        case CompanionConnected(is_first):
            signals.event("gemini_cli.ide_connection", span, {"connection_type": "start" if is_first else "session"})
        case ExtensionSwitched(name, scope, on):
            event = "gemini_cli.extension_enable" if on else "gemini_cli.extension_disable"
            signals.event(event, span, {"extension_name": name, "setting_scope": scope})


def _hook(signals: Signals, hook: HookRan, span: Span | None) -> None:
    name = signals.content(hook.name) if hook.name_is_command else hook.name
    about = {"hook_event_name": hook.event, "hook_name": name, "success": hook.succeeded}
    milliseconds, kind = round(hook.seconds * 1000), "runtime" if hook.is_function else "command"
    signals.event("gemini_cli.hook_call", span, {**about, "hook_type": kind, "duration_ms": milliseconds})
    signals.count("gemini_cli.hook_call.count", about)
    signals.measure("gemini_cli.hook_call.latency", "ms", milliseconds, about)


def _routing(signals: Signals, routed: Routed, span: Span | None) -> None:
    route, milliseconds = routed.route, round(routed.seconds * 1000)
    decision = {
        "decision_model": route.model,
        "decision_source": "fallback" if route.trouble else _SOURCES.get(route.why, "default"),
        "approval_mode": signals.common["active_approval_mode"],
    }
    signals.event("gemini_cli.model_routing", span, {**decision, "routing_latency_ms": milliseconds})
    labels = {f"routing.{name}": value for name, value in decision.items()}
    signals.measure("gemini_cli.model_routing.latency", "ms", milliseconds, labels)
    if route.trouble:
        signals.event("gemini_cli.flash_fallback", span, {})


def _retry(signals: Signals, retry: Retrying, span: Span | None) -> None:
    model, milliseconds = {"model": retry.model}, round(retry.pause * 1000)
    if isinstance(retry.error, NoReplyError):
        about = {"attempt_number": retry.failures, "error_type": "no_reply", "retry_delay_ms": milliseconds}
        signals.event("gemini_cli.chat.content_retry", span, about | model)
        signals.count("gemini_cli.chat.content_retry.count", {})
    else:
        cause = str(retry.error.status or "network")
        about = {"attempt": retry.failures, "max_attempts": retry.attempts, "error_type": cause}
        signals.event("gemini_cli.network_retry_attempt", span, {**about, **model, "delay_ms": milliseconds})
        signals.count("gemini_cli.network_retry.count", {**model, "attempt": retry.failures})
