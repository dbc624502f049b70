"""ACP's agent methods. `initialize` imports nothing that a session needs."""

import contextlib
import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup, TaskStatus

from acp_server.acp import params
from acp_server.acp.handshake import TERMINAL_METHOD, Client, introduction
from acp_server.acp.params import parse
from acp_server.agent.host import Host, Opening
from acp_server.config.files import ConfigError
from acp_server.models.access import NoAccessError
from acp_server.models.credentials import Method
from acp_server.rpc.connection import Connection
from acp_server.rpc.dispatch import Handler, Reply
from acp_server.rpc.errors import Code, RpcError
from acp_server.rpc.framing import Json

if TYPE_CHECKING:
    from acp_server.acp.panel import Panel

log = logging.getLogger(__name__)


class Methods:
    def __init__(self, connection: Connection, host: Host, tasks: TaskGroup) -> None:
        """Sessions live in `tasks`, and end when it is cancelled."""
        self._connection, self._host, self._tasks = connection, host, tasks
        self._client = Client()
        self._panels: dict[str, Panel] = {}

    def handlers(self) -> dict[str, Handler]:
        methods: dict[str, Handler] = {
            "initialize": self._initialize,
            "authenticate": self._authenticate,
            "logout": self._logout,
            "session/new": self._new_session,
            "session/prompt": self._prompt,
            "session/cancel": self._cancel,
            "session/set_mode": self._set_mode,
        }
        return {name: _with_plain_errors(handler) for name, handler in methods.items()}

    async def _initialize(self, raw: Json) -> Json:
        request = parse(params.Initialize, raw)
        self._client = Client(request.client_capabilities, request.client_info)
        return introduction(self._client)

    async def _authenticate(self, raw: Json) -> Json:
        request = parse(params.Authenticate, raw)
        if request.method_id not in (TERMINAL_METHOD, *Method):
            raise RpcError(Code.INVALID_PARAMS, f"There is no sign-in method {request.method_id[:100]!r}.")
        key = (request.meta or {}).get("api-key")
        method = None if request.method_id == TERMINAL_METHOD else Method(request.method_id)
        await self._host.sign_in(method, key.strip() if isinstance(key, str) else None)
        return {}

    async def _logout(self, raw: Json) -> Json:
        await self._host.sign_out()
        return {}

    async def _new_session(self, raw: Json) -> Reply:
        panel = await self._open(parse(params.NewSession, raw))
        return Reply({"sessionId": panel.session.id, **panel.state()}, then=panel.announce)

    async def _prompt(self, raw: Json) -> Json:
        request = parse(params.Prompt, raw)
        return await self._panel(request).prompt(request)

    async def _cancel(self, raw: Json) -> Json:
        self._panel(parse(params.InSession, raw)).session.cancel()
        return {}

    async def _set_mode(self, raw: Json) -> Json:
        request = parse(params.SetMode, raw)
        self._panel(request).set_mode(request.mode_id)
        return {}

    def _panel(self, request: params.InSession) -> "Panel":
        if request.session_id not in self._panels:
            raise RpcError(Code.NOT_FOUND, f"There is no open session {request.session_id[:100]!r}.")
        return self._panels[request.session_id]

    async def _open(self, request: params.NewSession) -> "Panel":
        from acp_server.acp.editor import AcpFiles, AcpTerminal, Channel
        from acp_server.acp.panel import Panel

        channel = Channel(self._connection)
        terminal = AcpTerminal(channel) if self._client.offers("terminal") else None
        panel = Panel(channel, terminal)
        opening = Opening(
            _folder(request.cwd),
            panel,
            AcpFiles(channel, self._client),
            terminal,
            [_folder(path) for path in request.additional_directories or ()],
            self._client.name,
        )
        await self._tasks.start(self._keep_open, opening, panel)
        return panel

    async def _keep_open(self, opening: Opening, panel: "Panel", *, task_status: TaskStatus[None]) -> None:
        async with contextlib.AsyncExitStack() as stack:
            panel.attach(await stack.enter_async_context(self._host.open(opening)))
            self._panels[panel.session.id] = panel
            stack.callback(self._panels.pop, panel.session.id)
            task_status.started()
            try:
                async with stack.pop_all():
                    await anyio.sleep_forever()
            except Exception:  # one session's fault must not end the others
                log.exception("A session failed")


def _folder(path: Path) -> Path:
    if not os.path.isdir(path):
        raise RpcError(Code.INVALID_PARAMS, f"{path} is not a folder.")
    return Path(os.path.normpath(path))


def _with_plain_errors(handler: Handler) -> Handler:
    async def handle(raw: Json) -> Json | Reply:
        try:
            return await handler(raw)
        except Exception as raised:
            error = raised
            while isinstance(error, ExceptionGroup):  # a session is wired inside a task group
                error = error.exceptions[0]
            if not isinstance(error, ConfigError):
                raise
            code = Code.AUTH_REQUIRED if isinstance(error, NoAccessError) else Code.INTERNAL_ERROR
            raise RpcError(code, str(error)) from None

    return handle
