"""`model.maxSessionTurns`. Despite the name it limits the steps of one prompt, as Gemini CLI's does in an editor."""

from collections.abc import Callable

from acp_server.agent.agent import Agent
from acp_server.agent.events import Stop
from acp_server.agent.plugin import Halt, Plugin


class StepLimit(Plugin):
    def __init__(self, limit: Callable[[], int]) -> None:
        """A negative limit is none."""
        self._limit = limit

    async def before_step(self, agent: Agent) -> None:
        if 0 <= (limit := self._limit()) <= agent.turn.steps:
            way_out = "Ask it to go on, or raise the limit." if limit else "Use -1 for no limit."
            raise Halt(Stop.MAX_STEPS, f"Stopped at the limit of {limit} that `model.maxSessionTurns` sets. {way_out}")
