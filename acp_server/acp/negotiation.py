"""With `--experimental-acp-v2`, the first `initialize` picks the version. Only a client that asks for v2 loads it."""

import functools

from anyio.abc import TaskGroup

from acp_server.acp import params
from acp_server.acp.handshake import PROTOCOL_VERSION
from acp_server.acp.methods import Methods
from acp_server.agent.host import Host
from acp_server.rpc.connection import Connection
from acp_server.rpc.dispatch import Handler, Response
from acp_server.rpc.errors import Code, RpcError
from acp_server.rpc.framing import Json

_ONLY_IN_V2 = ("auth/login", "auth/logout")


class EitherVersion:
    def __init__(self, connection: Connection, host: Host, tasks: TaskGroup) -> None:
        self._parts = connection, host, tasks
        self._spoken = Methods(*self._parts).handlers()
        self._settled = False

    def handlers(self) -> dict[str, Handler]:
        routes: dict[str, Handler] = {
            name: functools.partial(self._route, name) for name in (*self._spoken, *_ONLY_IN_V2)
        }
        return routes | {"initialize": self._initialize}

    async def _initialize(self, raw: Json) -> Json | Response:
        if params.parse(params.Initialize, raw).protocol_version > PROTOCOL_VERSION and not self._settled:
            from acp_server.acp.v2.methods import V2Methods

            self._spoken = V2Methods(*self._parts).handlers()
        return await self._route("initialize", raw)

    async def _route(self, name: str, raw: Json) -> Json | Response:
        if name not in self._spoken:
            raise RpcError(Code.METHOD_NOT_FOUND, f"The version of ACP that `initialize` agreed has no {name}.")
        self._settled = True  # sessions cannot move from one version to the other
        return await self._spoken[name](raw)
