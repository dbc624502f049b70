"""Declares `find_references` and `rename_symbol`, and lets `move_file` ask for imports. The work is in `symbols/`."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import anyio.to_thread
from pydantic import Field

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin
from acp_server.agent.services import Services
from acp_server.agent.tool import Invocation, Params, Tool, define
from acp_server.base.display import Kind
from acp_server.config.configuration import Configuration
from acp_server.features.code.plugin import CodeChecks, imported
from acp_server.models.wire import Part
from acp_server.workspace.view import View

if TYPE_CHECKING:
    from acp_server.agent.changes import ImportUpdates


class SymbolParams(Params):
    file_path: str = Field(min_length=1)
    line: int
    symbol: str = Field(min_length=1)


class RenameParams(SymbolParams):
    new_name: str = Field(min_length=1)


class SymbolTools(Plugin):
    def __init__(self, configuration: Configuration, checks: CodeChecks) -> None:
        self._configuration, self._servers = configuration, checks.servers
        self._is_offered = self._has_looked = False
        self._tools = [
            define("find_references", Kind.SEARCH, SymbolParams, self._find, runs_unasked=True),
            dataclasses.replace(define("rename_symbol", Kind.EDIT, RenameParams, self._rename), edits_by_path=True),
        ]

    def tools(self) -> Sequence[Tool]:
        return self._tools

    def choose_tools(self, agent: Agent, tools: Sequence[Tool]) -> Sequence[Tool]:
        return tools if self._is_offered else [tool for tool in tools if not any(tool is own for own in self._tools)]

    async def before_turn(self, agent: Agent, prompt: Sequence[Part]) -> Sequence[Part]:
        """Looks for a server once, when the folder is first trusted, since a change of tools costs the cache."""
        if self._configuration.trusted and not self._has_looked:
            entries, roots = self._configuration.settings.acp_server.language_servers, agent.view.workspace.roots()
            prospects = await imported("servers.prospects")
            self._is_offered = await anyio.to_thread.run_sync(prospects.has_a_server, roots, entries)
            self._has_looked = True
        return prompt

    async def import_updates(
        self, view: View, source: Path, destination: Path, contents: Sequence[Path]
    ) -> "ImportUpdates | None":
        servers = await self._servers()
        kinds = {path.suffix: path for path in contents}.values()
        if not (served := [path for path in kinds if await servers.server_for(view.workspace, path)]):
            return None
        module = await imported("symbols.imports")
        updates: ImportUpdates = await module.import_updates(servers, view, source, destination, contents, served)
        return updates

    def _find(self, params: SymbolParams, view: View) -> Invocation:
        from acp_server.features.code.symbols.references import FindReferences

        return FindReferences(params.file_path, params.line, params.symbol, view, self._servers)

    def _rename(self, params: RenameParams, view: View) -> Invocation:
        from acp_server.features.code.symbols.rename import RenameSymbol

        return RenameSymbol(params.file_path, params.line, params.symbol, params.new_name, view, self._servers)


def build(services: Services) -> list[Plugin]:
    tools = SymbolTools(services.configuration, services.find(CodeChecks))
    services.import_updaters.append(tools.import_updates)
    return [tools]
