"""ACP's methods and the editor's ports over a connection in this process."""

import asyncio
import base64
import contextlib
import json
from pathlib import Path

import anyio
import pytest

from acp_server.acp.content import pieces_of
from acp_server.acp.editor import AcpTerminal, Channel
from acp_server.acp.methods import Methods
from acp_server.acp.params import Prompt, parse
from acp_server.agent.prompt import Quoted
from acp_server.agent.terminal import TerminalError
from acp_server.config.files import ConfigError
from acp_server.conversations.entries import Link
from acp_server.rpc.connection import Connection
from acp_server.rpc.errors import RpcError
from tests.support.waiting import until


class Wire:
    def __init__(self):
        self.sent = []
        self.connection = Connection(lambda line: self.sent.append(json.loads(line)))
        self.terminal = AcpTerminal(Channel(self.connection, lambda: ""))
        self.incoming = asyncio.Queue()

    async def lines(self):
        while line := await self.incoming.get():
            yield line

    def asked(self, verb):
        return [frame for frame in self.sent if frame["method"] == f"terminal/{verb}"]

    async def answer(self, verb, **response):
        request = (await until(lambda: self.asked(verb)))[0]
        self.sent.remove(request)
        self.incoming.put_nowait(json.dumps({"jsonrpc": "2.0", "id": request["id"], **response}).encode() + b"\n")
        return request["params"]

    def create(self):
        return asyncio.create_task(self.terminal.create("sh", [], Path("/"), {}))


@pytest.fixture
async def wire():
    wire = Wire()
    serving = asyncio.create_task(wire.connection.serve(wire.lines(), {}))
    yield wire
    wire.incoming.put_nowait(b"")
    await serving


async def test_a_terminal_that_is_created_after_a_cancel_is_released(wire):
    creating = wire.create()
    await until(lambda: wire.sent)
    creating.cancel()
    await asyncio.wait([creating])

    await wire.answer("create", result={"terminalId": "late"})

    assert (await wire.answer("release", result={}))["terminalId"] == "late"


async def test_the_end_of_a_turn_releases_finished_terminals_once_and_spares_running_ones(wire):
    for name in ("job", "finished"):
        await asyncio.gather(wire.create(), wire.answer("create", result={"terminalId": name}))
    waiting = asyncio.create_task(wire.terminal.wait("finished"))
    tidying = asyncio.create_task(wire.terminal.release_finished())

    await wire.answer("wait_for_exit", result={"exitCode": 0})
    assert (await wire.answer("release", result={}))["terminalId"] == "finished"
    await asyncio.gather(waiting, tidying)
    wire.terminal.release("finished")

    assert not wire.sent


async def test_an_error_keeps_the_details_that_the_official_sdks_give(wire):
    creating = wire.create()
    await wire.answer("create", error={"code": -32603, "message": "Internal error", "data": {"details": "No PTY"}})

    with pytest.raises(TerminalError, match="Internal error: No PTY"):
        await creating


async def test_a_fault_in_the_settings_is_named_even_from_inside_a_task_group(tmp_path):
    class Host:
        sign_ins = 0

        @contextlib.asynccontextmanager
        async def open(self, opening):
            async with anyio.create_task_group():
                raise ConfigError("settings.json: bad.")
            yield

    async with anyio.create_task_group() as tasks:
        new_session = Methods(Wire().connection, Host(), tasks).handlers()["session/new"]
        with pytest.raises(RpcError, match=r"settings\.json: bad"):
            await new_session({"cwd": str(tmp_path)})


@pytest.mark.parametrize(
    ("data", "piece"),
    [("Grüße".encode(), Quoted("x:a", "Grüße")), (b"\xff\xfe", Link("x:a", "x:a")), (b"a\0", Link("x:a", "x:a"))],
)
def test_an_embedded_blob_is_kept_if_it_is_text(data, piece):
    block = {"type": "resource", "resource": {"uri": "x:a", "blob": base64.b64encode(data).decode()}}

    assert pieces_of(parse(Prompt, {"sessionId": "s", "prompt": [block]}).prompt) == [piece]
