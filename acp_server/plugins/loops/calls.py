"""Finds tool calls that repeat with the same results. Pure."""

import json
from collections import deque

from acp_server.plugins.recent import Step

REPEATS = 5
LONGEST_CYCLE = 5


class CallWatch:
    """Looks at single calls, and at whole steps, since one step can hold more calls than the longest cycle."""

    def __init__(self) -> None:
        self._calls: deque[int] = deque(maxlen=REPEATS * LONGEST_CYCLE)
        self._steps: deque[int] = deque(maxlen=REPEATS * LONGEST_CYCLE)

    def add(self, step: Step) -> str | None:
        """What the model has done, if this step completes a loop."""
        if not step.calls:
            return None
        marks = [
            hash((call["name"], json.dumps(call.get("args") or {}, sort_keys=True), result.text, repr(result.media)))
            for call, result in step.calls
        ]
        self._calls.extend(marks)
        self._steps.append(hash(tuple(marks)))
        cycle = _cycle_length(list(self._calls))
        if cycle == 1:
            return f"made the same tool call {REPEATS} times, with the same result"
        if cycle or _cycle_length(list(self._steps)):
            return f"made the same round of tool calls {REPEATS} times, with the same results"
        return None


def _cycle_length(marks: list[int]) -> int:
    """Of the cycle that these end in, or 0."""
    lengths = range(1, min(LONGEST_CYCLE, len(marks) // REPEATS) + 1)
    return next((length for length in lengths if marks[-length * REPEATS :] == marks[-length:] * REPEATS), 0)
