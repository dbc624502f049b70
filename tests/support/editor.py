"""An ACP client that behaves like a chosen editor, and the user who sits at it."""

import asyncio
import inspect
from pathlib import Path

from tests.support.buffers import (
    Buffers,
    FailedAsResultError,
    NeverAnsweredError,
    NotFoundError,
    PastTheEndError,
    UnreadableError,
)
from tests.support.connection import LONGEST_LINE, Connection, RpcError
from tests.support.manners import BARE, HOLDING, JETBRAINS, ZED
from tests.support.terminal import Terminal
from tests.support.transcript import Transcript
from tests.support.waiting import PATIENCE, until

__all__ = ["BARE", "HOLDING", "JETBRAINS", "ZED", "Editor", "RpcError"]

ERROR_CODES = {NotFoundError: -32002, UnreadableError: -32603, PastTheEndError: -32602}


class Editor(Connection, Transcript):
    def __init__(self, process, project, manner, capabilities=None):
        super().__init__(process, manner.extra_frame_keys)
        self.project = project
        self.manner = manner
        self.capabilities = manner.capabilities if capabilities is None else capabilities
        self.buffers = Buffers(manner, project.root)
        self.terminals = {}
        self.agent = None  # the reply to `initialize`
        self.session = None  # the reply to the latest `session/new`
        self.session_id = None
        # An option's kind or id, "cancelled", None to leave the dialog open, or a function of the request giving one.
        self.answer = "allow_once"
        self.outcome_meta = None
        self._open_dialogs = []
        self._before = {}

    @classmethod
    async def start(cls, project, manner, flags=(), capabilities=None):
        process = await project.start(*project.command, "--acp", *flags, limit=LONGEST_LINE)
        return cls(process, project, manner, capabilities)

    async def close(self):
        await super().close()
        for terminal in self.terminals.values():
            await terminal.release()

    # The user, in the buffers.

    def open(self, name, text=None):
        if text is not None:
            self.project.write(name, text)
        self.buffers.open(self.project.path(name))

    def type(self, name, text):
        """Make this the buffer's whole text, unsaved."""
        self.buffers.type(self.project.path(name), text)

    def append(self, name, text):
        self.type(name, self.text(name) + text)

    def save(self, name):
        self.buffers.save(self.project.path(name))

    def discard(self, name):
        self.buffers.discard(self.project.path(name))

    def text(self, name):
        return self.buffers.text(self.project.path(name))

    @property
    def format_on_save(self):
        return self.buffers.format_on_save

    @format_on_save.setter
    def format_on_save(self, formatter):
        self.buffers.format_on_save = formatter

    # The user, in the agent panel.

    async def initialize(self):
        client = {"clientInfo": {"name": self.manner.name, "version": "1.0"}} if self.manner.name else {}
        self.agent = await self.request("initialize", protocolVersion=1, clientCapabilities=self.capabilities, **client)
        return self.agent

    async def new_session(self, cwd=None, mcp_servers=()):
        """Open a session, make it the current one and return its id."""
        if self.agent is None:
            await self.initialize()
        folder = self.project.path(cwd or ".")
        self.buffers.roots.append(folder)
        self.session = await self.request("session/new", cwd=str(folder), mcpServers=list(mcp_servers))
        self.session_id = self.session["sessionId"]
        return self.session_id

    async def kill(self):
        self.process.kill()
        await self.process.wait()

    async def reloaded(self, launch):
        """An editor with the same buffers, whose new server has loaded the session. This one's must have ended."""
        editor = await launch(self.manner, session=False)
        editor.buffers, editor.session_id = self.buffers, self.session_id
        await editor.initialize()
        await editor.request("session/load", sessionId=self.session_id, cwd=str(self.project.root), mcpServers=[])
        return editor

    async def set_mode(self, mode):
        await self.request("session/set_mode", sessionId=self.session_id, modeId=mode)

    async def prompt(self, *blocks, session=None, timeout=PATIENCE):
        """Send strings or content blocks, and return the turn's stop reason."""
        return await self.start_prompt(*blocks, session=session, timeout=timeout)

    def start_prompt(self, *blocks, session=None, timeout=PATIENCE):
        """Send the prompt now, and return a task for its stop reason. The task's `request_id` names the request."""
        prompt = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
        request_id = self.send_request("session/prompt", sessionId=session or self.session_id, prompt=prompt)

        async def stop_reason():
            return (await self.result_of(request_id, timeout))["stopReason"]

        turn = self.spawn(stop_reason())
        turn.request_id = request_id
        return turn

    def cancel(self, session=None, close_dialogs=True):
        """ACP has the client close the session's dialogs; `close_dialogs=False` plays one that forgets."""
        session = session or self.session_id
        self.notify("session/cancel", sessionId=session)
        for request, choice in self._open_dialogs:
            if close_dialogs and request["sessionId"] == session and not choice.done():
                choice.set_result("cancelled")

    async def choose(self, answer):
        """Answer the oldest dialog that was left open, waiting for one if need be."""
        waiting = await until(lambda: [choice for _, choice in self._open_dialogs if not choice.done()])
        waiting[0].set_result(answer)

    async def until(self, condition, timeout=PATIENCE):
        return await until(condition, timeout)

    # Interference.

    def before(self, method, action):
        """Run `action()`, plain or async, before answering each such request. None ends the interference."""
        self._before[method] = action

    def on_dialog(self, action):
        self.before("session/request_permission", action)

    def fail(self, method, code=-32603, message="The editor failed"):
        def refuse():
            raise RpcError(code, message)

        self.before(method, refuse)

    def mend(self, method):
        self.before(method, None)

    # The agent's requests.

    async def serve(self, method, params):
        if (action := self._before.get(method)) and inspect.isawaitable(pending := action()):
            await pending
        files = self.capabilities.get("fs", {})
        try:
            if method == "session/request_permission":
                return {"outcome": await self._ask_the_user(params)}
            if method == "fs/read_text_file" and files.get("readTextFile"):
                return {"content": self.buffers.read(Path(params["path"]), params.get("line"), params.get("limit"))}
            if method == "fs/write_text_file" and files.get("writeTextFile"):
                return await self._write(Path(params["path"]), params["content"])
            if method.startswith("terminal/") and self.capabilities.get("terminal"):
                return await self._serve_terminal(method, params)
        except (*ERROR_CODES, OSError) as error:
            raise RpcError(ERROR_CODES.get(type(error), -32603), str(error)) from error
        raise AssertionError(f"The server called {method}, which this editor does not offer")

    async def _write(self, path, text):
        try:
            self.buffers.write(path, text)
        except FailedAsResultError as error:
            return str(error)
        except NeverAnsweredError:
            await asyncio.Event().wait()
        return {}

    async def _ask_the_user(self, request):
        answer = self.answer(request) if callable(self.answer) else self.answer
        if answer is None:
            choice = asyncio.get_running_loop().create_future()
            self._open_dialogs.append((request, choice))
            answer = await choice
        if answer == "cancelled":
            return {"outcome": "cancelled"}
        matches = [option for key in ("optionId", "kind") for option in request["options"] if option[key] == answer]
        assert matches, f"The dialog has no option {answer!r}: {request['options']}"
        meta = {"_meta": self.outcome_meta} if self.outcome_meta else {}
        return {"outcome": "selected", "optionId": matches[0]["optionId"], **meta}

    async def _serve_terminal(self, method, params):
        if method == "terminal/create":
            terminal = await Terminal.start(self.project, params)
            terminal_id = f"terminal-{len(self.terminals) + 1}"
            self.terminals[terminal_id] = terminal
            return {"terminalId": terminal_id}
        terminal = self.terminals.get(params["terminalId"])
        if terminal is None or terminal.released:
            raise RpcError(-32603, "Terminal not found")
        match method:
            case "terminal/output":
                return terminal.output()
            case "terminal/wait_for_exit":
                return await terminal.wait()
            case "terminal/kill":
                terminal.kill()
            case "terminal/release":
                await terminal.release()
        return {}
