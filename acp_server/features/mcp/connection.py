"""Talking to one server: what it offers, the requests that go to it, and those that come from it."""

import contextlib
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

import anyio
import httpx2
import mcp_types as types
from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel, ValidationError

from acp_server import NAME, VERSION
from acp_server.agent.tool import Tool, ToolError
from acp_server.base.errors import first_cause
from acp_server.config.files import ConfigError
from acp_server.config.validation import explain
from acp_server.features.mcp.bearer import REFUSALS, ScopeRefusal
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.declarations import SchemaError, repaired
from acp_server.features.mcp.forms import fill_form
from acp_server.features.mcp.servers import ServerError, Spec, offers
from acp_server.features.mcp.sessions import Sessions
from acp_server.features.mcp.step_up import StepUp
from acp_server.features.mcp.tools import Progress, server_tool
from acp_server.features.mcp.transports import Http, Stdio, transport_for
from acp_server.models.wire import Json

T = TypeVar("T")

MAX_PAGES = 100
MAX_TOOLS = 400
_RELIST_SECONDS = 0.2  # the least time between two listings, however often the server announces a change
_CLOSED = "it closed the connection"
_NEWER = types.UNSUPPORTED_PROTOCOL_VERSION
_FORMS_ONLY = types.ElicitationCapability(form=types.FormElicitationCapability())

logging.getLogger("mcp").setLevel(logging.CRITICAL)  # it logs whole messages and addresses, which can hold secrets


