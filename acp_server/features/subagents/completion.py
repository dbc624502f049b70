"""What a subagent has beyond the session's plug-ins: `complete_task`, and its limit on steps."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from acp_server.agent.agent import Agent
from acp_server.agent.events import Stop
from acp_server.agent.plugin import Halt, Plugin
from acp_server.agent.tool import CallContext, Invocation, Params, Result, Tool, define
from acp_server.base.display import Kind
from acp_server.features.subagents.definition import Definition
from acp_server.features.subagents.registry import prompt_text


class CompletionPlugin(Plugin):
    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self.complete_task = define("complete_task", Kind.THINK, _Outcome, lambda given, _: _Complete(self, given))
        self.steps_left = definition.max_turns
        self.report = ""
        self.fell_short = ""  # how, if the agent deserves a last chance

    def tools(self) -> Sequence[Tool]:
        return [self.complete_task]

    async def instructions(self, agent: Agent) -> str:
        return prompt_text("errand").format(turns=self._definition.max_turns, minutes=self._definition.minutes)

    async def before_step(self, agent: Agent) -> None:
        if self.report:
            raise Halt(Stop.END_TURN)
        if not self.steps_left:
            self.fell_short = f"reached the limit of {self._definition.max_turns} turns"
            raise Halt(Stop.MAX_STEPS)
        self.steps_left -= 1

    async def after_answer(self, agent: Agent) -> bool:
        self.fell_short = "stopped without calling `complete_task`"
        return False


def _as_text(value: Any) -> str:
    """A model that was asked for structured findings may send them as they are."""
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=1)


class _Outcome(Params):
    result: Annotated[str, Field(min_length=1), BeforeValidator(_as_text)] = Field(description="Your whole report.")


class _Complete(Invocation):
    title = "Report"

    def __init__(self, completion: CompletionPlugin, outcome: _Outcome) -> None:
        self._completion, self._outcome = completion, outcome

    async def run(self, context: CallContext) -> Result:
        self._completion.report = "\n\n".join(filter(None, [self._completion.report, self._outcome.result]))
        return Result("Reported.")
