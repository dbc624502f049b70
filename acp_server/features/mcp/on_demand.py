"""Past a threshold, the model is told which servers exist, and loads their tools with a search.

Loading decides only what a request declares. The gate knows every tool, so a call of one that is not loaded is judged
and run like any other, and loads it. What is loaded follows from the log.
"""

import functools
import json
from collections import defaultdict
from collections.abc import Callable, Sequence

from pydantic import Field

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin
from acp_server.agent.tool import CallContext, Invocation, Params, Result, Tool, define
from acp_server.base.display import Kind, Verbatim
from acp_server.conversations.conversation import as_title
from acp_server.conversations.entries import Replied, ToolsLoaded
from acp_server.conversations.history import History, calls_in
from acp_server.conversations.messages import tokens_in
from acp_server.workspace.view import View

SEARCH = "search_mcp_tools"
MAX_DECLARED = 40
MAX_DECLARED_TOKENS = 5_000
MAX_LOADED = 60  # with our own tools, within the 128 that some APIs take
_WINDOW_SHARE = 0.1
_NAMES_PER_SERVER = 1_500  # characters


class SearchParams(Params):
    query: str = Field(min_length=1, max_length=2_000, description="A few keywords, or tools' names.")


class _Loaded:
    """The names that an agent's log has loaded or called, in that order, as far as it has been read."""

    def __init__(self) -> None:
        self.names: dict[str, None] = {}
        self.history: History | None = None  # a rewind makes a new one
        self.read = 0


class OnDemand(Plugin):
    def __init__(self, servers_tools: Callable[[], Sequence[Tool]]) -> None:
        """`servers_tools` gives the same object until the tools change."""
        self._servers_tools = servers_tools
        self._measured: tuple[Sequence[Tool], dict[str, int]] = ((), {})
        self._search = define(SEARCH, Kind.SEARCH, SearchParams, functools.partial(_Search, self))

    def tools(self) -> Sequence[Tool]:
        return [self._search] if self._servers_tools() else []

    def choose_tools(self, agent: Agent, tools: Sequence[Tool]) -> Sequence[Tool]:
        """Loaded tools go last, in the order of loading, so that the rest of the list stays as it was."""
        if not self._servers_tools():
            return tools
        if not (deferred := self.deferred(agent, tools)):
            return [tool for tool in tools if tool.name != SEARCH]
        loaded = [deferred[name] for name in _loaded(agent) if name in deferred]
        return [*(tool for tool in tools if tool.name not in deferred), *loaded[-MAX_LOADED:]]

    async def instructions(self, agent: Agent) -> str:
        if not self._servers_tools():
            return ""
        by_server = defaultdict[str | None, list[str]](list)
        for tool in self.deferred(agent, agent.available_tools()).values():
            by_server[tool.mcp_server].append(" ".join((tool.mcp_tool or "").split()))
        lines = [f"- {server} ({len(names)} tools): {_some(names)}" for server, names in by_server.items()]
        return "\n".join(
            [f"# MCP servers\nLoad their tools with `{SEARCH}` when you need them.", *lines] if lines else []
        )

    def deferred(self, agent: Agent, tools: Sequence[Tool]) -> dict[str, Tool]:
        """Those that are loaded on demand. None is if they are few, or if the agent could not search for them."""
        sizes, models = self._sizes(), agent.controls.available_models
        theirs = {tool.name: tool for tool in tools if tool.name in sizes}
        window = models.window(models.meant(agent.controls.model, agent.name))
        room = min(MAX_DECLARED_TOKENS, window * _WINDOW_SHARE)
        are_few = len(theirs) <= MAX_DECLARED and sum(sizes[name] for name in theirs) <= room
        return {} if are_few or all(tool.name != SEARCH for tool in tools) else theirs

    def _sizes(self) -> dict[str, int]:
        if (tools := self._servers_tools()) is not self._measured[0]:
            self._measured = (
                tools,
                {tool.name: tokens_in(json.dumps(tool.declare())) for tool in tools if tool.mcp_server},
            )
        return self._measured[1]


def _some(names: Sequence[str]) -> str:
    text = ", ".join(names)
    return text if len(text) <= _NAMES_PER_SERVER else f"{text[:_NAMES_PER_SERVER].rpartition(', ')[0]} and more"


def _loaded(agent: Agent) -> Sequence[str]:
    loaded, log = agent.state[_Loaded], agent.conversation
    fresh = log.entries[loaded.read :]
    if loaded.history is not log.history:
        loaded.names, fresh = {}, [entry for _, entry in log.line()]
    loaded.history, loaded.read = log.history, len(log.entries)
    for entry in fresh:
        if isinstance(entry, ToolsLoaded):
            for name in entry.names:  # to the end, since it may have dropped out
                loaded.names[name] = loaded.names.pop(name, None)
        elif isinstance(entry, Replied):
            loaded.names |= dict.fromkeys(call["name"] for call in calls_in(entry.parts))
    return list(loaded.names)


class _Search(Invocation):
    def __init__(self, on_demand: OnDemand, params: SearchParams, view: View) -> None:
        self._on_demand, self._query = on_demand, params.query

    @property
    def title(self) -> str:
        return as_title(f"Find MCP tools: {self._query}")

    async def run(self, context: CallContext) -> Result:
        from acp_server.features.mcp.tool_search import report, search

        agent = context.agent
        if not (deferred := self._on_demand.deferred(agent, agent.available_tools())):
            return Result("Every MCP tool that you can use is loaded already.")
        best, others = search(self._query, list(deferred.values()))
        offered = {tool.name for tool in agent.offered_tools()}
        if names := [tool.name for tool in best if tool.name not in offered]:
            agent.conversation.append(ToolsLoaded(names))
        text = report(best, others)
        return Result(text, [Verbatim(text)])
