"""Keeps the model picker, and what is known of access to Gemini, up to date. Names what is amiss in `modelConfigs`."""

from collections.abc import Awaitable, Callable, Sequence

from acp_server.agent.agent import Agent
from acp_server.agent.events import ControlsChanged
from acp_server.agent.plugin import Plugin
from acp_server.agent.user import User
from acp_server.models.available import Lineup
from acp_server.models.wire import Part

_MAX_PROBLEMS = 20


class LineupFollower(Plugin):
    def __init__(self, lineup: Lineup, check_access: Callable[[], Awaitable[None]], user: User) -> None:
        self._lineup, self._check_access, self._user = lineup, check_access, user
        self._shown = lineup.choices()
        self._told: Sequence[str] = ()

    async def before_prompt(self, agent: Agent) -> None:
        presets = self._lineup.presets()
        told, self._told = self._told, presets.problems()[:_MAX_PROBLEMS] if presets else ()
        for problem in self._told:
            if problem not in told:
                agent.notice(problem)

    async def before_turn(self, agent: Agent, prompt: Sequence[Part]) -> Sequence[Part]:
        await self._check_access()
        self.show_changes()
        return prompt

    def show_changes(self) -> None:
        before, self._shown = self._shown, self._lineup.choices()
        if before != self._shown:
            self._user.emit(ControlsChanged())
