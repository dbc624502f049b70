"""The start of the system prompt, and a word to the model whenever the mode changes what it may do."""

import datetime
import platform
import weakref
from importlib import resources

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin
from acp_server.policy.modes import Mode

_ENTERED_PLAN = "Plan mode is on: investigate and propose a plan. Change nothing."
_LEFT_PLAN = "Plan mode is off: you may make changes again."


class SystemPrompt(Plugin):
    def __init__(self) -> None:
        self._text = (resources.files(__package__) / "system_prompt.md").read_text(encoding="utf-8").strip()
        self._today = datetime.date.today()
        self._planning: weakref.WeakSet[Agent] = weakref.WeakSet()

    async def instructions(self, agent: Agent) -> str:
        facts = f"Folder: {agent.view.workspace.root}\nSystem: {platform.system()}\nDate: {self._today}"
        return f"{self._text}\n\n# Environment\n{facts}"

    async def before_step(self, agent: Agent) -> None:
        planning = agent.controls.mode is Mode.PLAN
        if planning != (agent in self._planning):
            self._planning ^= {agent}
            agent.remind(_ENTERED_PLAN if planning else _LEFT_PLAN)
