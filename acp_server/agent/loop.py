"""The one loop: ask the model, run its calls, and repeat until it has none. Every front end and subagent uses it."""

from collections.abc import Sequence

from acp_server.agent.agent import Agent
from acp_server.agent.events import Stop
from acp_server.agent.gate import run_calls
from acp_server.agent.plugin import Expansion, Halt
from acp_server.agent.prefix import turn_instructions
from acp_server.agent.sampler import sample
from acp_server.conversations.entries import Link, Prompted, Reminded
from acp_server.conversations.history import calls_in
from acp_server.conversations.retries import FirstTry, first_try


async def run_turn(agent: Agent, shown: Sequence[str | Link], prompt: Expansion, *, retry: bool = False) -> Stop:
    """Raises `ModelError`. However it ends, cancelled included, the history can take another prompt."""
    agent.begin_turn()
    try:
        await admit(agent, shown, prompt, opens_turn=True, retry=retry)
        await turn_instructions(agent)  # before a step can change what they say
        while await _step(agent):
            pass
    except Halt as halt:
        if halt.reason:
            agent.notice(halt.reason)
        return halt.stop
    return Stop.END_TURN


async def _step(agent: Agent) -> bool:
    """Whether another step follows."""
    for plugin in agent.plugins:
        await plugin.before_step(agent)
    agent.turn.steps += 1
    if calls := calls_in(await sample(agent)):
        await run_calls(agent, calls)
        return True
    for plugin in agent.plugins:
        if await plugin.after_answer(agent):
            return True
    return False


async def admit(
    agent: Agent, shown: Sequence[str | Link], words: Expansion, *, opens_turn: bool = False, retry: bool = False
) -> None:
    """The one way by which the user's words join a conversation, whether they open a turn or steer it.

    Raises `Halt`, which is a `Refusal` if only these words are turned away. A `retry` does not log them twice.
    """
    parts = await agent.hooks().before_words(agent, words.parts)
    for plugin in agent.plugins if opens_turn else ():
        parts = await plugin.before_turn(agent, parts)
    earlier = first_try(agent.conversation, shown, words.parts) if retry else None
    if earlier is not FirstTry.HELD:
        agent.conversation.append(Prompted(shown, parts, words.seen, again=earlier is FirstTry.RETRACTED))
    elif added := [part["text"] for part in parts if "text" in part and part not in words.parts]:
        agent.conversation.append(Reminded("\n".join(added)))  # a plug-in would not say it again
