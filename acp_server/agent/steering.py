"""What the user sends while a turn runs joins its next step."""

from collections.abc import Sequence

import anyio

from acp_server.agent.agent import Agent
from acp_server.agent.loop import admit
from acp_server.agent.plugin import Expansion, Halt, Plugin, Refusal
from acp_server.agent.prompt import Media, Piece, expand, shown
from acp_server.conversations.entries import Link, Prompted

LEFT_OVER_SECONDS = 5  # for hooks to judge what a stopped turn never took up, since the editor is waiting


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
        if not agent.name:
            self._listening = True
            await self._take_up(agent)

    async def after_answer(self, agent: Agent) -> bool:
        if agent.name:
            return False
        self._listening = await self._take_up(agent)
        return self._listening

    async def finish(self, agent: Agent) -> None:
        """Words that a stopped turn never took up go to the model with the next prompt, with media but no files."""
        self._listening = False
        if not self._waiting:
            return
        with anyio.move_on_after(LEFT_OVER_SECONDS, shield=True):
            while self._waiting:
                words = shown(self._waiting[0])
                text = " ".join(word.uri if isinstance(word, Link) else word for word in words).strip()
                media = [piece.part for piece in self._waiting[0] if isinstance(piece, Media)]
                try:
                    await self._admit_first(agent, Expansion([{"text": text}, *media] if text else media))
                except Halt as halt:
                    agent.notice(halt.reason)
        while self._waiting:
            agent.conversation.append(Prompted(shown(self._waiting.pop(0)), ()))
            agent.notice("Your last message was not passed on, since its hooks had not finished. Send it again.")

    async def _take_up(self, agent: Agent) -> bool:
        """Whether any joined the history."""
        joined = False
        while self._waiting:
            joined |= await self._admit_first(agent, await expand(agent, self._waiting[0]))
        return joined

    async def _admit_first(self, agent: Agent, words: Expansion) -> bool:
        """Admit the first queued words. They leave the queue last, so a cancel keeps them."""
        try:
            await admit(agent, shown(self._waiting[0]), words)
        except Halt as halt:
            del self._waiting[0]
            if not isinstance(halt, Refusal):
                raise
            agent.notice(f"Your message was not passed on. {halt.reason}")
            return False
        del self._waiting[0]
        return True
