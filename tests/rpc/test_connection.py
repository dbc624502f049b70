import asyncio
import json
import math

import anyio
import pytest

from acp_server.rpc.connection import Connection
from acp_server.rpc.dispatch import Response
from acp_server.rpc.errors import RpcError
from tests.support.waiting import until


class Peer:
    """The other end of a connection that serves a few methods."""

    def __init__(self):
        self.received = []
        self.input, incoming = anyio.create_memory_object_stream(math.inf)
        self.connection = Connection(lambda line: self.received.append(json.loads(line)))
        handlers = {name: getattr(self, name) for name in ("echo", "wait", "crash", "refuse", "greet")}
        self.serving = asyncio.create_task(self._serve(incoming, handlers))

    async def _serve(self, incoming, handlers):
        with incoming:
            await self.connection.serve(incoming, handlers)

    def send(self, **message):
        self.input.send_nowait(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    async def next(self):
        return (await until(lambda: self.received)).pop(0)

    async def echo(self, params):
        return params

    async def wait(self, params):
        await anyio.sleep_forever()

    async def crash(self, params):
        raise KeyError("a secret")

    async def refuse(self, params):
        raise RpcError(-32000, "Sign in.")

    async def greet(self, params):
        return Response({}, then=lambda: self.connection.notify("hello", {}))


@pytest.fixture
async def peer():
    peer = Peer()
    yield peer
    peer.input.close()
    await peer.serving


async def test_each_failure_gets_its_code_and_the_connection_lives_on(peer):
    for message, code in [
        ({"method": "unknown"}, -32601),
        ({"method": "echo", "params": [1]}, -32602),
        ({"method": "crash"}, -32603),
        ({"method": "refuse"}, -32000),
    ]:
        peer.send(**message)  # as a notification, it gets no answer
        peer.send(id=code, **message)
        answer = await peer.next()
        assert (answer["id"], answer["error"]["code"]) == (code, code)
        assert "secret" not in str(answer)

    peer.send(id=0, method="echo", params={"call": 1})
    assert await peer.next() == {"jsonrpc": "2.0", "id": 0, "result": {"call": 1}}


async def test_a_slow_request_holds_up_no_other_and_can_be_cancelled(peer):
    peer.send(id="slow", method="wait")
    peer.send(id="quick", method="echo")
    assert (await peer.next())["id"] == "quick"

    peer.send(method="$/cancel_request", params={"requestId": "slow"})

    answer = await peer.next()
    assert (answer["id"], answer["error"]["code"]) == ("slow", -32800)


async def test_what_follows_a_reply_is_sent_after_it(peer):
    peer.send(id=1, method="greet")

    assert (await peer.next())["id"] == 1
    assert (await peer.next())["method"] == "hello"


async def test_our_requests_are_answered_in_any_order_cancelled_or_failed_at_the_end(peer):
    answered, refused, dropped, left = (asyncio.create_task(peer.connection.request("ask", {})) for _ in range(4))
    ids = [(await peer.next())["id"] for _ in range(4)]

    peer.send(id=ids[1], error={"code": -32002, "message": "Not found", "data": "a.py"})
    peer.send(id=ids[0], result="yes")
    assert await answered == "yes"
    with pytest.raises(RpcError, match=r"Not found: a\.py"):
        await refused

    dropped.cancel()
    assert (await peer.next())["params"] == {"requestId": ids[2]}

    peer.send(id=ids[2], result="too late")
    peer.input.close()
    with pytest.raises(RpcError, match="closed"):
        await left
