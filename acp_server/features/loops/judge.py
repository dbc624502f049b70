"""Asks models whether a long turn is stuck in a way that no exact repetition shows."""

import json
import logging
from collections.abc import Sequence

import anyio
from pydantic import BaseModel, ConfigDict, Field

from acp_server.base.values import value_type
from acp_server.config.files import packaged_text
from acp_server.conversations.recent_steps import Hide, ModelStep, as_json, gist
from acp_server.models.catalog import resolve_model
from acp_server.models.errors import Fault, ModelError
from acp_server.models.routes import Availability, Unavailability
from acp_server.models.side_requests import ask_aside_for
from acp_server.models.wire import LOOP_CHECK, Json, Model, Request

FIRST_CHECK_AFTER = 30
SHORTEST_GAP, LONGEST_GAP = 5, 15
STEPS_SHOWN = 20
CONFIDENT = 0.9
PATIENCE_SECONDS = 30
_CALLS_SHOWN = 8  # of a step
_TASK_CHARACTERS = 2000
_TEXT_CHARACTERS = 400

log = logging.getLogger(__name__)


class _Opinion(BaseModel):
    model_config = ConfigDict(defer_build=True)

    reason: str = ""
    confidence: float = Field(ge=0, le=1)


def steps_until_next_check(confidence: float) -> int:
    return round(LONGEST_GAP - (LONGEST_GAP - SHORTEST_GAP) * confidence)


@value_type
class Judge:
    model: Model
    availability: Availability
    hide: Hide

    async def check(self, task: str, steps: Sequence[ModelStep]) -> tuple[bool, float]:
        """Whether two models are sure of a loop, and the confidence of the first. No answer means no loop."""
        facts = as_json({"task": gist(task, _TASK_CHARACTERS, self.hide), "steps": list(map(self._account, steps))})
        first = second = 0.0
        with anyio.move_on_after(PATIENCE_SECONDS):
            first = await self._confidence(["flash-lite"], facts)
            if first >= CONFIDENT:
                second = await self._confidence(["pro", "flash"], facts)
        return second >= CONFIDENT, first

    async def _confidence(self, aliases: Sequence[str], facts: str) -> float:
        """Ask each model in turn, until one answers."""
        system = packaged_text(__file__, "judge.md")
        for name in map(resolve_model, aliases):
            if name in self.availability.troubles():
                continue
            request = Request(name, [{"role": "user", "parts": [{"text": facts}]}], system, purpose=LOOP_CHECK)
            try:
                return (await ask_aside_for(_Opinion, self.model, request)).confidence
            except ModelError as error:
                log.info("A loop check failed: %s", error.cause)
                if error.fault is Fault.QUOTA:
                    self.availability.note(name, Unavailability.QUOTA, error.wait)
        return 0

    def _account(self, step: ModelStep) -> Json:
        def short(text: str) -> str:
            return gist(text, _TEXT_CHARACTERS, self.hide)

        calls = [
            {"tool": call["name"], "args": short(json.dumps(call.get("args"))), "result": short(result.text)}
            for call, result in step.calls[:_CALLS_SHOWN]
        ]
        return {"said": short(step.words), "calls": calls}
