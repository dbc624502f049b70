"""A request's body as JSON, in which only what differs from the last one has to be encoded."""

from acp_server.models.memo import ContentMemo
from acp_server.models.wire import Json
from acp_server.rpc.framing import compact_json


class BodyEncoder:
    def __init__(self) -> None:
        self._contents = ContentMemo(_json)
        self._settings: Json = {}  # every field but the contents: the system prompt, the tools and so on
        self._prefix = b"{"

    def encode(self, body: Json) -> bytes:
        settings = {key: value for key, value in body.items() if key != "contents"}
        if settings != self._settings:
            fields = (b"%b:%b," % (_json(key), _json(value)) for key, value in settings.items())
            self._settings, self._prefix = settings, b"{" + b"".join(fields)
        return b'%b"contents":[%b]}' % (self._prefix, b",".join(self._contents.map(body["contents"])))


def _json(value: object) -> bytes:
    return compact_json(value, exact=True)
