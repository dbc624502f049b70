"""`rename_symbol`: a server's rename, as one change of several files."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import anyio.to_thread

from acp_server.agent.changes import FileChanges
from acp_server.agent.tool import CallContext, Result, ToolError
from acp_server.base.display import Block, Markdown
from acp_server.base.markdown import inert
from acp_server.features.code.symbols.leftovers import leftovers
from acp_server.features.code.symbols.positions import columns_of, last_name, whole_word
from acp_server.features.code.symbols.reach import counted, in_words, off_limits, word_pattern
from acp_server.features.code.symbols.references import is_kept_from
from acp_server.features.code.symbols.server_edits import ServerEdits, misfit, server_edits
from acp_server.features.code.symbols.target import MAX_NAME_CHARACTERS, Places, Servers, Spot, Target
from acp_server.workspace.changes import Change
from acp_server.workspace.encoding import normalise
from acp_server.workspace.search.engine import saved_text
from acp_server.workspace.view import View

if TYPE_CHECKING:
    from acp_server.features.code.servers.asking import Asking

_NAME = re.compile(r"(?:r?#|['@])?(?!\d)[\w$]+")  # with the marks of a private member, a raw name or a lifetime


class RenameSymbol(FileChanges):
    is_derived = True

    def __init__(self, file_path: str, line: int, symbol: str, new_name: str, view: View, servers: Servers) -> None:
        super().__init__(view)
        self._target, self._new = Target(view.workspace, servers, file_path, line, symbol), new_name.strip()
        if len(new_name) > MAX_NAME_CHARACTERS or not _NAME.fullmatch(self._new):
            raise ToolError("new_name must be one plain name, without what qualifies it.")
        if self._new == self._target.name:
            raise ToolError(f"Nothing was changed: it is named {self._new} already.")
        self._found = ServerEdits({}, {}, {})

    @property
    def title(self) -> str:
        return f"Rename {self._target.name} to {self._new}"

    @property
    def paths(self) -> Sequence[Path]:
        return super().paths or [self._target.path]

    async def plan(self) -> Sequence[Change]:
        async with self._target.located("renameProvider") as server:
            definitions = await self._target.definitions(server)
            await self._ask(server, self._target.spot)
            if self._misses(definitions) and (own := await self._own_definition(server, definitions)):
                await self._ask(server, own)  # asked at a use, tsc would only give the import an alias
            await self._check(server, definitions)
        return await self._found.planned(self._view)

    async def prepare(self, context: CallContext) -> Sequence[Block]:
        await self._target.check_readable(context.agent)
        diffs = await super().prepare(context)
        return [*(Markdown(inert(warning)) for warning in await self._warnings(context)), *diffs]

    async def run(self, context: CallContext) -> Result:
        result = await super().run(context)
        places = counted(sum(map(len, self._found.splices.values())), "place")
        result = dataclasses.replace(
            result, text=f"Renamed {self._target.name} to {self._new} in {places}.\n{result.text}"
        )
        return result.with_notes([*await self._warnings(context), *await self._leftovers(context)])

    async def _ask(self, server: "Asking", spot: Spot) -> None:
        from lsprotocol.types import RenameParams  # loaded with the server, off the loop's thread

        question = RenameParams(**spot.as_params(), new_name=self._new)
        self._found = await server_edits(
            server, self._workspace, lambda: server.request("textDocument/rename", question)
        )

    def _misses(self, definitions: Places) -> bool:
        return bool(definitions) and self._found.texts.keys().isdisjoint(definitions)

    async def _own_definition(self, server: "Asking", definitions: Places) -> Spot | None:
        """The first that is in the project's source, and has the symbol's name."""
        barred = await anyio.to_thread.run_sync(off_limits, self._workspace, definitions)
        await server.open(own := [path for path in definitions if path not in barred])
        spots = (Spot(path, *place) for path in own for place in sorted(definitions[path]))
        return next((spot for spot in spots if self._is_named_at(spot, server.text(spot.path) or "")), None)

    def _is_named_at(self, spot: Spot, text: str) -> bool:
        return spot.column in columns_of(self._target.name, "".join(text.split("\n")[spot.line : spot.line + 1]))

    async def _check(self, server: "Asking", definitions: Places) -> None:
        """Refuse a rename that would leave the definition behind, as ty's of `print` does, or that misses the name."""
        workspace, target, found = self._workspace, self._target, self._found
        needed = [*(definitions or found.left_out), target.path]
        if barred := {path: found.left_out[path] for path in needed if path in found.left_out}:
            raise ToolError(f"Nothing was changed: the rename would need {in_words(workspace, barred)}.")
        if not (found.texts or definitions):
            raise target.unknown(server)
        if not found.texts:
            raise ToolError(
                f"Nothing was changed: {server.name} will not rename {target.name}. For a module, use move_file."
            )
        if self._misses(definitions):  # as is right for an alias, whose definition has another name
            path = min(definitions)
            text = server.text(path) or normalise(await anyio.to_thread.run_sync(saved_text, path))
            if not text or self._is_named_at(Spot(path, *min(definitions[path])), text):
                raise ToolError(
                    f"Nothing was changed: {target.name} is defined where it cannot be renamed, as in a library."
                )
        for path, text in found.texts.items():
            replaced = (text[it.start : it.end] for it in found.splices[path] if it.text == self._new)
            if any(not _NAME.fullmatch(old) or last_name(old) != target.name for old in replaced):
                raise misfit(server)

    async def _warnings(self, context: CallContext) -> list[str]:
        workspace, found, warnings = self._workspace, self._found, []
        if found.left_out:
            warnings.append(f"Left with the old name: {in_words(workspace, found.left_out)}.")
        taken = [path for path, text in found.texts.items() if whole_word(self._new).search(text)]
        if taken := [path for path in taken if not await is_kept_from(context.agent, path)]:
            warnings.append(f"The word {self._new} was already in {workspace.display_all(taken)}, so it may clash.")
        return warnings

    async def _leftovers(self, context: CallContext) -> list[str]:
        name = self._target.name
        heading = f"{name} is still on these lines, as text, another symbol, or a use that the server missed:"
        found = await leftovers(context.agent, self._target.path, word_pattern(name), heading)
        return found or [f"A search finds {name} nowhere else."]
