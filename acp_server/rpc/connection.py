"""A two-way JSON-RPC connection with many requests in flight. No message from the peer can end it."""

import itertools
import logging
from collections.abc import AsyncIterable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import anyio
from anyio.abc import TaskGroup

from acp_server.rpc.dispatch import Dispatcher, Handler, Incoming
from acp_server.rpc.errors import Code, RpcError
from acp_server.rpc.framing import BadFrame, FrameDecoder, Json, RequestId, encode, is_id

CANCEL_REQUEST = "$/cancel_request"

log = logging.getLogger(__name__)


@dataclass
class _Pending:
    settled: anyio.Event = field(default_factory=anyio.Event)
    result: Any = None
    error: RpcError | None = None
    take_result: Callable[[Any], None] | None = None  # in the place of a caller that was cancelled

    def hand_over(self) -> None:
        if self.take_result and self.settled.is_set() and not self.error:
            self.take_result(self.result)


class Connection:
    def __init__(self, send: Callable[[bytes], None]) -> None:
        """`send` must not block. Messages leave in the order of the calls that made them."""
        self._send = send
        self._ids = itertools.count(1)
        self._pending: dict[RequestId, _Pending] = {}
        self._running: list[Incoming] = []
        self._listening = anyio.CancelScope()
        self._closed = False

    async def serve(self, incoming: AsyncIterable[bytes], handlers: Mapping[str, Handler]) -> None:
        """Answer the peer until its input ends or `close` is called, then cancel what is still running."""
        dispatcher, decoder = Dispatcher(handlers), FrameDecoder()
        async with anyio.create_task_group() as tasks:
            with self._listening:
                async for data in incoming:
                    for frame in decoder.feed(data):
                        self._route(frame, dispatcher, tasks)
                for frame in decoder.feed(b"\n"):
                    self._route(frame, dispatcher, tasks)
            await anyio.sleep(0.02)  # `echo REQUEST | acp-server --acp` deserves its answer
            self._closed = True
            for call in self._running:
                call.scope.cancel()
            for request_id in list(self._pending):
                self._settle(request_id, error=_gone())

    def close(self) -> None:
        self._listening.cancel()

    def notify(self, method: str, params: Json) -> None:
        self._send(encode({"jsonrpc": "2.0", "method": method, "params": params}))

    async def request(
        self, method: str, params: Json, *, exact: bool = False, if_late: Callable[[Any], None] | None = None
    ) -> Any:
        """The peer's result, or its error as `RpcError`.

        If the caller is cancelled the peer is told; or, given `if_late`, the request stands and that gets its result.
        """
        if self._closed:
            raise _gone()
        await anyio.lowlevel.checkpoint_if_cancelled()
        request_id = next(self._ids)
        pending = self._pending[request_id] = _Pending()
        self._send(encode({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}, exact=exact))
        try:
            await pending.settled.wait()
        except anyio.get_cancelled_exc_class():
            if if_late:
                pending.take_result = if_late
                pending.hand_over()
            elif self._pending.pop(request_id, None):
                self.notify(CANCEL_REQUEST, {"requestId": request_id})
            raise
        if pending.error:
            raise pending.error
        return pending.result

    def request_and_forget(self, method: str, params: Json) -> None:
        """Send a request and ignore its answer: clean-up must run in a cancelled task, and not hold it up."""
        self._send(encode({"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}))

    def _route(self, frame: Json | BadFrame, dispatcher: Dispatcher, tasks: TaskGroup) -> None:
        match frame:
            case BadFrame(error, request_id, is_response=True):
                self._settle(request_id, error=error)
            case BadFrame(error, request_id):
                log.warning("Refused a message: %s", error.message)
                body = {"code": error.code, "message": error.message}
                self._send(encode({"jsonrpc": "2.0", "id": request_id, "error": body}))
            case {"method": method, "params": {"requestId": request_id}} if method == CANCEL_REQUEST:
                for call in self._running:
                    if is_id(request_id) and call.message.get("id") == request_id:
                        call.scope.cancel()
            case {"method": _}:
                call = Incoming(frame, anyio.CancelScope())
                self._running.append(call)
                tasks.start_soon(self._answer, call, dispatcher)
            case _:
                self._settle(frame.get("id"), frame.get("result"), _error_in(frame))

    async def _answer(self, call: Incoming, dispatcher: Dispatcher) -> None:
        try:
            response = await dispatcher.answer(call)
        finally:
            self._running.remove(call)
        if response is not None:
            self._send(encode(response))
        if call.then:
            await anyio.lowlevel.checkpoint()  # the response leaves first
            try:
                call.then()
            except Exception:
                log.exception("What follows the answer to %s failed", call.message["method"])

    def _settle(self, request_id: Any, result: Any = None, error: RpcError | None = None) -> None:
        if is_id(request_id) and (pending := self._pending.pop(request_id, None)):
            pending.result, pending.error = result, error
            pending.settled.set()
            pending.hand_over()


def _error_in(response: Json) -> RpcError | None:
    match response.get("error"):
        case None:
            return None
        case {"code": int(code), "message": str(message), "data": str(detail) | {"details": str(detail)}}:
            return RpcError(code, f"{message}: {detail}")
        case {"code": int(code), "message": str(message)}:
            return RpcError(code, message)
        case _:
            return RpcError(Code.INTERNAL_ERROR, "a malformed error")


def _gone() -> RpcError:
    return RpcError(Code.INTERNAL_ERROR, "the connection has closed")
