"""A request's body as JSON, in which only the contents that are new have to be encoded."""

from acp_server.models.wire import Content, Json
from acp_server.rpc.framing import compact_json


class BodyEncoder:
    """Remembers its last request's contents. That is safe because a content is replaced, never altered."""

    def __init__(self) -> None:
        self._encoded: dict[int, tuple[Content, bytes]] = {}  # by id, which holding the content keeps from reuse

    def encode(self, body: Json) -> bytes:
        earlier, contents = self._encoded, body["contents"]
        pairs = [earlier.get(id(content)) or (content, _json(content)) for content in contents]
        self._encoded = dict(zip(map(id, contents), pairs, strict=True))
        fields = b"".join(b"%b:%b," % (_json(key), _json(value)) for key, value in body.items() if key != "contents")
        return b'{%b"contents":[%b]}' % (fields, b",".join([encoded for _, encoded in pairs]))


def _json(value: object) -> bytes:
    return compact_json(value, exact=True)
