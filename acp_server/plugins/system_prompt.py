"""The start of the system prompt, and a word to the model whenever the mode changes what it may do."""

import datetime
import platform
import weakref
from collections.abc import Sequence
from importlib import resources

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin
from acp_server.models.wire import Content
from acp_server.policy.modes import Mode

_ENTERED_PLAN = "Plan mode is on: investigate and propose a plan. Change nothing."
_LEFT_PLAN = "Plan mode is off: you may make changes again."


class SystemPrompt(Plugin):
    def __init__(self) -> None:
        self._text = (resources.files(__package__) / "system_prompt.md").read_text(encoding="utf-8").strip()
        self._today = datetime.date.today()
        self._has_planned: weakref.WeakSet[Agent] = weakref.WeakSet()

    async def instructions(self, agent: Agent) -> str:
        facts = f"Folder: {agent.view.workspace.root}\nSystem: {platform.system()}\nDate: {self._today}"
        return f"{agent.role or self._text}\n\n# Environment\n{facts}"

    async def before_step(self, agent: Agent) -> None:
        planning = agent.controls.mode is Mode.PLAN
        if planning:
            self._has_planned.add(agent)
        if agent in self._has_planned and planning != _was_told_to_plan(agent.conversation.contents):
            agent.remind(_ENTERED_PLAN if planning else _LEFT_PLAN)


def _was_told_to_plan(contents: Sequence[Content]) -> bool:
    """Read from the history, since a word that was sent once may have been dropped from it."""
    for part in (part for content in reversed(contents) for part in reversed(content["parts"])):
        texts = part["functionResponse"]["response"].values() if "functionResponse" in part else [part.get("text", "")]
        for text in texts:
            entered, left = (text.rfind(f"{word}\n</notice>") for word in (_ENTERED_PLAN, _LEFT_PLAN))
            if entered != left:
                return entered > left
    return False
