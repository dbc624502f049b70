"""`read_file`: one file as the user sees it."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from acp_server.agent.tool import CallContext, Invocation, Params, Reach, Result, ToolError, define
from acp_server.base.display import Block, Kind, Location
from acp_server.config.secret_files import Secrecy, may_hold_secrets
from acp_server.features.files.excerpt import read_excerpt
from acp_server.workspace.search.files import is_gemini_ignored
from acp_server.workspace.view import View
from acp_server.workspace.workspace import Workspace


class ReadParams(Params):
    file_path: str = Field(min_length=1)
    start_line: int | None = Field(None, ge=1, description="First line to read, from 1.")
    end_line: int | None = Field(None, ge=1, description="Last line to read, inclusive.")
    show_secrets: bool = Field(False, description="Unmask a .env file. Asks the user.")


class Read(Invocation):
    def __init__(self, params: ReadParams, view: View) -> None:
        self._view, self._path = view, view.workspace.resolve(params.file_path)
        self._start, self._end = params.start_line, params.end_line
        self._wants_secrets, self.shows_secrets = params.show_secrets, False

    @property
    def title(self) -> str:
        lines = f" (lines {self._start or 1}-{self._end or 'end'})" if self._start or self._end else ""
        return f"Read {self._view.workspace.display(self._path)}{lines}"

    @property
    def locations(self) -> Sequence[Location]:
        return [Location(self._path, self._start)]

    async def reach(self) -> Reach:
        name = self._view.workspace.display(self._path)
        return Reach(secrets=f"{name} may hold secrets, which would go to the model." if self.shows_secrets else "")

    async def prepare(self, context: CallContext) -> Sequence[Block]:
        await refuse_ignored(self._view.workspace, self._path)
        workspace = self._view.workspace
        file = await workspace.reader.text_snapshot(self._path) if may_hold_secrets(self._path.name) else None
        if file and file.text is None:  # nobody is asked about a file that is not there
            raise workspace.missing(self._path)
        secrecy = workspace.secret_files.secrecy(self._path, (file and file.text) or "")
        self.shows_secrets = secrecy is Secrecy.WHOLE or bool(secrecy and self._wants_secrets)
        return ()

    async def run(self, context: CallContext) -> Result:
        return await read_excerpt(self._view, self._path, self._start, self._end, with_secrets=self.shows_secrets)


async def refuse_ignored(workspace: Workspace, path: Path) -> None:
    if await is_gemini_ignored(workspace, path):
        raise ToolError(
            f"{workspace.display(path)} is ignored by .geminiignore, so it was not read. "
            "If you need it, ask the user to remove the pattern."
        )


READ_FILE = define("read_file", Kind.READ, ReadParams, Read, runs_unasked=True)
