"""Keeps the model picker, and what is known of access to Gemini, up to date. Names what is amiss in `modelConfigs`."""

from collections.abc import Sequence

from anyio.abc import TaskGroup

from acp_server.agent.agent import Agent
from acp_server.agent.events import ControlsChanged
from acp_server.agent.models import Models
from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.agent.user import User
from acp_server.base.told import Told
from acp_server.models.wire import Part

_MAX_PROBLEMS = 20


class ModelPicker(Plugin):
    def __init__(self, models: Models, user: User, tasks: TaskGroup) -> None:
        self._models, self._available_models, self._user, self._tasks = models, models.available_models, user, tasks
        self._shown = self._available_models.choices()
        self._told = Told()

    async def before_prompt(self, agent: Agent) -> None:
        presets = self._available_models.presets()
        for problem in self._told.new_among(presets.problems()[:_MAX_PROBLEMS] if presets else ()):
            agent.notice(problem)

    async def before_turn(self, agent: Agent, prompt: Sequence[Part]) -> Sequence[Part]:
        await self._models.check_access()
        self.show_changes()
        if agent is agent.main:
            self.look_for_installed()
        return prompt

    def look_for_installed(self) -> None:
        """In the background, since the server may be down."""

        async def look() -> None:
            await self._models.find_installed()
            self.show_changes()

        if self._user.present and self._models.local_in_use():
            self._tasks.start_soon(look)

    def show_changes(self) -> None:
        before, self._shown = self._shown, self._available_models.choices()
        if before != self._shown:
            self._user.emit(ControlsChanged())


def build(services: Services) -> list[Plugin]:
    if services.options.fake_responses:
        return []
    picker = ModelPicker(services.models, services.request.user, services.tasks)
    picker.look_for_installed()
    services.configuration.on_change(picker.show_changes)
    return [picker]
