"""The resources of the servers that are ready: tools to list and read them, and mentions in a prompt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import anyio
from pydantic import Field

from acp_server.agent.agent import Agent
from acp_server.agent.gate import run_call
from acp_server.agent.prompt import MAX_MENTIONS, attachment, mentioned_names
from acp_server.agent.tool import CallContext, Invocation, Params, Result, Tool, ToolError, define
from acp_server.base.display import Kind
from acp_server.features.mcp.content import result_of, shown
from acp_server.models.wire import Json, Part

if TYPE_CHECKING:
    from acp_server.features.mcp.connection import Connection

Servers = Callable[[], Sequence["Connection"]]


class ListParams(Params):
    server: str | None = Field(default=None, alias="serverName", description="Only this server's.")


class ReadParams(Params):
    uri: str
    server: str | None = Field(
        default=None, alias="serverName", description="Needed only if several servers could have the URI."
    )


def resource_tools(servers: Servers) -> list[Tool]:
    return [
        define("list_mcp_resources", Kind.SEARCH, ListParams, lambda params, view: _List(params, servers)),
        define("read_mcp_resource", Kind.READ, ReadParams, lambda params, view: _Read(params, servers)),
    ]


async def mentioned_resources(agent: Agent, servers: Sequence["Connection"], words: str) -> list[Part]:
    """`@SERVER:URI`, and `@URI` where a server lists it. They are read through the gate, like a mentioned file."""
    prefixes = tuple(f"{server.name}:" for server in servers)
    names = [name for name in dict.fromkeys(mentioned_names(words)) if "://" in name or name.startswith(prefixes)]
    listed, _ = await _listings(servers if names else ())
    parts = []
    for name in names[:MAX_MENTIONS]:
        for server, items in listed.items():
            uris = (name.removeprefix(f"{server.name}:"), name)
            if uri := next((uri for uri in uris if any(_covers(item, uri) for item in items)), None):
                result = await run_call(agent, "read_mcp_resource", {"uri": uri, "serverName": server.name}, quiet=True)
                parts += attachment(name, result)
    return parts


@dataclass
class _List(Invocation):
    params: ListParams
    servers: Servers
    title = "List MCP resources"

    async def run(self, context: CallContext) -> Result:
        listed, faults = await _listings(_named(self.servers(), self.params.server))
        lines = [
            f"{server.name}: {_uri(item)} ({item['name']}) {item.get('description', '')}".rstrip()
            for server, items in listed.items()
            for item in items
        ]
        text = "\n".join([*lines, *faults]) or "There are no resources."
        return Result(text, [shown(text)])


@dataclass
class _Read(Invocation):
    params: ReadParams
    servers: Servers

    @property
    def title(self) -> str:
        return " ".join(f"Read {self.params.uri}".split())

    async def run(self, context: CallContext) -> Result:
        uri, servers = self.params.uri, _named(self.servers(), self.params.server)
        if len(servers) != 1:  # a URI goes to no server but its own
            listed, _ = await _listings(servers)
            servers = [server for server, items in listed.items() if any(_covers(item, uri) for item in items)]
        if len(servers) != 1:
            raise ToolError(f"{len(servers) or 'No'} MCP servers list {uri[:200]}. Say which to ask, in serverName.")
        return result_of(await servers[0].read(uri))


def _named(servers: Sequence["Connection"], name: str | None) -> Sequence["Connection"]:
    chosen = [server for server in servers if not name or server.name == name]
    if name and not chosen:
        known = ", ".join(server.name for server in servers)
        raise ToolError(f"No MCP server named {name[:100]!r} has resources. These do: {known}.")
    return chosen


async def _listings(servers: Sequence["Connection"]) -> tuple[dict["Connection", list[Json]], list[str]]:
    listed: dict[Connection, list[Json]] = {server: [] for server in servers}
    faults = []

    async def ask(server: "Connection") -> None:
        try:
            listed[server] = await server.resources()
        except ToolError as error:
            faults.append(str(error))

    async with anyio.create_task_group() as tasks:
        for server in servers:
            tasks.start_soon(ask, server)
    return listed, faults


def _uri(item: Json) -> str:
    return str(item.get("uri") or item.get("uriTemplate"))


def _covers(item: Json, uri: str) -> bool:
    return uri == item["uri"] if "uri" in item else uri.startswith(_uri(item).partition("{")[0])
