"""`delete_file`: remove exactly what the dialog showed."""

import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from pathlib import Path

from pydantic import Field

from acp_server.agent.tool import CallContext, Invocation, Params, Proposal, Reach, Result, TextOf, ToolError, define
from acp_server.base.display import Block, Diff, Kind, Location, Markdown
from acp_server.base.markdown import code
from acp_server.config.paths import real_path
from acp_server.workspace.reading import lock_for
from acp_server.workspace.removing import check_not_drafted, obstacle_to_keeping, read_entry, remove, remove_for_good
from acp_server.workspace.sources import Snapshot
from acp_server.workspace.view import View


class DeleteParams(Params):
    file_path: str = Field(min_length=1)


class Delete(Invocation):
    def __init__(self, params: DeleteParams, view: View) -> None:
        self._view, self._workspace = view, view.workspace
        self._given = view.workspace.resolve(params.file_path)
        self._name = view.workspace.display(self._given)
        self._file: Snapshot | None = None
        self._shown: object = None

    @property
    def title(self) -> str:
        return f"Delete {self._name}"

    @property
    def locations(self) -> Sequence[Location]:
        return [Location(self._given)]

    @cached_property
    def loss(self) -> str:
        """Why no checkpoint can hold the file, if none can. The user is asked on the strength of this."""
        return obstacle_to_keeping(self._path)

    @cached_property
    def _path(self) -> Path:
        return self._workspace.entry(self._given)

    async def reach(self) -> Reach:
        return Reach([self._given])

    async def prepare(self, context: CallContext) -> Sequence[Block]:
        from acp_server.workspace.moving import not_on_disk

        path, tree = self._path, self._workspace.tree
        is_link = tree.is_link(path)
        if not tree.lexists(path):
            raise await not_on_disk(self._workspace, path)
        if path in self._workspace.roots():
            raise ToolError(f"{self._name} is a folder that the editor has open, so only the user can delete it.")
        if tree.is_dir(path) and not is_link and (_is_barred(path, os.R_OK) or tree.names(path)):
            raise ToolError(f"{self._name} is not an empty folder. Delete what it holds first, or use a shell command.")
        if not is_link and _is_barred(path, os.W_OK):
            raise ToolError(f"{self._name} is read-only, so it was not deleted. Ask the user whether it should go.")
        if self.loss:
            check_not_drafted(self._workspace, path)
        file = await self._workspace.reader.text_snapshot(path)
        if file and file.unsaved and is_link and file.path == path:
            raise ToolError(f"{self._name} was not deleted: it is a link with unsaved text. Ask the user to save it.")
        if file and file.unsaved and file.refusal:
            raise ToolError(f"{self._name} was not deleted: {file.refusal}")
        self._file = None if is_link else file
        self._shown = self._version(self._file)
        return self._blocks(self._file)

    @property
    def proposals(self) -> Sequence[Proposal]:
        return [Proposal(self._given, self._file.text, None)] if self._file else ()

    async def foresee(self, text_of: TextOf) -> Sequence[Proposal]:
        return [Proposal(self._given, await text_of(self._given), None)]

    async def run(self, context: CallContext) -> Result:
        workspace, path = self._workspace, self._path
        async with self._locked() as file:
            if self._version(file) != self._shown or workspace.entry(self._given) != path:
                raise ToolError(f"{self._name} was not deleted: it has just changed. Look at it again first.")
            if self.loss:
                await remove_for_good(workspace, path)
            elif saved := await read_entry(workspace, path):
                await remove(workspace, path, saved, file)
            else:
                raise workspace.missing(path)
        text, blocks = f"Deleted {self._name}.", self._blocks(file)
        if file and file.unsaved and not workspace.draft_for_entry(path):
            text = f"Deleted {self._name}, which had unsaved text."
            blocks.append(Markdown("If a tab still shows the file, close it without saving."))
        return Result(text, blocks, seen=self._view.renamed(path, None))

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[Snapshot | None]:
        if self._file:
            async with self._workspace.writer.locked(self._path) as file:
                yield file
        else:
            async with lock_for(real_path(self._path)):
                yield None

    def _version(self, file: Snapshot | None) -> object:
        if (draft := self._workspace.draft) and self._path in draft.log.records:
            return file.text if file else draft.log.records[self._path]
        try:
            status = self._path.lstat()
        except OSError:
            return None
        return file.text if file else (status.st_ino, status.st_size, status.st_mtime_ns)

    def _blocks(self, file: Snapshot | None) -> list[Block]:
        if file is None or not file.text:
            what = "the link " if self._workspace.tree.is_link(self._path) else ""
            return [Markdown(f"This deletes {what}{code(self._name)}.")]
        loses_typing = file.unsaved and not self._workspace.draft_for_entry(self._path)
        warning = [Markdown("The file has unsaved text. `/rewind` brings it back too.")] if loses_typing else []
        return [*warning, Diff(self._given, file.text, "")]


def _is_barred(path: Path, access: int) -> bool:
    return os.path.exists(path) and not os.access(path, access)


DELETE_FILE = define("delete_file", Kind.DELETE, DeleteParams, Delete)
