"""Keeps checkpoints from the first prompt on. The commands' code is loaded when one is used."""

from collections.abc import Callable, Sequence
from pathlib import Path

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Command, Plugin
from acp_server.plugins.rewind.journal import Checkpoints


class Rewind(Plugin):
    def __init__(self, shadows: Path, covers_commands: Callable[[], bool]) -> None:
        """`shadows` is the folder, within our state folder, for what each conversation's commands changed."""
        self._shadows, self._covers_commands = shadows, covers_commands
        self._checkpoints: Checkpoints | None = None

    def commands(self) -> Sequence[Command]:
        return [
            Command("rewind", "Take the conversation or the files back to before a prompt", self._rewind, "N | undo"),
            Command("restore", "Go back to before one step that changed files", self._restore, "N"),
        ]

    async def before_prompt(self, agent: Agent) -> None:
        # Subagents share the workspace, so their changes reach the session's log too.
        if agent.name is None and self._checkpoints is None:
            self._checkpoints = agent.view.workspace.journal = Checkpoints(agent, self._shadows, self._covers_commands)

    async def close(self) -> None:
        if self._checkpoints:
            await self._checkpoints.close()

    async def _rewind(self, agent: Agent, argument: str) -> str:
        from acp_server.plugins.rewind.commands import rewind

        assert self._checkpoints, "before_prompt comes first"
        return await rewind(agent, argument, self._checkpoints.shadow)

    async def _restore(self, agent: Agent, argument: str) -> str:
        from acp_server.plugins.rewind.commands import restore

        assert self._checkpoints, "before_prompt comes first"
        return await restore(agent, argument, self._checkpoints.shadow)
