"""Keeps the system prompt as it was first sent, since a provider caches each request by its first bytes.

What a plug-in adds to it later reaches the model as a notice, at the end of the history. It is written afresh only
when the history begins again, or when a line is taken back, which no notice could do.
"""

from acp_server.agent.agent import Agent
from acp_server.conversations.compaction import Summarised
from acp_server.conversations.history import last_notice

_UPDATE = "An update to your instructions, in place of any earlier update."
_NOTHING_MORE = "They are now just as they stand at the start."


class _Prefix:
    system = ""  # as it is sent
    summary: Summarised | None = None  # with which the history began when it was written
    checked: object = None  # what the history's notices were last compared for


class _OfTurn:
    system: str | None = None
    family: object = None  # of the model that it was written for


async def turn_instructions(agent: Agent) -> str:
    """The system prompt of this turn. It is asked for again only if the model, or its window, needs another kind."""
    written, family = agent.turn.state[_OfTurn], agent.family
    if written.system is None or family != written.family:
        written.system, written.family = await instructions(agent), family
    return written.system


async def instructions(agent: Agent) -> str:
    """The system prompt, as the plug-ins would have it now."""
    system = ""
    for plugin in agent.plugins:
        if (section := await plugin.instructions(agent)) not in system:  # a custom prompt may have placed it
            system += f"\n\n{section}" if system else section
    return system


def stable_system(agent: Agent, wanted: str) -> str:
    """The system prompt to send. Whatever `wanted` has beyond that is in the history by then."""
    prefix, history = agent.state[_Prefix], agent.conversation.history
    if prefix.checked == (occasion := (agent.turn.start, wanted, history, history.rewrites)):
        return prefix.system
    prefix.checked = occasion
    goes_on = prefix.system and history.replies and history.summary is prefix.summary
    if (added := additions(prefix.system, wanted) if goes_on else None) is None:
        prefix.system, prefix.summary, added = wanted, history.summary, ""
    if (update := added or _NOTHING_MORE) != (last_notice(history.contents, _UPDATE) or _NOTHING_MORE):
        agent.remind(f"{_UPDATE}\n{update}")
    return prefix.system


def additions(old: str, new: str) -> str | None:
    """The lines that `new` puts among those of `old`, each run with its place. None if it also drops or moves one."""
    kept = [line for line in old.splitlines() if line.strip()]
    runs: dict[int, list[str]] = {}
    found = 0
    for line in new.splitlines():
        if found < len(kept) and line == kept[found]:
            found += 1
        elif line.strip() or found in runs:
            runs.setdefault(found, []).append(line)
    if found < len(kept):
        return None
    return "\n".join(
        "\n".join([f'Added after "{kept[place - 1][-80:]}":' if place else "Added:", *lines]).rstrip()
        for place, lines in runs.items()
    )
