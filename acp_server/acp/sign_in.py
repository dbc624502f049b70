"""Signing in and out, and the status of that."""

from acp_server.acp import params
from acp_server.acp.handshake import AS_SET_UP_METHOD, PROVIDER_METHODS, TERMINAL_METHOD
from acp_server.agent.host import Host
from acp_server.models.credentials import Method
from acp_server.rpc.connection import Connection
from acp_server.rpc.errors import Code, RpcError
from acp_server.rpc.framing import Json


class SignIn:
    def __init__(self, connection: Connection, host: Host) -> None:
        self._connection, self._host = connection, host
        self._reported: Json | None = None
        self._sign_ins = host.sign_ins  # as of that report

    async def authenticate(self, raw: Json) -> Json:
        request = params.parse(params.Authenticate, raw)
        if request.method_id == AS_SET_UP_METHOD:  # opening a session checks it
            return {}
        if request.method_id not in (TERMINAL_METHOD, *Method, *PROVIDER_METHODS):
            raise RpcError(Code.INVALID_PARAMS, f"There is no sign-in method {request.method_id[:100]!r}.")
        method = PROVIDER_METHODS.get(request.method_id) or {each.value: each for each in Method}.get(request.method_id)
        await self._host.sign_in(method, request.handed())
        await self.report_change()
        return {}

    async def logout(self, raw: Json) -> Json:
        await self._host.sign_out()
        await self.report_change()
        return {}

    async def status(self, raw: Json) -> Json:
        self._sign_ins = self._host.sign_ins
        state, ways = await self._host.access_status()
        self._reported = {"state": state, "accounts": [{"label": way[:1].upper() + way[1:]} for way in ways]}
        return self._reported

    async def report_change(self) -> None:
        """Only to a client that has asked for the status: an older one does not know the notification."""
        if (before := self._reported) and self._sign_ins != self._host.sign_ins:
            now = await self.status({})
            if now != before:
                self._connection.notify("auth/status_update", now)
