"""A project's own tools: `tools.discoveryCommand` declares them, and `tools.callCommand` runs them."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import anyio

from acp_server.agent.agent import Agent
from acp_server.agent.plugin import Plugin
from acp_server.agent.tool import CallContext, Invocation, Result, Tool, ToolError
from acp_server.base.command_lines import words_of
from acp_server.base.display import Block, Kind, Verbatim
from acp_server.base.markdown import inert
from acp_server.base.processes import TooMuchOutputError, run_bounded
from acp_server.features.mcp.context import McpContext
from acp_server.models.wire import Json

PREFIX = "discovered_tool_"
DISCOVERY_SECONDS = 30
CALL_SECONDS = 600
MAX_OUTPUT_BYTES = 10_000_000
MAX_TOOLS = 400


class DiscoveredTools(Plugin):
    def __init__(self, commands: Callable[[], tuple[str | None, str | None]], context: McpContext) -> None:
        """`commands` gives the two command lines, which run again whenever they have changed."""
        self._commands, self._context = commands, context
        self._known: tuple[str | None, str | None] = (None, None)
        self._tools: list[Tool] = []

    def tools(self) -> Sequence[Tool]:
        return self._tools

    async def before_prompt(self, agent: Agent) -> None:
        discover, call = commands = self._commands()
        if commands == self._known:
            return
        self._tools = []
        try:
            if discover and not call:
                raise ToolError("`tools.callCommand` must be set too")
            if discover and call:
                self._tools = self._tools_in(await self._discover(discover), call, agent)
        except ToolError as error:
            agent.notice(inert(f"`tools.discoveryCommand` gave no tools: {self._context.redactor.hide(str(error))}"))
        self._known = commands

    async def _discover(self, line: str) -> list[Any]:
        output = await _run(line, [], b"", self._context, DISCOVERY_SECONDS)
        try:
            entries = json.loads(output)
        except (ValueError, RecursionError):
            entries = None
        if not isinstance(entries, list):
            raise ToolError("its output is not a JSON array")
        if len(entries := list(_flattened(entries))) > MAX_TOOLS:
            raise ToolError(f"it declares more than {MAX_TOOLS}")
        return entries

    def _tools_in(self, entries: list[Any], call: str, agent: Agent) -> list[Tool]:
        from acp_server.features.mcp import declarations

        def tool(own_name: str, description: object, schema: Json) -> Tool:
            name = declarations.valid_name(PREFIX + own_name)
            declared = declarations.declaration(name, description, schema)

            def invoke(args: Json, view: object) -> Invocation:
                return _Call(call, own_name, declarations.checked_arguments(name, args, schema), self._context)

            return Tool(name, Kind.EXECUTE, lambda: declared, invoke)

        tools = []
        for number, entry in enumerate(entries, 1):
            name = entry.get("name") if isinstance(entry, dict) else None
            try:
                if not (name and isinstance(name, str) and name.isprintable()):
                    raise declarations.SchemaError("it has no name")
                schema = declarations.repaired(entry.get("parametersJsonSchema", entry.get("parameters")))
                tools.append(tool(name, entry.get("description"), schema))
            except declarations.SchemaError as error:
                agent.notice(inert(f"Tool {number} of `tools.discoveryCommand` is left out, since {error}."))
        return declarations.unique(tools)


def _flattened(entries: list[Any]) -> Iterator[Any]:
    for entry in entries:
        match entry:
            case {"functionDeclarations": list(inner)} | {"function_declarations": list(inner)}:
                yield from inner
            case _:
                yield entry


@dataclass
class _Call(Invocation):
    line: str
    name: str
    args: Json
    context: McpContext

    @property
    def title(self) -> str:
        return self.name

    async def prepare(self, context: CallContext) -> Sequence[Block]:
        return [Verbatim(json.dumps(self.args, indent=2, ensure_ascii=False), "json")]

    async def run(self, context: CallContext) -> Result:
        from acp_server.features.mcp.content import result_of

        output = await _run(self.line, [self.name], json.dumps(self.args).encode(), self.context, CALL_SECONDS)
        return result_of([{"type": "text", "text": output.decode(errors="replace")}])


async def _run(line: str, more: Sequence[str], given: bytes, context: McpContext, seconds: float) -> bytes:
    """What the command printed. No shell is involved."""
    try:
        with anyio.fail_after(seconds):
            argv = [*words_of(line), *more]
            done = await run_bounded(argv, given, context.root, context.child_environment(), MAX_OUTPUT_BYTES)
    except TimeoutError:
        raise ToolError(f"The command was stopped after {seconds:g} s.") from None
    except TooMuchOutputError:
        raise ToolError(f"The command was stopped after {MAX_OUTPUT_BYTES // 1_000_000} MB of output.") from None
    except (OSError, ValueError) as error:
        raise ToolError(f"The command could not be started: {error}.") from None
    if done.code:
        said = (done.stdout[-2000:] + done.stderr[-2000:]).decode(errors="replace").strip()
        raise ToolError(f"The command ended with exit code {done.code}. {said}".strip())
    return done.stdout
