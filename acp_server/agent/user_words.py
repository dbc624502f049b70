"""The one way by which the user's words join a conversation, whether they open a turn or steer it."""

from collections.abc import Sequence

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Expansion
from acp_server.conversations.entries import Link, Prompted


async def admit(agent: Agent, shown: Sequence[str | Link], words: Expansion, *, opens_turn: bool = False) -> None:
    """Raises `Halt`, which is a `Refusal` if only these words are turned away."""
    parts = await agent.hooks().before_words(agent, words.parts)
    for plugin in agent.plugins if opens_turn else ():
        parts = await plugin.before_turn(agent, parts)
    agent.conversation.append(Prompted(shown, parts, words.seen))
