"""`move_file`: rename a file or folder, with its unsaved text."""

import os
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import anyio.to_thread
from pydantic import Field

from acp_server.agent.tool import CallContext, Invocation, Params, Reach, Result, ToolError, define
from acp_server.base.display import Block, Kind, Location, Markdown
from acp_server.base.markdown import code
from acp_server.config.paths import real_path
from acp_server.workspace.search.files import gemini_ignored
from acp_server.workspace.view import View

MAX_MOVED_PATHS = 20_000  # the rules are tried on each
_NAMES_SHOWN = 20


class MoveParams(Params):
    source: str = Field(min_length=1)
    destination: str = Field(min_length=1, description="The whole new path, which must not exist.")


class Move(Invocation):
    def __init__(self, params: MoveParams, view: View) -> None:
        self._view, self._workspace = view, view.workspace
        self._source, self._destination = map(view.workspace.resolve, (params.source, params.destination))
        if (as_written := self._destination.parent / Path(params.destination).name) == self._destination:
            self._destination = as_written  # on Windows, a move may change only the letter case
        self._names_a_folder = params.destination.endswith(("/", os.sep))
        self._contents: list[Path] | None = None
        self._ends: tuple[Path, Path] | None = None

    @property
    def title(self) -> str:
        return f"Move {self._workspace.display(self._source)} to {self._workspace.display(self._destination)}"

    @property
    def locations(self) -> Sequence[Location]:
        return [Location(self._destination)]

    @property
    def paths(self) -> Sequence[Path]:
        return [self._source, self._destination]

    async def reach(self) -> Reach:
        if self._contents is None:
            self._contents = await self._look()
        secrets = await anyio.to_thread.run_sync(self._moved_secrets, self._contents)
        return Reach([*self._contents, *map(self._new_name, self._contents)], self._contents, secrets)

    async def prepare(self, context: CallContext) -> Sequence[Block]:
        count, old = await self.check(), self._workspace.display(self._source)
        inside = f", with the {count - 1:,} files and folders in it," if count > 2 else ""
        return [Markdown(f"{code(old)}{inside} becomes {code(self._workspace.display(self._destination))}.")]

    async def check(self) -> int:
        """How many paths would move. Raises `ToolError` or `FileError` if they may not."""
        from acp_server.workspace.moving import check_move

        contents, old = (await Move.reach(self)).reads, self._workspace.display(self._source)
        if self._names_a_folder and self._workspace.tree.is_file(self._source):
            whole = self._workspace.display(self._destination / self._source.name)
            raise ToolError(f"The destination is the file's whole new path, such as {whole}.")
        self._ends = self._without_links()
        await check_move(self._workspace, *self._ends)
        if len(contents) > MAX_MOVED_PATHS:
            raise ToolError(f"{old} holds over {MAX_MOVED_PATHS:,} files and folders. Move it with a shell command.")
        if await anyio.to_thread.run_sync(self._reveals, contents):
            raise ToolError(f"{old} was not moved: that would take a file out from under .geminiignore's rules.")
        return len(contents)

    async def run(self, context: CallContext) -> Result:
        from acp_server.workspace.moving import move

        display = self._workspace.display
        old, new = display(self._source), display(self._destination)
        source, destination = await self.approved_ends()
        target = real_path(source)
        moved = await move(self._workspace, source, destination)

        told, shown = [f"Moved {old} to {new}."], [f"{code(old)} is now {code(new)}."]
        if destination.is_symlink() and real_path(destination) != target:
            told.append("It is a relative link, and now leads elsewhere.")
        if names := [display(path) for path in moved.carried[:_NAMES_SHOWN]]:
            told.append(f"Unsaved text went along, to {', '.join(names)}.")
            shown.append(
                f"Your unsaved text went along, to {', '.join(map(code, names))}. "
                "If a tab still has the old name, close it without saving."
            )
        for path, cause in moved.stranded.items():
            told.append(f"But the unsaved text of {display(path)} is still under that name. {cause} Tell the user.")
            shown.append(f"Your unsaved text is still in the tab of {code(display(path))}: it could not be moved.")
        shown += [f"The disk held another version of a file. It is kept in {code(str(copy))}." for copy in moved.kept]
        seen = self._view.renamed(source, destination)
        return Result(" ".join(told), [Markdown("\n\n".join(shown))], failed=bool(moved.stranded), seen=seen)

    async def approved_ends(self) -> tuple[Path, Path]:
        """The source and the destination. Raises `ToolError` if the move is no longer the one that was checked."""
        if self._ends != self._without_links() or not set(await self._look()) <= set(self._contents or ()):
            old = self._workspace.display(self._source)
            raise ToolError(f"{old} was not moved: it has changed since the move was approved. Try again.")
        return self._ends

    async def _look(self) -> list[Path]:
        return await anyio.to_thread.run_sync(
            list, islice(self._workspace.tree.contents(self._source), MAX_MOVED_PATHS + 1)
        )

    def _moved_secrets(self, contents: Sequence[Path]) -> str:
        files, source = self._workspace.secret_files, real_path(self._source.parent) / self._source.name
        found = [path for path in contents if files.of_entry(source / path.relative_to(self._source))]
        return f"It moves {self._workspace.display_all(found)}, which may hold secrets." if found else ""

    def _new_name(self, path: Path) -> Path:
        return self._destination / path.relative_to(self._source)

    def _without_links(self) -> tuple[Path, Path]:
        return self._workspace.entry(self._source), self._workspace.entry(self._destination)

    def _reveals(self, contents: Sequence[Path]) -> bool:
        before, after = (gemini_ignored(self._workspace, path) for path in self.paths)
        files = (path for path in contents if not (path.is_dir() or path.is_symlink()))
        return any(before(path) and not after(self._new_name(path)) for path in files)


MOVE_FILE = define("move_file", Kind.MOVE, MoveParams, Move)
