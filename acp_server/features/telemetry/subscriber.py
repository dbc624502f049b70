"""Listens to a session and records what it hears. It changes nothing, and waits for nothing."""

import contextlib
import logging
import time
from collections.abc import Iterator
from contextvars import ContextVar

from acp_server import NAME
from acp_server.agent.agent import Agent
from acp_server.agent.events import CallEnded
from acp_server.agent.observations import CallAnswered, CallBegan, Observation
from acp_server.conversations.compaction import Summarised
from acp_server.conversations.entries import Entry, Prompted, Replied, Rewound
from acp_server.features.telemetry.observations import record_occurrence
from acp_server.features.telemetry.requests import record_request
from acp_server.features.telemetry.signals import Attributes, Signals
from acp_server.features.telemetry.work import Prompt, Subagent, ToolCall, Work
from acp_server.models.meter import Meter, MeteredRequest
from acp_server.policy.modes import Mode

log = logging.getLogger(__name__)


@contextlib.contextmanager
def _harmless() -> Iterator[None]:
    try:
        yield
    except Exception:
        log.exception("Telemetry could not record something")


class Subscriber:
    def __init__(self, signals: Signals, agent: Agent, meter: Meter, configuration: Attributes) -> None:
        """Listens from now until `leave`."""
        self.signals, self._agent, self._meter = signals, agent, meter
        # Each task has its own, so calls that run together keep their own requests and subagents.
        self._latest: ContextVar[Work | None] = ContextVar("work", default=None)
        self._prompt: Prompt | None = None
        self._calls: dict[str, ToolCall] = {}
        self._prompts = 0
        self._tokens: int | None = None
        self._lines = meter.stats.lines_added, meter.stats.lines_removed
        self._mode, self._mode_since, self._model = agent.controls.mode, time.monotonic(), agent.controls.model

        agent.conversation.listeners.append(self._logged)
        meter.listeners.append(self._requested)
        signals.common |= {"session.id": agent.conversation.id, "active_approval_mode": self._mode.value}
        controls = {"model": self._model, "approval_mode": self._mode.value}
        signals.event("gemini_cli.config", None, {**configuration, **controls})
        signals.count("gemini_cli.session.count", {})

    def leave(self) -> None:
        self._agent.conversation.listeners.remove(self._logged)
        self._meter.listeners.remove(self._requested)
        self.end_prompt()
        self._record_time_in_mode()
        self._event("gemini_cli.conversation_finished", {"approvalMode": self._mode.value, "turnCount": self._prompts})

    def begin_prompt(self) -> None:
        self.follow_controls()
        self._prompts += 1
        self._prompt = Prompt(self.signals, NAME, f"{self._agent.conversation.id}########{self._prompts}")
        self._latest.set(self._prompt)

    def begin_turn(self, agent: Agent) -> None:
        if agent.name and isinstance(call := self._current(), ToolCall):
            call.subagent = Subagent(self.signals, agent.name, call)
            self._latest.set(call.subagent)

    def call_ran(self) -> None:
        work = self._current()
        work = work.parent if isinstance(work, Subagent) else work
        if isinstance(work, ToolCall):
            work.decision = work.decision or "auto_accept"

    def end_prompt(self) -> None:
        self.follow_controls()
        if self._prompt and self._prompt.is_open:
            self._prompt.end()

    @_harmless()
    def observe(self, observation: Observation) -> None:
        match observation:
            case CallBegan(event, server):
                self._calls[event.card.id] = ToolCall(self.signals, event, self._current(), server)
                self._latest.set(self._calls[event.card.id])
            case CallAnswered(card_id, chosen):
                self._calls[card_id].answered(chosen)
            case CallEnded(card):
                stats, (added, removed) = self._meter.stats, self._lines
                self._lines = stats.lines_added, stats.lines_removed
                lines = {"added": stats.lines_added - added, "removed": stats.lines_removed - removed}
                self._calls.pop(card.id).end(observation, lines)
            case _:
                work = self._current()
                span, prompt_id = (work.span, work.prompt_id) if work else (None, None)
                record_occurrence(self.signals, observation, span, prompt_id)

    @_harmless()
    def _logged(self, entry: Entry) -> None:
        match entry:
            case Prompted(shown, parts):
                text = " ".join(piece if isinstance(piece, str) else piece.uri for piece in shown)
                word = next(iter(text.split(maxsplit=1)), "")
                if word.startswith("/") and word[1:] in self._agent.commands():
                    self._event("gemini_cli.slash_command", {"command": word[1:]})
                if parts:
                    prompt_id = self._prompt.prompt_id if self._prompt else None
                    about = {"prompt_length": len(text), "prompt_id": prompt_id, "prompt": self.signals.content(text)}
                    self._event("gemini_cli.user_prompt", about)
            case Replied(usage=usage) if usage.input:
                self._tokens = usage.input + usage.output
            case Summarised():
                self._event("gemini_cli.chat_compression", {"tokens_before": self._tokens})
                self.signals.count("gemini_cli.chat_compression", {})
            case Rewound(0):  # `/clear`
                self._tokens = 0
            case Rewound():
                self._event("gemini_cli.rewind", {})

    @_harmless()
    def _requested(self, exchange: MeteredRequest) -> None:
        work = self._current()
        if isinstance(work, Prompt) and not exchange.request.aside:
            work.error_type = exchange.error.fault.name.lower() if exchange.error else None
        if isinstance(work, Subagent) and exchange.finished and not exchange.request.aside:
            work.turns += 1
        record_request(self.signals, exchange, work.span if work else None, work.prompt_id if work else None)

    def follow_controls(self) -> None:
        controls = self._agent.controls
        if controls.mode is not self._mode:
            mode = controls.mode.value
            self._record_time_in_mode()
            self._event("approval_mode_switch", {"from_mode": self._mode.value, "to_mode": mode})
            if self._mode is Mode.PLAN and self._current():  # inside a turn, so by an approved plan
                self._event("plan_execution", {"approval_mode": mode})
                self.signals.count("gemini_cli.plan.execution.count", {"approval_mode": mode})
            self._mode, self._mode_since = controls.mode, time.monotonic()
            self.signals.common["active_approval_mode"] = mode
        if controls.model != self._model:
            self._model = controls.model
            self._event("gemini_cli.slash_command.model", {"model_name": self._model})
            chosen = {"slash_command.model.model_name": self._model}
            self.signals.count("gemini_cli.slash_command.model.call_count", chosen)

    def _record_time_in_mode(self) -> None:
        milliseconds = round((time.monotonic() - self._mode_since) * 1000)
        self._event("approval_mode_duration", {"mode": self._mode.value, "duration_ms": milliseconds})

    def _current(self) -> Work | None:
        """The innermost work of this task that has not ended."""
        work = self._latest.get()
        while work and not work.is_open:
            work = work.parent
        return work

    def _event(self, name: str, attributes: Attributes) -> None:
        work = self._current()
        self.signals.event(name, work.span if work else None, attributes)
