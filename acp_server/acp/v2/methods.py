"""The agent methods of v2, and what it adds to their requests."""

from typing import TYPE_CHECKING, Annotated, Any, Literal, cast

from pydantic import AfterValidator, Field

from acp_server.acp import handshake, params
from acp_server.acp.handshake import Client
from acp_server.acp.methods import Methods
from acp_server.acp.params import Prompt, parse
from acp_server.config.validation import CamelModel
from acp_server.rpc.dispatch import Handler, Response
from acp_server.rpc.framing import Json

MAX_KEY_LENGTH = 255


def _not_offered(value: Any) -> None:
    if value is not None:
        raise ValueError("this agent takes none; put instructions in GEMINI.md")


class NewSession(params.NewSession):
    system_prompt: Annotated[Any, AfterValidator(_not_offered)] = None


class FromStart(CamelModel):
    type: Literal["start"]


class Resume(NewSession, params.Reopen):
    replay_from: FromStart | None = None


class Retry(CamelModel):
    idempotency_key: str | None = Field(default=None, min_length=1, max_length=MAX_KEY_LENGTH)


if TYPE_CHECKING:
    from acp_server.acp.editor import AcpTerminal, Channel
    from acp_server.acp.v2.panel import V2Panel

PROTOCOL_VERSION = 2


class V2Methods(Methods):
    def _methods(self) -> dict[str, Handler]:
        return {
            "initialize": self._initialize,
            "auth/login": self._sign_in.authenticate,
            "auth/logout": self._sign_in.logout,
            "auth/status": self._sign_in.status,
            "session/new": self._new_session,
            "session/resume": self._resume,
            "session/list": self._list,
            "session/close": self._close,
            "session/delete": self._delete,
            "session/set_title": self._set_title,
            "session/prompt": self._prompt,
            "session/cancel": self._cancel,
            "session/set_config_option": self._set_config_option,
        }

    async def _initialize(self, raw: Json) -> Json:
        self._client = client_in(raw)
        return introduction(self._client)

    async def _new_session(self, raw: Json) -> Response:
        parse(NewSession, raw)
        return await super()._new_session(raw)

    async def _resume(self, raw: Json) -> Response:
        request = parse(Resume, raw)
        panel = cast("V2Panel", await self._reopen(request))
        if request.replay_from:
            await panel.replay()
        panel.show_state()
        return Response(panel.state(), then=panel.announce)

    async def _prompt(self, raw: Json) -> Json:
        request, key = parse(Prompt, raw), parse(Retry, raw).idempotency_key
        message_id = await cast("V2Panel", self._panel(request)).submit(request, key)
        await self._sign_in.report_change()
        return {"messageId": message_id}

    def _new_panel(self, channel: "Channel", terminal: "AcpTerminal | None") -> "V2Panel":
        from acp_server.acp.v2.panel import V2Panel

        return V2Panel(channel, self._client, self._tasks)


def client_in(request: Json) -> Client:
    """In v1's terms. No v2 client has files or terminals, and each takes notices and summaries."""
    said = Client(request.get("capabilities"))
    capabilities = {
        "auth": {"terminal": said.offers("auth", "terminal")},
        "elicitation": {"form": said.offers("elicitation", "form")},
        "session": {"notices": True, "compaction": True},
    }
    return Client(capabilities, request.get("info"))


def introduction(client: Client) -> Json:
    v1 = handshake.introduction(client)
    session: Json = {
        "prompt": {"image": {}, "audio": {}, "embeddedContext": {}},
        "mcp": {"stdio": {}, "http": {}},
        "delete": {},
        "title": {},
        "additionalDirectories": {},
    }
    return {
        "protocolVersion": PROTOCOL_VERSION,
        "info": v1["agentInfo"],
        "capabilities": {"session": session, "auth": {"status": {}}},
        "authMethods": [{"methodId": method.pop("id"), "type": "agent", **method} for method in v1["authMethods"]],
    }
