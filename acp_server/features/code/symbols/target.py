"""The symbol that a call names by its file, line and text, and the questions to a server about it."""

import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acp_server.agent.agent import Agent
from acp_server.agent.approval import may_quote
from acp_server.agent.tool import ToolError
from acp_server.base.terminal_text import spelled_out
from acp_server.base.values import value_type
from acp_server.features.code.servers.errors import ServerError
from acp_server.features.code.symbols.positions import columns_of, last_name, whole_word
from acp_server.features.code.symbols.reach import open_mentions, own_name, path_of, until_parsed
from acp_server.workspace.search.files import is_gemini_ignored
from acp_server.workspace.workspace import Workspace

if TYPE_CHECKING:
    from acp_server.features.code.servers.asking import Asking
    from acp_server.features.code.servers.session import LanguageServers

Servers = Callable[[], Awaitable["LanguageServers"]]
#: Each file's lines and columns, counted from 0.
Places = dict[Path, set[tuple[int, int]]]

USE_GREP = "Use grep_search instead."
MAX_NAME_CHARACTERS = 500
_MAX_TRIED_ON_A_LINE = 8
_LINES_SUGGESTED = 5


@value_type
class Spot:
    """A position as the protocol counts it."""

    path: Path
    line: int
    column: int

    def as_params(self) -> dict[str, Any]:
        from lsprotocol.types import Position, TextDocumentIdentifier

        return {
            "text_document": TextDocumentIdentifier(self.path.as_uri()),
            "position": Position(self.line, self.column),
        }


class Target:
    def __init__(self, workspace: Workspace, servers: Servers, file_path: str, line: int, symbol: str) -> None:
        self._workspace, self._servers, self._line, self._symbol = workspace, servers, line, symbol.strip()
        if len(symbol) > MAX_NAME_CHARACTERS or not last_name(symbol):
            raise ToolError("symbol must be a name, as it is written on that line.")
        self.path, self.name = workspace.resolve(file_path), last_name(symbol)
        self.place = f"{spelled_out(workspace.display(self.path))}:{line}"
        self._column = 0

    async def check_readable(self, agent: Agent) -> None:
        """Even a near miss tells what a file holds."""
        if not await may_quote(agent, self.path) or await is_gemini_ignored(self._workspace, self.path):
            raise ToolError(f"{self._workspace.display(self.path)} is withheld. Name the symbol in another file.")

    @contextlib.asynccontextmanager
    async def located(self, capability: str) -> AsyncIterator["Asking"]:
        """The file's server, with the symbol found. A `ServerError` in the block becomes a `ToolError`."""
        workspace = self._workspace
        self._columns((await workspace.read(self.path)).text)  # a near miss need not wait for a server
        self.path = own_name(workspace, self.path)
        try:
            async with (await self._servers()).asking(workspace, self.path) as server:
                if not server.offers(capability):
                    raise ServerError(f"The language server {server.name} cannot do this.")
                await until_parsed(server, await open_mentions(server, workspace, self.name))
                self._column = await self._choose(server, self._columns(server.text(self.path) or ""))
                yield server
        except ServerError as error:
            raise ToolError(f"{str(error)[:MAX_NAME_CHARACTERS].rstrip('.')}. {USE_GREP}") from None

    @property
    def spot(self) -> Spot:
        """Known once it is `located`."""
        return Spot(self.path, self._line - 1, self._column)

    async def references(self, server: "Asking") -> Places:
        from lsprotocol.types import ReferenceContext, ReferenceParams

        question = ReferenceParams(**self.spot.as_params(), context=ReferenceContext(include_declaration=True))
        return self._places(await server.request("textDocument/references", question))

    async def definitions(self, server: "Asking") -> Places:
        from lsprotocol.types import DefinitionParams

        if not server.offers("definitionProvider"):
            return {}
        found = await server.request("textDocument/definition", DefinitionParams(**self.spot.as_params()))
        return self._places([found] if isinstance(found, dict) else found)

    def unknown(self, server: "Asking") -> ToolError:
        return ToolError(
            f"{server.name} knows no symbol {self.name} at {self.place}. It may be in a string or a comment, or of a "
            "type that is not known. Give the line that defines it, or use grep_search."
        )

    def _places(self, locations: Any) -> Places:
        found: Places = defaultdict(set)
        for each in locations or ():
            found[path_of(self._workspace, each["uri"])].add(
                (each["range"]["start"]["line"], each["range"]["start"]["character"])
            )
        return found

    def _columns(self, text: str) -> list[int]:
        lines = text.split("\n")
        if 0 < self._line <= len(lines) and (columns := columns_of(self._symbol, lines[self._line - 1])):
            return columns
        word = whole_word(self.name)
        holding = [number for number, line in enumerate(lines, 1) if self.name in line and word.search(line)]
        near = sorted(holding, key=lambda number: abs(number - self._line))[:_LINES_SUGGESTED]
        way = (
            f"The nearest lines that have it: {', '.join(map(str, near))}."
            if near
            else "Nor is it elsewhere in that file. Find it with grep_search."
        )
        raise ToolError(f"{self.name} is not at {self.place}. {way}")

    async def _choose(self, server: "Asking", columns: list[int]) -> int:
        """A name that is twice on its line is ambiguous only if the server takes the two for different symbols."""
        if len(columns) == 1:
            return columns[0]
        meanings: list[tuple[int, Places]] = []
        for self._column in columns[:_MAX_TRIED_ON_A_LINE]:
            if (places := await self.references(server)) and all(places != other for _, other in meanings):
                meanings.append((self._column, places))
        if len(meanings) > 1 or len(columns) > _MAX_TRIED_ON_A_LINE:
            raise ToolError(
                f"{self.name} is {len(columns)} times at {self.place}, and not as one symbol. Give symbol with the "
                f"text beside the one that you mean, such as `.{self.name}` or `{self.name} =`, or give another line."
            )
        return meanings[0][0] if meanings else columns[0]
