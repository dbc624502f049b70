"""A session's MCP servers. They connect beside it, and only the first prompt after they start waits for them."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup

from acp_server.agent.agent import Agent, Resources
from acp_server.agent.events import CommandsChanged, Notice
from acp_server.agent.plugin import Command, Plugin
from acp_server.agent.tool import Tool
from acp_server.base.markdown import code, inert
from acp_server.base.told import Told
from acp_server.config.files import ConfigError
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.link import ServerLink, import_client
from acp_server.features.mcp.servers import UNTRUSTED, Spec
from acp_server.features.mcp.switches import disabled_servers
from acp_server.models.wire import Part

if TYPE_CHECKING:
    from acp_server.features.mcp.connection import Connection

WAIT_SECONDS = 5.0
MAX_INSTRUCTIONS = 20_000  # characters from one server


class McpServers(Plugin, Resources):
    def __init__(
        self,
        specs: Callable[[Collection[str]], Sequence[Spec]],
        context: McpContext,
        tasks: TaskGroup,
        wait_seconds: float = WAIT_SECONDS,
    ) -> None:
        """`specs` is given the names that the user has disabled. Call `sync` to start."""
        self.links: dict[str, ServerLink] = {}
        self.context = context
        self.session_switches: dict[str, bool] = {}  # by name in lower case, over those that are stored
        self._specs, self._tasks, self._wait_seconds = specs, tasks, wait_seconds
        self._disabled: set[str] = set()
        self._unawaited: list[ServerLink] = []
        self._late: set[ServerLink] = set()
        self._told = Told()
        self._tools: Sequence[Tool] = ()
        self._resource_tools: Sequence[Tool] = ()
        self._prompts: Sequence[Command] = ()

    def sync(self) -> None:
        """Start, stop and restart servers to match what is configured now."""
        try:
            self._disabled = disabled_servers()
        except ConfigError as error:
            self._tell(inert(str(error)))
        switches = dict.fromkeys(self._disabled, False) | self.session_switches
        wanted = {spec.name: spec for spec in self._specs([name for name, on in switches.items() if not on])}
        for name in self.links.keys() - wanted.keys():
            self.links.pop(name).stop()
        for name, spec in wanted.items():
            if name not in self.links or self.links[name].spec != spec:
                self.start(spec)

    def start(self, spec: Spec) -> None:
        if old := self.links.get(spec.name):
            old.stop()
        link = self.links[spec.name] = ServerLink(spec, self.context, self._changed)
        self._unawaited.append(link)
        self._tasks.start_soon(link.run, old)

    async def settle(self) -> None:
        """Wait a while for the servers that nobody has waited for yet."""
        if any(not (link.spec.off or link.spec.fault or link.settled.is_set()) for link in self._unawaited):
            # On a busy machine this outlasts the whole wait, and no server starts before it ends.
            with suppress(Exception):  # each link meets the same fault, and reports it
                await import_client()
        with anyio.move_on_after(self._wait_seconds):
            for link in self._unawaited:
                await link.settled.wait()
        late, self._unawaited = [link for link in self._unawaited if not link.settled.is_set()], []
        self._late.update(late)
        for link in late:
            self._tell(f"The MCP server {code(link.spec.name)} is still starting. Its tools join when it is ready.")

    def tools(self) -> Sequence[Tool]:
        return self._tools

    def commands(self) -> Sequence[Command]:
        """Where two prompts share a name, the first wins."""
        return list({prompt.name: prompt for prompt in reversed(self._prompts)}.values())

    async def before_prompt(self, agent: Agent) -> None:
        self.sync()
        for link in list(self.links.values()):
            if link.fault and link.was_ready:
                self.start(link.spec)
        await self.settle()
        if held := [code(name) for name, link in self.links.items() if link.spec.off == UNTRUSTED]:
            way_out = "Run `/permissions trust`" if agent.user.present else "`--skip-trust` trusts it"
            self._tell(f"MCP servers that wait until you trust this folder: {', '.join(held)}. {way_out}.")

    async def mentioned(self, agent: Agent, typed: str) -> Sequence[Part]:
        if not (servers := self._with_resources()):
            return ()
        from acp_server.features.mcp.resources import mentioned_resources

        return await mentioned_resources(agent, servers, typed)

    async def instructions(self, agent: Agent) -> str:
        return "\n\n".join(
            f"The MCP server {server.name} says this about its own tools:\n{server.instructions[:MAX_INSTRUCTIONS]}"
            for server in self._ready()
            if server.instructions
        )

    async def close(self) -> None:
        for link in self.links.values():
            link.stop()

    def _ready(self) -> list["Connection"]:
        return [link.connection for link in self.links.values() if link.connection]

    def _with_resources(self) -> list["Connection"]:
        return [server for server in self._ready() if server.has_resources]

    def _changed(self) -> None:
        from acp_server.features.mcp.declarations import unique
        from acp_server.features.mcp.prompts import prompt_commands
        from acp_server.features.mcp.resources import resource_tools

        servers = self._ready()
        self._resource_tools = self._resource_tools or resource_tools(self._with_resources)
        own = unique(tool for server in servers for tool in server.tools)
        self._tools = [*own, *(self._resource_tools if self._with_resources() else ())]
        before, self._prompts = self._prompts, list(prompt_commands(servers))
        if (before or self._prompts) and self.context.user:
            self.context.user.emit(CommandsChanged())
        for name, link in self.links.items():
            if link.fault:
                again = "It starts again with your next prompt." if link.was_ready else "`/mcp reload` tries again."
                self._tell(f"The MCP server {code(name)} failed: {inert(link.fault).rstrip('.')}. {again}")
            elif link.connection:
                if link in self._late:
                    self._late.remove(link)
                    self._tell(f"The MCP server {code(name)} is ready.")
                for problem in link.connection.problems:
                    self._tell(f"The MCP server {code(name)}: {inert(problem)}.")

    def _tell(self, text: str) -> None:
        if self.context.user and self._told.is_new(text):
            self.context.user.emit(Notice(text))
