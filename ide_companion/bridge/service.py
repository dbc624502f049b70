"""The companion's side of the bridge: MCP over loopback HTTP, for holders of the token."""

import contextlib
import hmac
import json
import socket
from collections.abc import Awaitable, Callable, Iterator
from typing import Any, cast

import anyio
import uvicorn
from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.session import ServerSession
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import ValidationError
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from ide_companion import protocol
from ide_companion.bridge.documents import sendable
from ide_companion.bridge.editor import Editor
from ide_companion.bridge.text import plain
from ide_companion.discovery import LOOPBACK
from ide_companion.errors import CompanionError
from ide_companion.protocol import BufferState, DirtyBuffer, DirtyBuffers, EditResult, Message, SaveResult, Tool

DEBOUNCE_SECONDS = 0.05
MAX_LISTENERS = 64  # agents that hear of the context; the oldest gives way


class Service:
    def __init__(self, editor: Editor, listener: socket.socket, token: str) -> None:
        self._editor, self._listener = editor, listener
        self._authorization = f"Bearer {token}".encode()
        self._hosts = [f"{host}:{listener.getsockname()[1]}" for host in (LOOPBACK, "localhost")]
        self._sessions: dict[str, ServerSession] = {}
        self._news = anyio.Event()
        self._tools: dict[Tool[Any, Any], Callable[[Any], Awaitable[Message]]] = {
            protocol.LIST_DIRTY_BUFFERS: self._list_dirty,
            protocol.READ_BUFFER: self._read,
            **({protocol.APPLY_EDIT: self._edit} if editor.can_edit else {}),
            **({protocol.SAVE_BUFFER: self._save} if editor.can_save else {}),
        }
        server = Server(editor.name, version=editor.version or "", on_list_tools=self._offer, on_call_tool=self._call)
        server.add_notification_handler("notifications/initialized", types.NotificationParams, self._welcome)
        self._mcp = StreamableHTTPSessionManager(
            server, json_response=True, max_request_body_size=protocol.MAX_MESSAGE_BYTES
        )

    async def run(self) -> None:
        self._editor.follow_activity(lambda: self._news.set())
        config = uvicorn.Config(
            self._serve, interface="asgi3", lifespan="off", ws="none", log_config=None, proxy_headers=False
        )
        async with self._mcp.run(), anyio.create_task_group() as tasks:
            tasks.start_soon(self._broadcast)
            http = _Http(config)
            try:
                await http.serve([self._listener])
            finally:
                http.hang_up()

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        if refusal := self._refusal(scope):
            await refusal(scope, receive, send)
            return
        if scope["method"] == "GET":  # a stream for notifications is opening
            self._news.set()
        await self._mcp.handle_request(scope, receive, send)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers = Headers(scope=scope)
        if headers.get("host", "").lower() not in self._hosts or "origin" in headers:
            return PlainTextResponse("Only programs on this machine may connect.", 403)
        if not hmac.compare_digest(headers.get("authorization", "").encode("latin-1"), self._authorization):
            return PlainTextResponse("Send the token from the discovery file.", 401)
        return None if scope["path"] == "/mcp" else PlainTextResponse("The endpoint is /mcp.", 404)

    async def _welcome(self, context: ServerRequestContext[Any], params: types.NotificationParams) -> None:
        self._sessions[context.request.headers.get("mcp-session-id", "") if context.request else ""] = context.session
        if len(self._sessions) > MAX_LISTENERS:
            del self._sessions[next(iter(self._sessions))]
        self._news.set()

    async def _broadcast(self) -> None:
        while True:
            await self._news.wait()
            await anyio.sleep(DEBOUNCE_SECONDS)
            self._news = anyio.Event()
            params = self._editor.documents.context().wire()
            update = types.Notification[dict[str, Any], str](method=protocol.CONTEXT_UPDATE, params=params)
            for session in list(self._sessions.values()):
                with anyio.move_on_after(DEBOUNCE_SECONDS):  # an agent that has stopped reading holds up no other
                    await session.send_notification(cast(types.ServerNotification, update))

    async def _offer(self, context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        offered = [
            types.Tool(name=tool.name, description=tool.description, input_schema=tool.params.model_json_schema())
            for tool in self._tools
        ]
        return types.ListToolsResult(tools=offered)

    async def _call(
        self, context: ServerRequestContext[Any], call: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if not (tool := next((tool for tool in self._tools if tool.name == call.name), None)):
            return _failure(f"There is no tool named {call.name[:100]}.")
        try:
            result = (await self._tools[tool](tool.params.model_validate(call.arguments or {}))).wire()
        except ValidationError as error:
            fault = error.errors()[0]
            return _failure(f"Bad arguments for {tool.name}: {'.'.join(map(str, fault['loc']))}: {fault['msg']}.")
        except CompanionError as error:
            return _failure(str(error))
        text = types.TextContent(text=json.dumps(result, ensure_ascii=False))
        return types.CallToolResult(content=[text], structured_content=result)

    async def _list_dirty(self, params: protocol.Nothing) -> DirtyBuffers:
        dirty = (document for document in self._editor.documents.values() if document.dirty)
        return DirtyBuffers(buffers=[DirtyBuffer(file_path=sendable(str(it.path)), version=it.version) for it in dirty])

    async def _read(self, params: protocol.FileParams) -> BufferState:
        if not (document := self._editor.documents.at(params.file_path)):
            return BufferState(open=False)
        text = sendable(_within_limit(str(document.text)))
        return BufferState(open=True, text=text, version=document.version, dirty=document.dirty)

    async def _edit(self, params: protocol.EditParams) -> EditResult:
        if not (document := self._editor.documents.at(params.file_path)):
            return EditResult(applied=False)
        applied = await self._editor.edit(document, params.version, plain(_within_limit(params.text)))
        return EditResult(applied=applied, version=document.version)

    async def _save(self, params: protocol.SaveParams) -> SaveResult:
        document = self._editor.documents.at(params.file_path)
        return SaveResult(saved=document is not None and await self._editor.save(document, params.version))


class _Http(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The bridge handles signals itself, to remove its discovery file."""
        yield

    def hang_up(self) -> None:
        """uvicorn's own shutdown waits for streams that never end."""
        for server in self.servers if self.started else ():
            server.close()
        for connection in list(self.server_state.connections):
            connection.transport.close()


def _within_limit(text: str) -> str:
    if len(text) > protocol.MAX_BUFFER_CHARACTERS:
        raise CompanionError(f"The text is over {protocol.MAX_BUFFER_CHARACTERS // 2**20} MB.")
    return text


def _failure(message: str) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=message)], is_error=True)
