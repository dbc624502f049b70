"""A request's body as JSON, in which only the contents that are new have to be encoded."""

from acp_server.models.memo import ContentMemo
from acp_server.models.wire import Json
from acp_server.rpc.framing import compact_json


class BodyEncoder:
    def __init__(self) -> None:
        self._contents = ContentMemo(_json)

    def encode(self, body: Json) -> bytes:
        fields = b"".join(b"%b:%b," % (_json(key), _json(value)) for key, value in body.items() if key != "contents")
        return b'{%b"contents":[%b]}' % (fields, b",".join(self._contents.map(body["contents"])))


def _json(value: object) -> bytes:
    return compact_json(value, exact=True)
