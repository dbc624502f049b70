"""Finds tool calls that repeat with the same results. Pure."""

import json
import re
from collections import deque
from pathlib import Path

from acp_server.conversations.entries import CallFinished
from acp_server.conversations.recent_steps import ModelStep
from acp_server.models.wire import FunctionCall

REPEATS = 5
LONGEST_CYCLE = 5


class CallWatch:
    """Looks at single calls, and at whole steps, since one step can hold more calls than the longest cycle."""

    def __init__(self, scratch: Path | None = None) -> None:
        """Long output goes to a new file in `scratch` each time, whose name does not make a result differ."""
        self._spilled = re.compile(re.escape(str(scratch)) + r"[^\s\]]*") if scratch else None
        self._calls: deque[int] = deque(maxlen=REPEATS * LONGEST_CYCLE)
        self._steps: deque[int] = deque(maxlen=REPEATS * LONGEST_CYCLE)

    def add(self, step: ModelStep) -> str | None:
        """What the model has done, if this step completes a loop."""
        if not step.calls:
            return None
        marks = [self._mark(call, result) for call, result in step.calls]
        self._calls.extend(marks)
        self._steps.append(hash(tuple(marks)))
        cycle = _cycle_length(list(self._calls))
        if cycle == 1:
            return f"made the same tool call {REPEATS} times, with the same result"
        if cycle or _cycle_length(list(self._steps)):
            return f"made the same round of tool calls {REPEATS} times, with the same results"
        return None

    def start_afresh(self) -> None:
        self._calls.clear()
        self._steps.clear()

    def _mark(self, call: FunctionCall, result: CallFinished) -> int:
        text = self._spilled.sub("", result.text) if self._spilled else result.text
        return hash((call["name"], json.dumps(call.get("args") or {}, sort_keys=True), text, repr(result.media)))


def _cycle_length(marks: list[int]) -> int:
    """The length of their last cycle, or 0."""
    lengths = range(1, min(LONGEST_CYCLE, len(marks) // REPEATS) + 1)
    return next((length for length in lengths if marks[-length * REPEATS :] == marks[-length:] * REPEATS), 0)
