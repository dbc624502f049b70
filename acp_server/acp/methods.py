"""ACP's agent methods. `initialize` imports nothing that a session needs."""

import contextlib
import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup, TaskStatus

from acp_server.acp import params
from acp_server.acp.handshake import Client, introduction
from acp_server.acp.params import parse
from acp_server.acp.sign_in import SignIn
from acp_server.agent.host import Host, SessionRequest
from acp_server.base.errors import ExplainedError, first_cause
from acp_server.models.access import NoAccessError
from acp_server.rpc.connection import Connection
from acp_server.rpc.dispatch import Handler, Response
from acp_server.rpc.errors import Code, RpcError
from acp_server.rpc.framing import Json

if TYPE_CHECKING:
    from acp_server.acp.changes import ChangesView
    from acp_server.acp.editor import AcpTerminal, Channel
    from acp_server.acp.panel import Panel

log = logging.getLogger(__name__)


class Methods:
    def __init__(self, connection: Connection, host: Host, tasks: TaskGroup) -> None:
        """Sessions live in `tasks`, and end when it is cancelled."""
        self._connection, self._host, self._tasks = connection, host, tasks
        self._client, self._sign_in = Client(), SignIn(connection, host)
        self._panels: dict[str, Panel] = {}
        self._one_change = anyio.Lock(fast_acquire=True)  # of which stored conversations are open

    def handlers(self) -> dict[str, Handler]:
        return {name: _with_plain_errors(handler) for name, handler in self._methods().items()}

    def _methods(self) -> dict[str, Handler]:
        return {
            "initialize": self._initialize,
            "authenticate": self._sign_in.authenticate,
            "logout": self._sign_in.logout,
            "auth/status": self._sign_in.status,
            "session/new": self._new_session,
            "session/load": self._load,
            "session/resume": self._resume,
            "session/fork": self._fork,
            "session/list": self._list,
            "session/close": self._close,
            "session/delete": self._delete,
            "session/set_title": self._set_title,
            "session/prompt": self._prompt,
            "session/cancel": self._cancel,
            "session/set_mode": self._set_mode,
            "session/set_model": self._set_model,
            "session/set_config_option": self._set_config_option,
            "_session/steering": self._steer,
            "_acp-server/changes/list": lambda raw: self._changes(raw).list(raw),
            "_acp-server/changes/keep": lambda raw: self._changes(raw).answer(raw, keeps=True),
            "_acp-server/changes/undo": lambda raw: self._changes(raw).answer(raw, keeps=False),
        }

    async def _initialize(self, raw: Json) -> Json:
        request = parse(params.Initialize, raw)
        self._client = Client(request.client_capabilities, request.client_info)
        return introduction(self._client)

    async def _new_session(self, raw: Json) -> Response:
        panel = await self._open(parse(params.NewSession, raw))
        return Response({"sessionId": panel.session.id, **panel.state()}, then=panel.announce)

    async def _load(self, raw: Json) -> Response:
        panel = await self._reopen(parse(params.Reopen, raw))
        await panel.replay()
        self._tasks.start_soon(panel.repeat_commands)
        return Response(panel.state(), then=panel.announce)

    async def _resume(self, raw: Json) -> Response:
        panel = await self._reopen(parse(params.Reopen, raw))
        return Response(panel.state(), then=panel.announce)

    async def _fork(self, raw: Json) -> Response:
        from acp_server.conversations.store import NoSuchConversationError

        request, copy = parse(params.Reopen, raw), None
        try:
            copy = await self._host.fork(request.session_id, _folder(request.cwd))
        except NoSuchConversationError:
            if request.session_id not in self._panels:  # or else it has had no prompt, and its copy is empty too
                raise
        panel = await self._open(request, copy)
        panel.reopened()
        return Response({"sessionId": panel.session.id, **panel.state()}, then=panel.announce)

    async def _list(self, raw: Json) -> Json:
        from acp_server.acp.listing import page, position

        request = parse(params.ListSessions, raw)
        for panel in self._panels.values():
            panel.repeat_commands_if_unused()
        return await anyio.to_thread.run_sync(page, self._host.listings(request.cwd, position(request.cursor)))

    async def _close(self, raw: Json) -> Json:
        async with self._one_change:
            await self._panel(parse(params.InSession, raw)).close()
        return {}

    async def _delete(self, raw: Json) -> Json:
        request = parse(params.InSession, raw)
        async with self._one_change:
            await self._host.check_can_delete(request.session_id)  # or a refusal would leave the thread closed
            if panel := self._panels.get(request.session_id):
                await panel.close()
            await self._host.delete(request.session_id)
        return {}

    async def _set_title(self, raw: Json) -> Json:
        from acp_server.conversations.conversation import as_title

        request = parse(params.SetTitle, raw)
        if not (title := as_title(request.title)):
            raise RpcError(Code.INVALID_PARAMS, "The title is empty.")
        async with self._one_change:
            if panel := self._panels.get(request.session_id):
                panel.session.agent.set_title(title, is_chosen=True)
            else:
                await self._host.rename(request.session_id, title)
        return {"title": title}

    async def _steer(self, raw: Json) -> Json:
        request = parse(params.Prompt, raw)
        return self._panel(request).steer(request)

    def _changes(self, raw: Json) -> "ChangesView":
        return self._panel(parse(params.InSession, raw)).changes

    async def _prompt(self, raw: Json) -> Json:
        request = parse(params.Prompt, raw)
        answer = await self._panel(request).prompt(request)
        await self._sign_in.report_change()  # it may have been `/auth`
        return answer

    async def _cancel(self, raw: Json) -> Json:
        self._panel(parse(params.InSession, raw)).cancel()
        return {}

    async def _set_mode(self, raw: Json) -> Json:
        request = parse(params.SetMode, raw)
        self._panel(request).set_option("mode", request.mode_id)
        return {}

    async def _set_model(self, raw: Json) -> Json:
        request = parse(params.SetModel, raw)
        self._panel(request).set_option("model", request.model_id)
        return {}

    async def _set_config_option(self, raw: Json) -> Json:
        request = parse(params.SetConfigOption, raw)
        return self._panel(request).set_option(request.config_id, request.value)

    def _panel(self, request: params.InSession) -> "Panel":
        if request.session_id not in self._panels or self._panels[request.session_id].closing.is_set():
            raise RpcError(Code.NOT_FOUND, f"There is no open session {request.session_id[:100]!r}.")
        return self._panels[request.session_id]

    async def _reopen(self, request: params.Reopen) -> "Panel":
        async with self._one_change:
            panel = self._panels.get(request.session_id) or await self._open(request, request.session_id)
        panel.reopened()
        return panel

    def _new_panel(self, channel: "Channel", terminal: "AcpTerminal | None") -> "Panel":
        from acp_server.acp.panel import Panel

        return Panel(channel, terminal, self._client)

    async def _open(self, request: params.NewSession, resume: str | None = None) -> "Panel":
        from acp_server.acp.editor import AcpTerminal, Channel
        from acp_server.acp.files import AcpFiles

        channel = Channel(self._connection, lambda: panel.session.id)
        terminal = AcpTerminal(channel) if self._client.offers("terminal") else None
        panel: Panel = self._new_panel(channel, terminal)
        session_request = SessionRequest(
            _folder(request.cwd),
            panel,
            AcpFiles(channel, self._client),
            terminal,
            [_folder(path) for path in request.additional_directories or ()],
            self._client.name,
            resume,
            mcp_servers=request.servers_by_name(),
        )
        await self._tasks.start(self._keep_open, session_request, panel)
        return panel

    async def _keep_open(self, request: SessionRequest, panel: "Panel", *, task_status: TaskStatus[None]) -> None:
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(panel.closed.set)
            panel.attach(await stack.enter_async_context(self._host.open(request)))
            self._panels[panel.session.id] = panel
            stack.callback(self._panels.pop, panel.session.id)
            task_status.started()
            try:
                async with stack.pop_all():
                    await panel.closing.wait()
            except Exception:  # one session's fault must not end the others
                log.exception("A session failed")


def _folder(path: Path) -> Path:
    if not os.path.isdir(path):
        raise RpcError(Code.INVALID_PARAMS, f"{path} is not a folder.")
    return Path(os.path.normpath(path))


def _with_plain_errors(handler: Handler) -> Handler:
    async def handle(raw: Json) -> Json | Response:
        try:
            return await handler(raw)
        except Exception as raised:
            error = first_cause(raised)
            if not isinstance(error, ExplainedError):
                raise
            raise RpcError(code_of(error), str(error)) from None

    return handle


def code_of(error: ExplainedError) -> Code:
    from acp_server.conversations.store import NoSuchConversationError

    if isinstance(error, NoSuchConversationError):
        return Code.NOT_FOUND
    return Code.AUTH_REQUIRED if isinstance(error, NoAccessError) else Code.INTERNAL_ERROR
