"""A patch as a set of changes. Each file's is planned by the plain tool for it, and so meets that tool's checks."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from acp_server.agent.changes import FileChanges, check_size
from acp_server.agent.tool import CallContext, Equivalent, Proposal, Reach, Result, TextOf, ToolError
from acp_server.base.display import Location
from acp_server.features.files.edit import Replace, ReplaceParams, Write, WriteParams
from acp_server.features.files.move import Move, MoveParams
from acp_server.features.files.patch.hunks import Hunks, MaskedHunks
from acp_server.features.files.patch.parser import FilePatch, parse
from acp_server.policy.tool_names import DELETE_FILE, MOVE_FILE, REPLACE, WRITE_FILE
from acp_server.workspace.changes import Change, plan_removal, plan_renaming
from acp_server.workspace.errors import FileError
from acp_server.workspace.many_files import read_each
from acp_server.workspace.masked import MaskedQuote
from acp_server.workspace.view import Edit, Quote, View


class _Update(Replace):
    def __init__(self, file: FilePatch, view: View) -> None:
        old, new = ("\n".join(line for hunk in file.hunks for line in getattr(hunk, side)) for side in ("old", "new"))
        super().__init__(ReplaceParams(file_path=file.name, old_string=old, new_string=new), view)
        self._hunks = file.hunks

    async def _plan(self) -> Edit:
        return await self._plan_quoted()

    def _quote(self) -> Quote:
        return Hunks(self.params.old_string, self.params.new_string, hunks=self._hunks)

    def _masked_quote(self, known: frozenset[str]) -> MaskedQuote:
        return MaskedHunks(self.params.old_string, self.params.new_string, known=known, hunks=self._hunks)


class ApplyPatch(FileChanges):
    def __init__(self, patch: str, view: View) -> None:
        super().__init__(view)
        files = parse(patch)
        check_size(len(files))
        self._files = [file for file in files if file.action != "Update" or file.changes_text or file.destination]
        if not self._files:
            raise ToolError("Nothing was changed: the patch adds and removes no line.")
        self._edits: list[Write | Replace] = [
            Write(WriteParams(file_path=file.name, content=file.content), view)
            if file.action == "Add"
            else _Update(file, view)
            for file in self._files
            if file.action == "Add" or file.changes_text
        ]
        moves = (MoveParams(source=file.name, destination=file.destination) for file in files if file.destination)
        self._moves = [(params, Move(params, view)) for params in moves]
        self._deleted = [file.name for file in files if file.action == "Delete"]
        self._alteration = ""

    @property
    def title(self) -> str:
        if len(self._files) > 1:
            return f"Edit {self._workspace.display_all(self._workspace.resolve(file.name) for file in self._files)}"
        if self._deleted:
            return f"Delete {self._workspace.display(self.paths[0])}"
        return self._moves[0][1].title if self._moves else self._edits[0].title

    @property
    def locations(self) -> Sequence[Location]:
        return super().locations or [Location(self._workspace.resolve(file.name)) for file in self._files]

    @property
    def paths(self) -> Sequence[Path]:
        names = (name for file in self._files for name in (file.name, file.destination) if name)
        return list(map(self._workspace.resolve, names))

    async def equivalents(self) -> Sequence[Equivalent]:
        """They follow from the patch alone, so a path that is denied is denied whatever its file holds."""
        calls = []
        for edit in self._edits:
            tool, args = WRITE_FILE if isinstance(edit, Write) else REPLACE, edit.params.model_dump(exclude_unset=True)
            calls.append(Equivalent(tool, args, edit.paths, await edit.reach()))
        for params, move in self._moves:
            calls.append(Equivalent(MOVE_FILE, params.model_dump(), move.paths, await move.reach()))
        for name in self._deleted:
            path = self._workspace.resolve(name)
            calls.append(Equivalent(DELETE_FILE, {"file_path": name}, [path], Reach([path])))
        return calls

    async def plan(self) -> Sequence[Change]:
        async def edited(edit: Write | Replace) -> Change:
            with self._naming(edit.paths[0]):
                return await edit.plan()

        async def moved(move: Move) -> Change:
            with self._naming(move.paths[0]):
                await move.check()
                return await plan_renaming(self._workspace, *move.paths)

        async def deleted(path: Path) -> Change:
            with self._naming(path):
                return await plan_removal(self._workspace, path)

        return [
            *await read_each(edited, self._edits),
            *await read_each(moved, [move for _, move in self._moves]),
            *await read_each(deleted, map(self._workspace.resolve, self._deleted)),
        ]

    async def foresee(self, text_of: TextOf) -> Sequence[Proposal]:
        found = {each.path: each for edit in self._edits for each in await edit.foresee(text_of)}
        for path, destination in (move.paths for _, move in self._moves):
            text = await text_of(path)
            found[destination] = Proposal(destination, None, found[path].after if path in found else text, path)
            found[path] = Proposal(path, text, None)
        for path in map(self._workspace.resolve, self._deleted):
            found[path] = Proposal(path, await text_of(path), None)
        return list(found.values())

    def alter(self, text: str) -> None:
        if self._changes is None or len(self._changes) > 1 or not self._edits:
            return super().alter(text)
        self._edits[0].alter(text)
        self._changes, self._alteration = [self._edits[0].edit], self._edits[0].alteration
        return None

    async def run(self, context: CallContext) -> Result:
        async with contextlib.AsyncExitStack() as guards:
            for edit in self._edits:
                await guards.enter_async_context(edit.quoting_no_hidden_text())
            caveats = dict.fromkeys(caveat for edit in self._edits for caveat in edit.caveats)
            return (await super().run(context)).with_notes([self._alteration, *caveats])

    @contextlib.contextmanager
    def _naming(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (ToolError, FileError) as error:
            name = self._workspace.display(path)
            cause = str(error) if name in str(error) else f"{name}: {error}"
            error.args = (f"{cause} No part of the patch was applied.",)
            raise
