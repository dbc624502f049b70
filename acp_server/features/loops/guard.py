"""Gives a looping model one nudge a prompt, and then stops it."""

import contextlib
from collections import deque
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.events import Stop
from acp_server.agent.plugin import Halt, Plugin
from acp_server.agent.services import Services
from acp_server.base.values import value_type
from acp_server.config.files import packaged_text
from acp_server.conversations.recent_steps import ModelStep, steps_in, words_in
from acp_server.features.loops.calls import CallWatch
from acp_server.features.loops.judge import FIRST_CHECK_AFTER, STEPS_SHOWN, Judge, steps_until_next_check
from acp_server.features.loops.prose import ProseWatch
from acp_server.models.wire import Json, Model, Part, Request

_WAY_OUT = "Tell it what to try instead. If this was no loop, set `model.disableLoopDetection`."
_PROSE = "repeated the same words over and over"


@dataclass
class _Evidence:
    task: str = ""
    read_to: int = 0  # in the log
    calls: CallWatch = field(default_factory=CallWatch)
    latest: deque[ModelStep] = field(default_factory=lambda: deque(maxlen=STEPS_SHOWN))
    steps_to_check: int = FIRST_CHECK_AFTER
    was_nudged: bool = False
    was_cut: bool = False  # the last reply, and the nudge is still to come

    def halt_if_nudged(self, what: str) -> None:
        if self.was_nudged:
            raise Halt(Stop.END_TURN, f"Stopped a loop: despite a warning, the model has {what}. {_WAY_OUT}")

    def nudge(self, agent: Agent, what: str) -> None:
        self.halt_if_nudged(what)
        self.was_nudged, self.was_cut = True, False
        self.calls.start_afresh()
        self.latest.clear()  # or the next check would convict it on the old evidence
        agent.notice(f"This looks like a loop: the model has {what}. Asking it to try another way.")
        agent.remind(packaged_text(__file__, "nudge.md").format(what=what).strip())


class LoopGuard(Plugin):
    def __init__(self, is_on: Callable[[], bool], judge: Judge | None, scratch: Path | None = None) -> None:
        self._is_on, self._judge, self._scratch = is_on, judge, scratch

    async def before_turn(self, agent: Agent, prompt: Sequence[Part]) -> Sequence[Part]:
        evidence = agent.turn.state[_Evidence]
        evidence.task, evidence.read_to, evidence.calls = words_in(prompt), agent.turn.start, CallWatch(self._scratch)
        return prompt

    async def before_step(self, agent: Agent) -> None:
        evidence, entries = agent.turn.state[_Evidence], agent.conversation.entries
        steps, evidence.read_to = steps_in(entries[evidence.read_to :]), len(entries)
        if evidence.was_cut:
            evidence.nudge(agent, _PROSE)
        elif self._is_on():
            for step in steps:
                if what := evidence.calls.add(step) or await self._judged(evidence, step):
                    evidence.nudge(agent, what)

    def around_model(self, agent: Agent, model: Model) -> Model:
        return _Watched(model, agent, agent.turn.state[_Evidence]) if self._is_on() else model

    async def after_answer(self, agent: Agent) -> bool:
        return agent.turn.state[_Evidence].was_cut

    async def _judged(self, evidence: _Evidence, step: ModelStep) -> str | None:
        without_media = [(call, replace(result, media=())) for call, result in step.calls]  # which the judge never sees
        evidence.latest.append(ModelStep(step.words, without_media))
        evidence.steps_to_check -= 1
        if self._judge is None or evidence.steps_to_check > 0:
            return None
        is_stuck, confidence = await self._judge.check(evidence.task, evidence.latest)
        evidence.steps_to_check = steps_until_next_check(confidence)
        return "taken many steps without making progress" if is_stuck else None


@value_type
class _Watched:
    """Ends a reply that repeats itself, as if the model had ended it there."""

    model: Model
    agent: Agent
    evidence: _Evidence

    async def stream(self, request: Request) -> AsyncGenerator[Json, None]:
        answer, thoughts = ProseWatch(), ProseWatch()
        has_answered = repeats = False
        async with contextlib.aclosing(self.model.stream(request)) as chunks:
            async for chunk in chunks:
                yield chunk
                for part in ((chunk.get("candidates") or [{}])[0].get("content") or {}).get("parts") or ():
                    text, is_thought = part.get("text") or "", part.get("thought")
                    has_answered |= bool(part.get("functionCall") or (text.strip() and not is_thought))
                    repeats |= (thoughts if is_thought else answer).add(text)
                if repeats:
                    break
        if repeats:
            self.evidence.halt_if_nudged(_PROSE)
            self.evidence.was_cut = True
            if not has_answered:  # an empty reply is retried within the step
                self.evidence.nudge(self.agent, _PROSE)
            yield {"candidates": [{"finishReason": "STOP"}]}


def build(services: Services) -> list[Plugin]:
    configuration, is_live = services.configuration, not services.options.fake_responses
    judge = Judge(services.model, services.models.availability, services.redactor.hide) if is_live else None
    return [
        StepLimit(lambda: configuration.settings.model.max_session_turns),
        LoopGuard(lambda: not configuration.settings.model.disable_loop_detection, judge, services.scratch),
    ]


class StepLimit(Plugin):
    """`model.maxSessionTurns`. Despite the name it limits one prompt's steps, as in Gemini CLI with an editor."""

    def __init__(self, limit: Callable[[], int]) -> None:
        """A negative limit is none."""
        self._limit = limit

    async def before_step(self, agent: Agent) -> None:
        if 0 <= (limit := self._limit()) <= agent.turn.steps:
            way_out = "Ask it to go on, or raise the limit." if limit else "Use -1 for no limit."
            raise Halt(Stop.MAX_STEPS, f"Stopped at the limit of {limit} that `model.maxSessionTurns` sets. {way_out}")
