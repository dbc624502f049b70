"""Incoming requests to their handlers. The only module that knows jsonrpcserver."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, cast

import anyio
from jsonrpcserver import Error, Result, Success, async_dispatch_to_serializable

from acp_server.base.values import value_type
from acp_server.rpc.errors import Code, RpcError, unexpected
from acp_server.rpc.framing import Json

log = logging.getLogger(__name__)


@value_type
class Response:
    """A result, and what to do as soon as it has been sent."""

    result: Json
    then: Callable[[], None] | None = None


Handler = Callable[[Json], Awaitable[Json | Response]]


@dataclass
class Incoming:
    """One request in flight. Cancelling `scope` answers it with -32800."""

    message: Json
    scope: anyio.CancelScope
    then: Callable[[], None] | None = None


class Dispatcher:
    def __init__(self, handlers: Mapping[str, Handler]) -> None:
        self._methods = {name: _as_method(handler) for name, handler in handlers.items()}

    async def answer(self, call: Incoming) -> Json | None:
        """The response to send, or None for a notification."""
        # Without params, which the library would spread into keywords; the framing has checked the envelope.
        envelope: Json = {key: call.message[key] for key in ("method", "id") if key in call.message}
        response = await async_dispatch_to_serializable(
            request="",
            deserializer=lambda _: envelope,
            validator=lambda checked: checked,
            methods=self._methods,
            context=call,
        )
        return cast(Json | None, response)


def _as_method(handler: Handler) -> Callable[[Incoming], Awaitable[Any]]:
    async def method(call: Incoming) -> Result:
        params = call.message.get("params")
        if not isinstance(params, dict | None):
            return Error(Code.INVALID_PARAMS, "The params must be a JSON object.")
        try:
            with call.scope:
                answer = await handler(params or {})
                reply = answer if isinstance(answer, Response) else Response(answer)
                call.then = reply.then
                return Success(reply.result)
        except RpcError as error:
            return Error(error.code, error.message, *([] if error.data is None else [error.data]))
        except Exception as error:
            log.exception("%s failed", call.message["method"])
            return Error(Code.INTERNAL_ERROR, unexpected(error).message)
        return Error(Code.CANCELLED, "Request cancelled")

    return method
