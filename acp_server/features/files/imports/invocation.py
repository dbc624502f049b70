"""`move_file` as the model calls it: a plain move, unless a language server knows the files that move."""

import contextlib
import dataclasses
from collections.abc import Sequence

from acp_server.agent.changes import FileChanges, ImportUpdater, ImportUpdates
from acp_server.agent.tool import CallContext, Equivalent, Proposal, Reach, Result, ToolError
from acp_server.base.display import Block, Markdown
from acp_server.base.markdown import inert
from acp_server.features.files.move import Move, MoveParams
from acp_server.policy.tool_names import MOVE_FILE
from acp_server.workspace.changes import Change, plan_renaming
from acp_server.workspace.errors import FileError
from acp_server.workspace.view import View


class MoveWithImports(Move):
    def __init__(self, params: MoveParams, view: View, updaters: Sequence[ImportUpdater]) -> None:
        super().__init__(params, view)
        self._params, self._updaters = params, list(updaters)
        self._together: _Together | None = None

    @property
    def proposals(self) -> Sequence[Proposal]:
        return self._together.proposals if self._together else ()

    async def reach(self) -> Reach:
        updaters, self._updaters = self._updaters, []  # each is asked once
        for updater in updaters:
            with contextlib.suppress(ToolError, FileError):  # `prepare` reports it
                await self.check()
                source, destination = await self.approved_ends()
                contents = [source / path.relative_to(self._source) for path in self._contents or ()]
                if not source.is_symlink() and (updates := await updater(self._view, source, destination, contents)):
                    own = Equivalent(MOVE_FILE, self._params.model_dump(), self.paths, await super().reach())
                    self._together = _Together(self._view, own, updates)
                    break
        together = self._together
        return await together.reach() if together and together.updates.edits else await super().reach()

    async def prepare(self, context: CallContext) -> Sequence[Block]:
        await self.reach()
        plain = await super().prepare(context)
        return [*plain, *await self._together.prepare(context)] if self._together else plain

    async def run(self, context: CallContext) -> Result:
        if not (together := self._together):
            return await super().run(context)
        if together.updates.edits:
            await self.approved_ends()
            result = await together.run(context)
            result = dataclasses.replace(result, text=f"These imports were updated:\n{result.text}")
        else:
            result = await super().run(context)
        if problem := together.updates.problem:
            context.agent.notice(inert(problem))
        leftovers = await together.updates.leftovers(context.agent)
        return result.with_notes([*together.updates.notes, *filter(None, [problem]), *leftovers])


class _Together(FileChanges):
    is_derived = True
    title = ""  # the card is the move's

    def __init__(self, view: View, move: Equivalent, updates: ImportUpdates) -> None:
        super().__init__(view)
        self._move, self.updates = move, updates

    async def plan(self) -> Sequence[Change]:
        return [await plan_renaming(self._workspace, *self._move.paths), *self.updates.edits]

    async def equivalents(self) -> Sequence[Equivalent]:
        return [self._move, *map(self._equivalent, self.updates.edits)]

    async def prepare(self, context: CallContext) -> Sequence[Block]:
        """What follows the move's own words."""
        _, *diffs = await super().prepare(context)
        return [*(Markdown(inert(note)) for note in (*self.updates.notes, self.updates.problem) if note), *diffs]
