"""The channel to the editor, and its terminal as the port that the shell needs."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import anyio

from acp_server.agent.terminal import TerminalError, TerminalExit
from acp_server.rpc.connection import Connection
from acp_server.rpc.errors import RpcError
from acp_server.rpc.framing import Json

_TIDYING_SECONDS = 0.5


class Channel:
    """Messages to the editor about one session."""

    def __init__(self, connection: Connection, session_id: Callable[[], str]) -> None:
        self._connection, self._session_id = connection, session_id

    def update(self, update: Json) -> None:
        self.notify("session/update", {"update": update})

    def notify(self, method: str, params: Json) -> None:
        self._connection.notify(method, {"sessionId": self._session_id(), **params})

    async def request(self, method: str, params: Json, *, if_late: Callable[[Any], None] | None = None) -> Json:
        result = await self.answer_to(method, params, if_late=if_late)
        return result if isinstance(result, dict) else {}

    async def answer_to(
        self, method: str, params: Json, *, exact: bool = False, if_late: Callable[[Any], None] | None = None
    ) -> object:
        """The result as the editor gave it, which may be any JSON value."""
        params = {"sessionId": self._session_id(), **params}
        return await self._connection.request(method, params, exact=exact, if_late=if_late)

    def request_and_forget(self, method: str, params: Json) -> None:
        self._connection.request_and_forget(method, {"sessionId": self._session_id(), **params})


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
