"""Tells the model when someone else has changed a file that it has seen."""

import weakref
from collections.abc import Sequence

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin
from acp_server.models.wire import Part


class ChangeNotices(Plugin):
    def __init__(self) -> None:
        self._starting: weakref.WeakSet[Agent] = weakref.WeakSet()

    async def before_turn(self, agent: Agent, prompt: Sequence[Part]) -> Sequence[Part]:
        self._starting.add(agent)
        return prompt

    async def before_step(self, agent: Agent) -> None:
        # Asking the editor about each file is affordable once a turn; later steps rely on the disk's watcher.
        thorough = agent in self._starting
        self._starting.discard(agent)
        if (notice := await agent.view.news.changes(thorough)).text:
            agent.remind(notice.text, notice.seen)
