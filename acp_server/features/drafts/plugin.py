"""Gives the workspace its draft in the mode `draft`, and sees that no work in it is left behind unasked.

Code is loaded when it is first needed.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from functools import cached_property
from typing import TYPE_CHECKING

from acp_server.agent.agent import Agent, DraftKeeper, OwnDraft
from acp_server.agent.plugin import Call, Command, Plugin
from acp_server.agent.services import Services
from acp_server.agent.tool import Result
from acp_server.base.display import Block, Markdown
from acp_server.conversations.checkpoints import DraftChanged, SubdraftChanged
from acp_server.conversations.store import Store
from acp_server.policy.modes import Mode
from acp_server.policy.places import Places
from acp_server.policy.tool_names import SHELL

if TYPE_CHECKING:
    from acp_server.features.drafts.subagents import SubagentDrafts
    from acp_server.features.drafts.turns import DraftTurns
    from acp_server.workspace.draft.draft import Draft


class Drafts(Plugin, DraftKeeper):
    def __init__(self, agent: Agent, store: Store, places: Places, hide: Callable[[str], str]) -> None:
        self._agent, self._store, self._places, self._hide = agent, store, places, hide
        self._has_had_a_draft = any(
            isinstance(entry, DraftChanged | SubdraftChanged) for entry in agent.conversation.entries
        )

    @cached_property
    def draft(self) -> "Draft":
        """The conversation's, whatever the mode."""
        from acp_server.features.drafts.log import open_draft

        self._has_had_a_draft, conversation = True, self._agent.conversation
        blobs = self._store.draft_blobs(conversation.id)
        return open_draft(self._agent.view.workspace, conversation, blobs, self._store.draft_folder(conversation.id))

    def own_draft(self) -> AbstractAsyncContextManager[OwnDraft]:
        return self._of_subagents.open()

    def kept_aside(self) -> "Draft | None":
        return self.draft if self._has_had_a_draft and not self._agent.view.workspace.draft else None

    def commands(self) -> Sequence[Command]:
        return [
            Command("apply", "Merge the draft into your files", self._apply, "[PATH…]"),
            Command("discard", "Drop the draft, or part of it", self._discard, "[PATH…]"),
        ]

    async def before_prompt(self, agent: Agent) -> None:
        if self._is_in_use and not agent.caller:
            await self._of_subagents.join_unfinished()
            self._turns.before_prompt()

    async def before_step(self, agent: Agent) -> None:
        if self._is_in_use:
            await self._turns.before_step(agent)

    async def review(self, agent: Agent, call: Call) -> Sequence[Block]:
        is_real = call.tool.mcp_server and not call.tool.kind.only_looks and agent.view.workspace.draft
        return [Markdown("This tool acts on your real files and machine, not on the draft.")] if is_real else ()

    async def after_call(self, agent: Agent, call: Call, result: Result) -> Result:
        if (
            call.tool.name == SHELL
            and result.output is not None
            and self._is_in_use
            and agent.view.workspace.draft is self.draft
        ):
            from acp_server.features.drafts.checks import checked
            from acp_server.policy.shell import only_looks

            line = self._hide(str(call.args.get("command")))
            if not (call.args.get("is_background") or only_looks(line)):
                self._agent.conversation.append(checked(line, failed=result.failed))
        return result

    async def after_answer(self, agent: Agent) -> bool:
        if self._is_in_use and not agent.caller:
            await self._turns.sum_up()
        return False

    def after_prompt(self, agent: Agent) -> None:
        if self._is_in_use and not agent.caller:
            self._turns.after_prompt()

    @property
    def _is_in_use(self) -> bool:
        return self._has_had_a_draft or self._agent.controls.in_draft

    @cached_property
    def _turns(self) -> "DraftTurns":
        from acp_server.features.drafts.turns import DraftTurns

        return DraftTurns(self._agent, self.draft, self._places)

    @cached_property
    def _of_subagents(self) -> "SubagentDrafts":
        from acp_server.features.drafts.subagents import SubagentDrafts

        return SubagentDrafts(self._agent, self.draft, self._store.draft_blobs(self._agent.conversation.id))

    async def _apply(self, agent: Agent, argument: str) -> str:
        from acp_server.features.drafts.commands import apply

        return await apply(agent, self.draft, self._places, argument) if self._is_in_use else _no_draft()

    async def _discard(self, agent: Agent, argument: str) -> str:
        from acp_server.features.drafts.commands import discard

        return discard(agent, self.draft, argument) if self._is_in_use else _no_draft()


def _no_draft() -> str:
    return f"There is no draft. In the mode `{Mode.DRAFT}`, the agent works in one until you apply it."


def build(services: Services) -> list[Plugin]:
    return [Drafts(services.agent, services.store, services.places, services.store.hide)]
