"""What goes with a conversation's log: its title, its controls, the context meter, and a flush after each prompt."""

from collections.abc import Callable

import anyio
from anyio.abc import TaskGroup

from acp_server.agent.agent import Agent
from acp_server.agent.events import Compacted
from acp_server.agent.plugin import Plugin
from acp_server.agent.replay import context_used
from acp_server.agent.resuming import remember_controls
from acp_server.conversations.compaction import Summarised
from acp_server.conversations.entries import Entry, Link, Prompted


class StoringPlugin(Plugin):
    def __init__(self, sync: Callable[[], None], tasks: TaskGroup, hide: Callable[[str], str]) -> None:
        self._sync, self._tasks, self._hide = sync, tasks, hide

    def watch(self, agent: Agent) -> None:
        agent.conversation.listeners.append(lambda entry: self._on_entry(agent, entry))

    async def before_prompt(self, agent: Agent) -> None:
        remember_controls(agent)

    def after_prompt(self, agent: Agent) -> None:
        remember_controls(agent)
        self._tasks.start_soon(anyio.to_thread.run_sync, self._sync)

    def _on_entry(self, agent: Agent, entry: Entry) -> None:
        match entry:
            case Prompted(shown, parts) if parts and not agent.conversation.title:
                words = " ".join(f"@{word.name}" if isinstance(word, Link) else word for word in shown)
                agent.set_title(self._hide(words))  # a secret that the title cut short would not be recognised
            case Summarised(summary=summary):
                agent.user.emit(Compacted(summary))
            case _ if used := context_used(entry, agent.controls.available_models):
                agent.user.emit(used)
