"""One connection to a companion, on mcp. Importing this takes about a second, so `link` does it in a thread."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

import anyio
import httpx2
from anyio.abc import TaskGroup
from mcp import ClientSession, MCPError, types
from mcp.client.extension import NotificationBinding
from mcp.client.streamable_http import streamable_http_client
from pydantic import ValidationError

from ide_companion import protocol
from ide_companion.bounded_http import bounded
from ide_companion.discovery import LOOPBACK, Announcement
from ide_companion.errors import CompanionError, LostError, NotGreetedError
from ide_companion.protocol import BufferState, Diagnostic, IdeContext, OpenFile, P, R, Tool

GREETING_SECONDS = 5
CALL_SECONDS = 5
EDIT_SECONDS = 15
CALLS_AT_ONCE = 16  # each takes a socket, and its time runs from when it is sent
FIRST_CONTEXT_SECONDS = 0.25  # a companion need not send any

T = TypeVar("T")

_SILENCE = (types.CONNECTION_CLOSED, types.INVALID_REQUEST)  # the second is also how mcp reports a forgotten session


class Connection:
    """Each call raises `CompanionError`, or `LostError` if the connection is of no more use."""

    def __init__(self, tasks: TaskGroup) -> None:
        self.tools: frozenset[str] = frozenset()
        self.open_files: list[OpenFile] = []
        self.has_context = anyio.Event()
        self.lost = ""  # the reason
        self.when_lost = anyio.Event()
        self._tasks = tasks
        self._calls: set[anyio.Event] = set()
        self._room = anyio.Semaphore(CALLS_AT_ONCE, fast_acquire=True)

    @property
    def has_buffers(self) -> bool:
        return {protocol.LIST_DIRTY_BUFFERS.name, protocol.READ_BUFFER.name} <= self.tools

    @property
    def can_edit(self) -> bool:
        return self.has_buffers and protocol.APPLY_EDIT.name in self.tools

    @property
    def can_save(self) -> bool:
        return self.has_buffers and protocol.SAVE_BUFFER.name in self.tools

    @property
    def has_diagnostics(self) -> bool:
        return protocol.GET_DIAGNOSTICS.name in self.tools

    async def greet(self, session: ClientSession, seconds: float) -> None:
        self._session = session
        with anyio.fail_after(seconds):
            greeting = await session.initialize()
            if greeting.capabilities.tools is not None:
                self.tools = frozenset(tool.name for tool in (await session.list_tools()).tools)
        with anyio.move_on_after(FIRST_CONTEXT_SECONDS):
            await self.has_context.wait()

    async def dirty_buffers(self) -> list[str]:
        listed = await self._call(protocol.LIST_DIRTY_BUFFERS, protocol.Nothing())
        return [buffer.file_path for buffer in listed.buffers]

    async def read(self, path: str) -> BufferState:
        return await self._call(protocol.READ_BUFFER, protocol.FileParams(file_path=path))

    async def edit(self, path: str, version: int, text: str) -> bool:
        params = protocol.EditParams(file_path=path, version=version, text=text)
        return (await self._call(protocol.APPLY_EDIT, params, EDIT_SECONDS)).applied

    async def save(self, path: str, version: int) -> bool:
        params = protocol.SaveParams(file_path=path, version=version)
        return (await self._call(protocol.SAVE_BUFFER, params, EDIT_SECONDS)).saved

    async def diagnostics(self, path: str, wait_ms: int = 0) -> list[Diagnostic]:
        params = protocol.DiagnosticsParams(file_path=path, wait_ms=wait_ms or None)
        return (await self._call(protocol.GET_DIAGNOSTICS, params, CALL_SECONDS + wait_ms / 1000)).diagnostics

    async def ping(self) -> None:
        """Sets `lost` if there is no answer. An error is an answer."""
        with contextlib.suppress(CompanionError):
            await self._exchange(self._session.send_ping, CALL_SECONDS)

    def lose(self, reason: str) -> None:
        self.lost = self.lost or reason
        self.when_lost.set()
        for call in self._calls:
            call.set()

    async def take_context(self, context: IdeContext) -> None:
        self.open_files = context.workspace_state.open_files if context.workspace_state else []
        self.has_context.set()

    async def _call(self, tool: Tool[P, R], params: P, seconds: float = CALL_SECONDS) -> R:
        async with self._room:
            result = await self._exchange(lambda: self._session.call_tool(tool.name, params.wire()), seconds)
        text = "".join(block.text for block in result.content if isinstance(block, types.TextContent))
        if result.is_error:
            raise CompanionError(text[:500].removesuffix(".") or f"{tool.name} failed")
        try:
            if result.structured_content is None:
                return tool.result.model_validate_json(text)
            return tool.result.model_validate(result.structured_content)
        except ValidationError:
            raise CompanionError(f"the companion's answer to {tool.name} is malformed") from None

    async def _exchange(self, request: Callable[[], Awaitable[T]], seconds: float) -> T:
        """In tasks of the connection's: mcp holds a cancelled caller for seconds if the companion has hung."""
        over = anyio.Event()
        answers: list[T | CompanionError] = []

        async def send() -> None:
            try:
                answers.append(await request())
            except MCPError as error:
                if complaint := _complaint(error):
                    answers.append(complaint)
                else:
                    self.lose("it closed the connection")
            except ValidationError:
                answers.append(CompanionError("the companion's answer is not MCP"))
            over.set()

        async def time() -> None:
            with anyio.move_on_after(seconds):
                await over.wait()
            if not over.is_set():
                self.lose(f"it did not answer in {seconds:g} s")
            self._calls.discard(over)

        if not self.lost:
            self._calls.add(over)
            self._tasks.start_soon(send)
            self._tasks.start_soon(time)
            await over.wait()
        if not answers:
            raise LostError(self.lost)
        if isinstance(answer := answers[0], CompanionError):
            raise answer
        return answer


