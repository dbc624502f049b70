"""The project's instruction files, in the system prompt."""

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin
from acp_server.context.instructions import read_instructions


class Instructions(Plugin):
    def __init__(self) -> None:
        self._reported: set[str] = set()

    async def instructions(self, agent: Agent) -> str:
        text, problems = await read_instructions(agent.view.workspace)
        for problem in set(problems) - self._reported:
            self._reported.add(problem)
            agent.notice(problem)
        return text
