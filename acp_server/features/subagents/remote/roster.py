"""A session's remote agents. The SDK is imported at first need, off the event loop."""

import importlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

import anyio

from acp_server.agent.tool import ToolError
from acp_server.base.threads import in_thread
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.servers import ServerError
from acp_server.features.subagents.definition import Definition
from acp_server.features.subagents.task import RemoteCard, Report, Task
from acp_server.rpc.a2a import missing_extra

if TYPE_CHECKING:
    from acp_server.features.subagents.remote.peer import Peer


class RemoteAgents:
    def __init__(self, context: McpContext) -> None:
        self._context = context
        self._peers: dict[str, Peer] = {}

    async def run(self, task: Task) -> Report:
        """Raises `ToolError` if there is nothing to report."""
        try:
            return await (await self._peer(task.definition)).run(task)
        except ServerError as error:
            raise ToolError(f"{task.definition.name}: {self._context.redactor.hide(str(error))}.") from None

    async def look(self, definitions: Sequence[Definition]) -> dict[str, RemoteCard]:
        """Their cards, by name."""
        seen = {}

        async def look_at(definition: Definition) -> None:
            try:
                seen[definition.name] = RemoteCard(await (await self._peer(definition)).description())
            except ServerError as error:
                seen[definition.name] = RemoteCard(fault=self._context.redactor.hide(str(error)))

        async with anyio.create_task_group() as tasks:
            for definition in definitions:
                tasks.start_soon(look_at, definition)
        return seen

    async def _peer(self, definition: Definition) -> "Peer":
        if missing := missing_extra():
            raise ServerError(missing)
        await in_thread(importlib.import_module, f"{__package__}.peer")
        from acp_server.features.subagents.remote.peer import Peer

        assert definition.remote
        known = self._peers.get(definition.name)
        if not known or known.remote != definition.remote:
            known = self._peers[definition.name] = Peer(definition.remote, self._context)
        return known
