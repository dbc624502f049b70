"""What the user sends while a turn runs joins its next step."""

from collections.abc import Sequence

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin
from acp_server.agent.prompt import Piece, expand, shown
from acp_server.conversations.entries import Link, Prompted


class Steering(Plugin):
    """Goes first among the plug-ins, so that the others see the history with these words in it."""

    def __init__(self) -> None:
        self._waiting: list[Sequence[Piece]] = []
        self._listening = False

    def offer(self, pieces: Sequence[Piece]) -> bool:
        """False if no step is left to join."""
        if self._listening:
            self._waiting.append(pieces)
        return self._listening

    async def before_prompt(self, agent: Agent) -> None:
        self._listening = True

    async def before_step(self, agent: Agent) -> None:
        if agent.name:
            return
        self._listening = True
        while self._waiting:
            words = await expand(agent, self._waiting[0])
            agent.conversation.append(Prompted(shown(self._waiting.pop(0)), words.parts, words.seen))

    async def after_answer(self, agent: Agent) -> bool:
        if agent.name:
            return False
        self._listening = bool(self._waiting)
        return self._listening

    def after_prompt(self, agent: Agent) -> None:
        """Words that a stopped turn never took up go to the model with the next prompt."""
        self._listening = False
        while self._waiting:
            words = shown(self._waiting.pop(0))
            if text := " ".join(word.uri if isinstance(word, Link) else word for word in words).strip():
                agent.conversation.append(Prompted(words, [{"text": text}]))
