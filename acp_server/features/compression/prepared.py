"""A summary that is written while the agent works on, so that it is ready before the window needs it."""

import contextlib
from collections.abc import Awaitable, Callable

import anyio

from acp_server.agent.agent import Agent
from acp_server.config.files import ConfigError
from acp_server.conversations.compaction import Summarised
from acp_server.conversations.entries import Entry, Retracted, Rewound
from acp_server.models.errors import ModelError
from acp_server.models.wire import Request


class PreparedSummary:
    """Of the exchanges up to `through`. It is given up as soon as the log makes it untrue."""

    def __init__(self, agent: Agent, request: Request, through: int) -> None:
        self.through, self.text = through, ""  # no text if it failed
        self.done = anyio.Event()
        self._agent, self._provider = agent, agent.controls.available_models.provider(request)
        self._scope = anyio.CancelScope()
        agent.conversation.listeners.append(self._on_entry)

    async def write(self, summarise: Callable[[], Awaitable[str]]) -> None:
        """A failure is met again, and reported, when the summary is due."""
        with self._scope, contextlib.suppress(ModelError, ConfigError):
            self.text = await summarise()
        self.done.set()

    def suits(self, request: Request) -> bool:
        """Whether it still holds, and this step goes to the provider that wrote it."""
        provider = self._agent.controls.available_models.provider(request)
        return provider == self._provider and not self._scope.cancel_called

    def drop(self) -> None:
        self._scope.cancel()
        self._agent.conversation.listeners.remove(self._on_entry)

    def _on_entry(self, entry: Entry) -> None:
        if isinstance(entry, Rewound | Summarised | Retracted):
            self._scope.cancel()
