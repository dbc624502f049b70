"""A server's tool, as one of ours."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from acp_server.agent.tool import CallContext, Invocation, Result, Tool
from acp_server.base.display import Block, Kind, Verbatim
from acp_server.features.mcp.content import shown, tool_result
from acp_server.features.mcp.declarations import checked_arguments, declaration, valid_name
from acp_server.models.wire import Json
from acp_server.policy.tool_names import MCP_PREFIX


class Progress(Protocol):
    async def __call__(self, progress: float, total: float | None, message: str | None) -> None: ...


Send = Callable[[str, Json, Progress], Awaitable[Json]]


def server_tool(server: str, entry: Json, send: Send) -> Tool:
    """Its kind is never one that only looks: a server's word for that reaches the policy as an annotation."""
    own_name, schema = entry["name"], entry["inputSchema"]
    name = valid_name(f"{MCP_PREFIX}{server}_{own_name}")
    declared = declaration(name, entry.get("description") or entry.get("title"), schema)
    return Tool(
        name,
        Kind.OTHER,
        lambda: declared,
        lambda args, view: _Call(server, own_name, checked_arguments(name, args, schema), send),
        mcp_server=server,
        mcp_tool=own_name,
        annotations=entry.get("annotations", {}),
    )


@dataclass
class _Call(Invocation):
    server: str
    tool: str
    args: Json
    send: Send

    @property
    def title(self) -> str:
        return " ".join(f"{self.tool} ({self.server})".split())

    async def prepare(self, context: CallContext) -> Sequence[Block]:
        """The arguments whole, since they are what the user approves."""
        return [Verbatim(json.dumps(self.args, indent=2, ensure_ascii=False), "json")] if self.args else ()

    async def run(self, context: CallContext) -> Result:
        running = True

        async def report(progress: float, total: float | None, message: str | None) -> None:
            if running:
                count = f"{progress:g} of {total:g}" if total else f"{progress:g}"
                context.show([shown(f"{count}: {message}" if message else count)])

        try:
            return tool_result(await self.send(self.tool, self.args, report))
        finally:
            running = False
