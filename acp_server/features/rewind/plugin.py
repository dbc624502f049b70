"""Keeps checkpoints from the first prompt on, and asks before a command that they cannot undo.

Code is loaded when it is first needed.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import anyio.to_thread

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Call, Command, Plugin
from acp_server.agent.services import Services
from acp_server.agent.tool import Result
from acp_server.base.threads import in_thread
from acp_server.config.paths import state_dir
from acp_server.conversations.checkpoints import Relocated, RewindStarted
from acp_server.features.files.delete import Delete
from acp_server.features.rewind.journal import Checkpoints, StartSoon
from acp_server.features.shell.command_tool import RunCommand
from acp_server.features.shell.results import CommandResult
from acp_server.policy.modes import Mode

if TYPE_CHECKING:
    from acp_server.features.rewind.shadow import Shadow

_TURNED_OFF = "`general.checkpointing.enabled` is off."


class Rewind(Plugin):
    def __init__(self, shadows: Path, covers_commands: Callable[[], bool], start_soon: StartSoon) -> None:
        """`shadows` is the folder, within our state folder, for what each conversation's commands changed."""
        self._shadows, self._covers_commands, self._start_soon = shadows, covers_commands, start_soon
        self.journal: Checkpoints | None = None
        self._has_begun = False

    def commands(self) -> Sequence[Command]:
        return [
            Command(
                "rewind", "Take the conversation or the files back to before a prompt", self._go_back, "N [all] | undo"
            ),
            Command(
                "restore",
                "Go back to before one step that changed files",
                partial(self._go_back, by_step=True),
                "N [all]",
            ),
        ]

    async def before_prompt(self, agent: Agent) -> None:
        # Subagents share the workspace, so their changes reach the session's log too.
        if agent.name is None and self.journal is None:
            self.journal = Checkpoints(agent, self._shadows, self._covers_commands, self._start_soon)
            if any(isinstance(entry, RewindStarted) for entry in agent.conversation.entries):
                from acp_server.features.rewind.unfinished import report_unfinished_rewind

                report_unfinished_rewind(agent)

    async def instructions(self, agent: Agent) -> str:
        """The model's own earlier words still name the old folder."""
        root = agent.view.workspace.root
        sources = {entry.source for entry in agent.conversation.entries if isinstance(entry, Relocated)} - {str(root)}
        if not sources:
            return ""
        return (
            f"Earlier in this conversation the project was at {' and '.join(sorted(sources))}. "
            f"Work only on the one that is open now, at {root}."
        )

    async def before_step(self, agent: Agent) -> None:
        """The first snapshot is taken while the model thinks, once it has used a tool: mere talk needs none."""
        if self.journal:
            self.journal.pace.release()
        is_due = agent.turn.steps > 0 and not self._has_begun
        if is_due and self._covers_commands() and agent.controls.mode not in (Mode.PLAN, Mode.DRAFT):
            self._has_begun = True
            self._checkpoints.prepare(agent.view.workspace.roots())

    async def before_call(self, agent: Agent, call: Call) -> None:
        run, mode = call.invocation, agent.controls.mode
        if self.journal and call.tool.kind.only_looks and run.paths:
            self.journal.pace.hold()
        elif self.journal:
            self.journal.pace.release()
        if isinstance(run, Delete) and run.loss and mode is not Mode.YOLO:
            call.ask(f"`/rewind` cannot bring this file back: it is {run.loss}.")
        if not isinstance(run, RunCommand) or mode in (Mode.YOLO, Mode.PLAN):
            return
        from acp_server.features.rewind.losses import warning
        from acp_server.policy.shell import only_looks

        if await anyio.to_thread.run_sync(only_looks, run.command.line):
            return
        folders = run.may_write
        if text := await in_thread(warning, run.command.line, run.command.cwd, folders, agent.view.workspace.display):
            call.ask(text)
        if mode is Mode.SANDBOXED:
            covered = self._covers_commands()
            if obstacle := await self._checkpoints.commands.obstacle(folders) if covered else _TURNED_OFF:
                call.ask(f"This command has no checkpoint, so `/rewind` cannot undo it. {obstacle}")
        else:
            self._checkpoints.prepare(folders)

    async def after_call(self, agent: Agent, call: Call, result: Result) -> Result:
        run, job = call.invocation, call.own_result.job if isinstance(call.own_result, CommandResult) else None
        if isinstance(run, RunCommand) and job and await self._checkpoints.covers(run.command.line):
            self._checkpoints.commands.follow(job, run.command.line, run.command.cwd)
        return result

    async def settled_shadow(self, agent: Agent) -> "Shadow":
        """The files kept for commands, once those that are over are on record. This may come before any prompt."""
        await self.before_prompt(agent)
        await self._checkpoints.commands.settle()
        return self._checkpoints.commands.shadow

    async def close(self) -> None:
        if self.journal:
            self.journal.close()

    @property
    def _checkpoints(self) -> Checkpoints:
        assert self.journal, "before_prompt comes first"
        return self.journal

    async def _go_back(self, agent: Agent, argument: str, *, by_step: bool = False) -> str:
        from acp_server.features.rewind.commands import restore, rewind

        return await (restore if by_step else rewind)(agent, argument, await self.settled_shadow(agent))


def journal_among(plugins: Sequence[Plugin]) -> Checkpoints | None:
    """What records the workspace's changes. There is none before the first prompt, and no change either."""
    return next((plugin.journal for plugin in plugins if isinstance(plugin, Rewind)), None)


def build(services: Services) -> list[Plugin]:
    def covers_commands() -> bool:
        return services.configuration.settings.general.checkpointing.enabled

    return [Rewind(state_dir() / "checkpoints", covers_commands, services.tasks.start_soon)]
