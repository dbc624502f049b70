"""Bytes to messages and back. Pure, and bounded in memory whatever the peer sends."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pydantic_core

from acp_server.base.values import value_type
from acp_server.rpc.errors import Code, RpcError

Json = dict[str, Any]
RequestId = int | str

MAX_FRAME_BYTES = 64 * 1024 * 1024
_EDGE_BYTES = 512
_ID = rb'"id"\s*:\s*(-?\d{1,18}|"[ !#-\[\]-~]*")'
_SCALAR_MEMBER = rb'\s*"\w+"\s*:\s*(?:"[^"\\]*"|[\w.-]+)\s*'
_LEADING_ID = re.compile(rb"\s*\{(?:%s,)*\s*%s" % (_SCALAR_MEMBER, _ID))
_TRAILING_ID = re.compile(rb"%s\s*(?:,%s)*\}\s*$" % (_ID, _SCALAR_MEMBER))


@value_type
class BadFrame:
    """A line that is no message, with what could be made out, so that whoever waits on it can be told."""

    error: RpcError
    id: RequestId | None = None
    is_response: bool = False


class FrameDecoder:
    def __init__(self, limit: int = MAX_FRAME_BYTES) -> None:
        self._limit = limit
        self._line = bytearray()
        self._oversized = False

    def feed(self, data: bytes) -> Iterator[Json | BadFrame]:
        *endings, rest = data.split(b"\n")
        for ending in endings:
            self._extend(ending)
            line, oversized = self._line, self._oversized
            self._line, self._oversized = bytearray(), False
            if oversized:
                yield _bad(line, Code.INVALID_REQUEST, f"The message is larger than {self._limit // 2**20} MB.")
            elif line and not line.isspace():
                yield _parse(line)
        self._extend(rest)

    def _extend(self, data: bytes) -> None:
        self._line += data
        self._oversized |= len(self._line) - self._line.endswith(b"\r") > self._limit
        if self._oversized:
            del self._line[_EDGE_BYTES:-_EDGE_BYTES]


def encode(message: Json, *, exact: bool = False) -> bytes:
    return compact_json(message, exact=exact) + b"\n"


def compact_json(value: object, *, exact: bool) -> bytes:
    """JSON in UTF-8. A lone surrogate, which strict parsers refuse, becomes `?` unless it must be `exact`."""
    try:
        return pydantic_core.to_json(value)  # several times faster on a whole file's text
    except pydantic_core.PydanticSerializationError:  # it takes no lone surrogate
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="backslashreplace" if exact else "replace")


def is_id(value: object) -> bool:
    return isinstance(value, int | str) and not isinstance(value, bool)


def _parse(line: bytearray) -> Json | BadFrame:
    try:
        message = json.loads(line.decode("utf-8-sig"), parse_constant=_refuse_constant)
    except (ValueError, RecursionError):
        frame = _bad(line, Code.PARSE_ERROR, "The message is not valid JSON in UTF-8.")
        return frame if frame.is_response else BadFrame(frame.error)  # JSON-RPC gives a parse error no id
    if not isinstance(message, dict):
        return BadFrame(RpcError(Code.INVALID_REQUEST, "A message must be one JSON object."))
    if "method" not in message and ("result" in message or "error" in message):
        return message
    request_id = message.get("id")
    if message.get("jsonrpc") != "2.0" or not isinstance(message.get("method"), str):
        error = RpcError(Code.INVALID_REQUEST, 'A request needs "jsonrpc": "2.0" and a "method".')
        return BadFrame(error, request_id if is_id(request_id) else None)
    if request_id is not None and not is_id(request_id):
        return BadFrame(RpcError(Code.INVALID_REQUEST, "An id must be an integer or a string."))
    return message


def _refuse_constant(name: str) -> None:
    raise ValueError(name)


def _bad(line: bytearray, code: Code, reason: str) -> BadFrame:
    head, tail = bytes(line[:_EDGE_BYTES]), bytes(line[-_EDGE_BYTES:])
    found = _LEADING_ID.match(head) or _TRAILING_ID.search(tail)
    is_response = b'"method"' not in head + tail and (b'"result"' in head or b'"error"' in head)
    request_id = None if not found else found[1][1:-1].decode() if found[1].startswith(b'"') else int(found[1])
    return BadFrame(RpcError(code, reason), request_id, is_response)
