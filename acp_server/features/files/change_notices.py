"""Tells the model when someone else has changed a file that it has seen."""

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin


class ChangeNotices(Plugin):
    async def before_step(self, agent: Agent) -> None:
        # Asking the editor about each file is affordable once a turn; later steps rely on the disk's watcher.
        if (notice := await agent.view.news.changes(agent.turn.steps == 0)).text:
            agent.remind(notice.text, notice.seen)