@contextlib.asynccontextmanager
async def connect(announcement: Announcement, version: str, extra_seconds: float = 0) -> AsyncIterator[Connection]:
    """Raises `LostError` if the companion cannot be greeted, or when the transport fails later."""
    tasks = anyio.create_task_group()
    connection = Connection(tasks)
    refusals: list[int] = []

    async def note_refusal(response: httpx2.Response) -> None:
        if response.status_code in (401, 403):
            refusals.append(response.status_code)
        if response.request.method == "POST" and (refusals or response.is_server_error):
            connection.lose(f"it answered with HTTP {response.status_code}")

    http = httpx2.AsyncClient(
        headers={"Authorization": f"Bearer {announcement.auth_token}"} if announcement.auth_token else {},
        trust_env=False,  # a proxy must see neither the token nor the buffers
        verify=False,  # there is no TLS here, and loading certificates would block the loop
        timeout=httpx2.Timeout(None, connect=GREETING_SECONDS),
        event_hooks={"response": [note_refusal]},
    )
    transport = streamable_http_client(
        f"http://{LOOPBACK}:{announcement.port}/mcp",
        http_client=bounded(http, protocol.MAX_MESSAGE_BYTES),
        terminate_on_close=False,  # mcp would hold a closing session for 5 s if the companion hangs
        max_sse_event_size=protocol.MAX_MESSAGE_BYTES,
    )
    context = NotificationBinding(
        method=protocol.CONTEXT_UPDATE, params_type=IdeContext, handler=connection.take_context
    )
    us = types.Implementation(name="acp-server", version=version)
    try:
        async with (
            tasks,  # ends last, when closing the transport has failed its calls
            http,
            transport as streams,
            ClientSession(
                *streams, client_info=us, notification_bindings=[context], validate_tool_results=False
            ) as mcp,
        ):
            try:
                await connection.greet(mcp, GREETING_SECONDS + extra_seconds)
                yield connection
            finally:
                connection.lose("it closed the connection")
    except Exception as error:  # a transport's failure comes in nested groups, as any of httpx2's and mcp's errors
        raise LostError(f"it refused the token (HTTP {refusals[0]})") if refusals else _loss(error) from error


def _complaint(error: MCPError) -> CompanionError | None:
    """None if the companion has gone."""
    if f"{protocol.MAX_MESSAGE_BYTES} byte limit" in error.message:  # mcp calls this a closed connection
        return CompanionError(f"the message is over the limit of {protocol.MAX_MESSAGE_BYTES // 2**20} MB")
    return None if error.code in _SILENCE else CompanionError(error.message[:500])


def _loss(error: BaseException) -> LostError:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return NotGreetedError(f"it did not answer in {GREETING_SECONDS} s")
    if isinstance(error, httpx2.TransportError):
        return LostError("it closed the connection")
    return LostError(f"it does not answer as a companion does ({type(error).__name__})")