class Connection:
    _client: Client
    _transport: Stdio | Http

    def __init__(self, spec: Spec, context: McpContext) -> None:
        self.name = spec.name
        self.tools: Sequence[Tool] = ()
        self.prompts: Sequence[Json] = ()
        self.has_resources = False
        self.instructions = ""
        self.problems: list[str] = []  # what was left out, and why
        self._spec, self._context = spec, context
        self._seconds = spec.config.timeout / 1000
        self._wake = anyio.Event()
        self._pause = anyio.CancelScope()
        self._was_ready = self._lost = False
        self._sessions, self._step_up = Sessions(), StepUp(spec, context)

    async def serve(self, listed: Callable[["Connection"], None]) -> None:
        """Serve until cancelled, calling `listed` after each listing. Raises `ServerError`."""
        cause = _CLOSED
        try:
            await self._serve(listed)
        except ServerError as error:
            cause = str(error)
            raise
        finally:
            self._sessions.end(cause)

    async def _serve(self, listed: Callable[["Connection"], None]) -> None:
        transport = self._transport = transport_for(self._spec, self._context, self._lose)
        # Some servers crash on the newer protocol's first request, so that is for those that refuse `initialize`.
        mode = "legacy"
        while True:
            try:
                async with self._new_client(mode) as self._client:
                    self._lost = False
                    self._sessions.begin(self._client)
                    await self._follow(listed)
            except Exception as raised:
                error = first_cause(raised)
                if (
                    not self._was_ready
                    and isinstance(transport, Http)
                    and _code(error) != _NEWER
                    and transport.fall_back()
                ):
                    continue
                if self._was_ready or mode != "legacy" or _code(error) not in (_NEWER, types.METHOD_NOT_FOUND):
                    raise ServerError(self._explain(error)) from None
                mode = "auto"

    async def call(self, tool: str, args: Json, progress: Progress) -> Json:
        return _plain(await self._ask(lambda client: client.call_tool(tool, args, progress_callback=progress)))

    async def prompt(self, name: str, args: dict[str, str]) -> list[Json]:
        answer = await self._ask(lambda client: client.get_prompt(name, args))
        return [_plain(message.content) for message in answer.messages]

    async def resources(self) -> list[Json]:
        """Templates too, which have a `uriTemplate` for their `uri`."""

        async def both(client: Client) -> list[Json]:
            found = await _pages(client.list_resources, "resources")
            with contextlib.suppress(MCPError):  # many servers have no such method
                found += await _pages(client.list_resource_templates, "resourceTemplates")
            return found

        return await self._ask(both)

    async def read(self, uri: str) -> list[Json]:
        answer = await self._ask(lambda client: client.read_resource(uri))
        return [{"type": "resource", "resource": _plain(item)} for item in answer.contents]

    def _new_client(self, mode: str) -> Client:
        user = self._context.user
        return Client(
            self._transport.open(),
            mode=mode,
            client_info=types.Implementation(name=NAME, version=VERSION),
            read_timeout_seconds=self._seconds,
            list_roots_callback=self._roots,
            message_handler=self._notified,
            elicitation_callback=self._elicit if user and user.can_fill else None,
            elicitation_capabilities=_FORMS_ONLY if user and user.can_fill else None,
            middleware=[self._mend],
            validate_tool_results=False,  # the work is done by then, and the model can read an untidy result
            cache=None,
        )

    async def _follow(self, listed: Callable[["Connection"], None]) -> None:
        """Returns when the server has forgotten the session, for another to be opened."""
        is_first = True
        async with anyio.create_task_group() as tasks:
            if self._client.protocol_version in MODERN_PROTOCOL_VERSIONS:
                tasks.start_soon(self._listen)
            while self._sessions.is_current(self._client) and not self._lost:
                self._wake = anyio.Event()
                try:
                    await self._list()
                except SessionNotFoundError:
                    if is_first:  # a server that forgets each session at once
                        raise
                    self._sessions.expire(self._client)
                    break
                self._was_ready, is_first = True, False
                listed(self)
                with anyio.CancelScope() as self._pause:
                    await anyio.sleep(_RELIST_SECONDS)
                await self._wake.wait()
            if self._lost:
                raise ServerError(_CLOSED)
            await self._sessions.drain()
            tasks.cancel_scope.cancel()

    async def _listen(self) -> None:
        """The newer protocol sends changes only to a client that has asked for them."""
        with contextlib.suppress(Exception):  # then the lists stay as they are
            async with self._client.listen(tools_list_changed=True, prompts_list_changed=True) as changes:
                async for _ in changes:
                    self._wake.set()

    async def _list(self) -> None:
        client, offered = self._client, self._client.server_capabilities
        self.problems = []
        entries = await _pages(client.list_tools, "tools") if offered.tools else []
        by_name = {entry["name"]: entry for entry in entries}
        if len(by_name) > MAX_TOOLS:
            self.problems.append(f"only its first {MAX_TOOLS} tools are used; choose with `includeTools`")
        self.tools = [server_tool(self.name, entry, self.call) for entry in list(by_name.values())[:MAX_TOOLS]]
        self.has_resources, self.instructions = offered.resources is not None, client.instructions or ""
        try:
            self.prompts = await _pages(client.list_prompts, "prompts") if offered.prompts else []
        except (MCPError, ValidationError) as error:
            self.problems.append(f"its prompts are left out, since {self._explain(error)}")

    async def _mend(self, message: Any, send: Callable[[Any], Awaitable[Json]]) -> Json:
        """Runs before the library's check, which would refuse a whole list for one bad tool."""
        reply = await send(message)
        if message.method == "tools/list" and isinstance(reply.get("tools"), list):
            return reply | {"tools": list(filter(None, map(self._mended, reply["tools"])))}
        return reply

    def _mended(self, entry: Any) -> Json | None:
        if not (isinstance(entry, dict) and isinstance(name := entry.get("name"), str) and name):
            self.problems.append("a tool without a name is left out")
            return None
        if not offers(self._spec.config, name):
            return None
        try:
            tool = {"name": name, "inputSchema": repaired(entry.get("inputSchema"))}
        except SchemaError as error:
            self.problems.append(f"its tool {name[:100]} is left out, since {error}")
            return None
        hints = entry["annotations"] if isinstance(entry.get("annotations"), dict) else {}
        tool["annotations"] = {key: value for key, value in hints.items() if type(value) is bool and key != "title"}
        return tool | {key: entry[key] for key in ("title", "description") if isinstance(entry.get(key), str)}

    async def _notified(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification | types.PromptListChangedNotification):
            self._wake.set()

    async def _roots(self, context: object) -> types.ListRootsResult:
        folders = self._context.roots() or [self._context.root]
        return types.ListRootsResult.model_validate({"roots": [{"uri": f.as_uri(), "name": f.name} for f in folders]})

    async def _elicit(self, context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
        return await fill_form(self._context.user, self.name, params)

    def _lose(self) -> None:
        self._lost = True
        self._interrupt()

    def _interrupt(self) -> None:
        self._pause.cancel()
        self._wake.set()

    async def _ask(self, request: Callable[[Client], Awaitable[T]]) -> T:
        """Send it again, once for each cause, only if the server says that it did nothing. Raises `ToolError`."""
        renewed = widened = False
        while True:
            refusals: list[ScopeRefusal] = []
            client, reset = None, REFUSALS.set(refusals)
            try:
                async with self._sessions.use() as client:
                    return await request(client)
            except Exception as raised:
                error = first_cause(raised)
            finally:
                REFUSALS.reset(reset)
            if isinstance(error, SessionNotFoundError) and not renewed:
                renewed = True
                if self._sessions.expire(client):
                    self._interrupt()
                continue
            if isinstance(error, ConnectionClosedError | SessionNotFoundError) and self._sessions.is_current(client):
                self._lose()
            if refusals and isinstance(self._transport, Http):
                cause = self._transport.note_refusal(refusals[-1])
                try:
                    if not widened and (widened := await self._step_up.widen(refusals[-1])):
                        continue
                except (ServerError, ConfigError) as failure:
                    cause += f". Signing in failed: {failure}"
            else:
                cause = self._explain(error)
            raise ToolError(self._context.redactor.hide(f"The MCP server {self.name} failed: {cause}"))

    def _explain(self, error: BaseException) -> str:
        match error:
            case ConnectionClosedError() | SessionNotFoundError():
                cause = _CLOSED
            case MCPError() if error.code == types.REQUEST_TIMEOUT:
                cause = f"it gave no answer in {self._seconds:g} s, which is its `timeout`"
            case MCPError():
                cause = f"it answered: {error.message[:2000]}"
                if isinstance(self._transport, Stdio):
                    return cause
            case ValidationError():
                cause = f"its answer is not valid MCP ({explain(error)})"
            case httpx2.HTTPStatusError():  # its message quotes the address, which may hold a key
                cause = "it refused the request"
            case httpx2.TransportError():
                cause = f"it could not be reached ({str(error) or type(error).__name__})"
            case ServerError() | ConfigError():
                cause = str(error)
            case _:
                cause = f"{type(error).__name__}: {str(error)[:500]}"
        return self._transport.explain(cause)


async def _pages(fetch: Callable[..., Awaitable[BaseModel]], key: str) -> list[Json]:
    items: list[Json] = []
    cursor = None
    for _ in range(MAX_PAGES):
        page = _plain(await fetch(cursor=cursor))
        items += page[key]
        if not (cursor := page.get("nextCursor")):
            return items
    raise ServerError(f"its list of {key} has more than {MAX_PAGES} pages")


def _plain(model: BaseModel) -> Json:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def _code(error: BaseException) -> int | None:
    return error.code if isinstance(error, MCPError) else None
