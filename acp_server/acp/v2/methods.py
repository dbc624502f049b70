"""The agent methods of v2."""

from typing import TYPE_CHECKING, cast

from acp_server.acp.methods import Methods
from acp_server.acp.params import Prompt, parse
from acp_server.acp.v2 import params
from acp_server.acp.v2.handshake import client_in, introduction
from acp_server.rpc.dispatch import Handler, Reply
from acp_server.rpc.framing import Json

if TYPE_CHECKING:
    from acp_server.acp.editor import AcpTerminal, Channel
    from acp_server.acp.v2.panel import V2Panel


class V2Methods(Methods):
    def _methods(self) -> dict[str, Handler]:
        return {
            "initialize": self._initialize,
            "auth/login": self._authenticate,
            "auth/logout": self._logout,
            "session/new": self._new_session,
            "session/resume": self._resume,
            "session/list": self._list,
            "session/close": self._close,
            "session/delete": self._delete,
            "session/prompt": self._prompt,
            "session/cancel": self._cancel,
            "session/set_config_option": self._set_config_option,
        }

    async def _initialize(self, raw: Json) -> Json:
        self._client = client_in(raw)
        return introduction(self._client)

    async def _new_session(self, raw: Json) -> Reply:
        parse(params.NewSession, raw)
        return await super()._new_session(raw)

    async def _resume(self, raw: Json) -> Reply:
        request = parse(params.Resume, raw)
        panel = cast("V2Panel", await self._reopen(request))
        if request.replay_from:
            await panel.replay()
        panel.show_state()
        return Reply(panel.state(), then=panel.announce)

    async def _prompt(self, raw: Json) -> Json:
        request, key = parse(Prompt, raw), parse(params.Retry, raw).idempotency_key
        return {"messageId": await cast("V2Panel", self._panel(request)).submit(request, key)}

    def _new_panel(self, channel: "Channel", terminal: "AcpTerminal | None") -> "V2Panel":
        from acp_server.acp.v2.panel import V2Panel

        return V2Panel(channel, self._client, self._tasks)
