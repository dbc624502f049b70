"""The editor's files and terminal, as the ports that the workspace and the shell need."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import anyio

from acp_server.acp.handshake import Client
from acp_server.rpc.connection import Connection
from acp_server.rpc.errors import Code, RpcError
from acp_server.rpc.framing import Json
from acp_server.tools.shell.ports import TerminalError, TerminalExit
from acp_server.workspace.ports import EditorError

FILE_SECONDS = 60
_TIDYING_SECONDS = 0.5


class Channel:
    """Messages to the editor about one session."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.session_id = ""

    def update(self, update: Json) -> None:
        self._connection.notify("session/update", {"sessionId": self.session_id, "update": update})

    async def request(
        self, method: str, params: Json, *, exact: bool = False, if_late: Callable[[Any], None] | None = None
    ) -> Json:
        params = {"sessionId": self.session_id, **params}
        result = await self._connection.request(method, params, exact=exact, if_late=if_late)
        return result if isinstance(result, dict) else {}

    def request_and_forget(self, method: str, params: Json) -> None:
        self._connection.request_and_forget(method, {"sessionId": self.session_id, **params})


class AcpFiles:
    def __init__(self, channel: Channel, client: Client) -> None:
        self._channel = channel
        self.can_read = client.offers("fs", "readTextFile")
        self.can_write = client.offers("fs", "writeTextFile")

    async def read(self, path: Path) -> str | None:
        try:
            content = (await self._request("fs/read_text_file", {"path": str(path)})).get("content")
        except RpcError as error:
            if error.code == Code.NOT_FOUND:
                return None
            raise EditorError(error.message) from None
        if not isinstance(content, str):
            raise EditorError("its answer held no text")
        return content

    async def write(self, path: Path, text: str) -> None:
        try:
            await self._request("fs/write_text_file", {"path": str(path), "content": text})
        except RpcError as error:
            raise EditorError(error.message) from None

    async def _request(self, method: str, params: Json) -> Json:
        with anyio.move_on_after(FILE_SECONDS):
            return await self._channel.request(method, params, exact="content" in params)
        raise EditorError(f"no answer in {FILE_SECONDS} s")


class AcpTerminal:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._exits: dict[str, anyio.Event] = {}  # of the terminals that are not yet released
        self._awaited: set[str] = set()

    async def create(self, command: str, args: Sequence[str], cwd: Path, env: Mapping[str, str]) -> str:
        variables = [{"name": name, "value": value} for name, value in env.items()]
        created = await self._request(
            "create", self._release_unwanted, command=command, args=list(args), cwd=str(cwd), env=variables
        )
        if not isinstance(terminal := created.get("terminalId"), str):
            raise TerminalError("its answer named no terminal")
        self._exits[terminal] = anyio.Event()
        return terminal

    async def wait(self, terminal: str) -> TerminalExit:
        if not (exited := self._exits.get(terminal)):
            raise TerminalError("the terminal has been released")
        self._awaited.add(terminal)
        try:
            status = await self._request("wait_for_exit", terminalId=terminal)
        finally:
            self._awaited.discard(terminal)
        exited.set()
        code, signal = status.get("exitCode"), status.get("signal")
        return TerminalExit(code if isinstance(code, int) else None, str(signal) if signal else None)

    def release(self, terminal: str) -> None:
        if self._exits.pop(terminal, None):
            self._channel.request_and_forget("terminal/release", {"terminalId": terminal})

    async def release_finished(self) -> None:
        """For the end of a turn: no card will name them again, and a client may hang up as soon as it has our reply."""
        with anyio.move_on_after(_TIDYING_SECONDS):
            for terminal, exited in list(self._exits.items()):
                if terminal in self._awaited:
                    await exited.wait()
                if exited.is_set() and terminal in self._exits:
                    await anyio.lowlevel.checkpoint_if_cancelled()
                    del self._exits[terminal]
                    with contextlib.suppress(TerminalError):
                        await self._request("release", lambda _: None, terminalId=terminal)

    def _release_unwanted(self, created: Any) -> None:
        if isinstance(created, dict) and isinstance(terminal := created.get("terminalId"), str):
            self._channel.request_and_forget("terminal/release", {"terminalId": terminal})

    async def _request(self, verb: str, if_late: Callable[[Any], None] | None = None, **params: Any) -> Json:
        try:
            return await self._channel.request(f"terminal/{verb}", params, if_late=if_late)
        except RpcError as error:
            raise TerminalError(error.message) from None
