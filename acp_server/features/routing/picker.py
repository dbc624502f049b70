"""Keeps the model picker, and what is known of access to Gemini, up to date. Names what is amiss in `modelConfigs`."""

from collections.abc import Awaitable, Callable, Sequence

from acp_server.agent.agent import Agent
from acp_server.agent.events import ControlsChanged
from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.agent.user import User
from acp_server.base.told import Told
from acp_server.models.available import AvailableModels
from acp_server.models.wire import Part

_MAX_PROBLEMS = 20


class ModelPicker(Plugin):
    def __init__(
        self, available_models: AvailableModels, check_access: Callable[[], Awaitable[None]], user: User
    ) -> None:
        self._available_models, self._check_access, self._user = available_models, check_access, user
        self._shown = available_models.choices()
        self._told = Told()

    async def before_prompt(self, agent: Agent) -> None:
        presets = self._available_models.presets()
        for problem in self._told.new_among(presets.problems()[:_MAX_PROBLEMS] if presets else ()):
            agent.notice(problem)

    async def before_turn(self, agent: Agent, prompt: Sequence[Part]) -> Sequence[Part]:
        await self._check_access()
        self.show_changes()
        return prompt

    def show_changes(self) -> None:
        before, self._shown = self._shown, self._available_models.choices()
        if before != self._shown:
            self._user.emit(ControlsChanged())


def build(services: Services) -> list[Plugin]:
    if services.options.fake_responses:
        return []
    picker = ModelPicker(services.models.available_models, services.models.check_access, services.request.user)
    services.configuration.on_change(picker.show_changes)
    return [picker]
