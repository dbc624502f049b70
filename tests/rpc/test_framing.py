import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acp_server.rpc.framing import FrameDecoder, encode

PING = {"jsonrpc": "2.0", "id": "a", "method": "ping", "params": {"text": "é\u2028😀\n"}, "unknown": 1}


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(0, 250)).map(sorted))
def test_messages_survive_any_split_with_a_bom_blank_lines_and_crlf(cuts):
    data = b"\xef\xbb\xbf" + encode(PING) + b"\n \r\n" + encode(PING)[:-1] + b"\r\n"
    decoder = FrameDecoder()

    pieces = [data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]

    assert [frame for piece in pieces for frame in decoder.feed(piece)] == [PING, PING]


@pytest.mark.parametrize(
    ("line", "code", "request_id"),
    [
        (b'{"jsonrpc": "2.0", "id": 1, "method"', -32700, None),
        (b'{"jsonrpc": "2.0", "id": 1, "method": "\xff"}', -32700, None),
        (b'{"jsonrpc": "2.0", "id": NaN, "method": "ping"}', -32700, None),
        (b"[" * 100_000, -32700, None),
        (b"[]", -32600, None),
        (b'{"id": 7, "method": "ping"}', -32600, 7),
        (b'{"jsonrpc": "2.0", "id": "x", "method": 3}', -32600, "x"),
        (b'{"jsonrpc": "2.0", "id": true, "method": "ping"}', -32600, None),
    ],
    ids=range(8),
)
def test_a_bad_line_gets_its_code_and_spares_the_next(line, code, request_id):
    bad, good = FrameDecoder().feed(line + b"\n" + encode(PING))

    assert (bad.error.code, bad.id, good) == (code, request_id, PING)


@pytest.mark.parametrize(
    ("message", "request_id", "is_response"),
    [
        ({"jsonrpc": "2.0", "id": 4, "method": "ping", "params": {"id": 9, "text": "x" * 5000}}, 4, False),
        ({"method": "ping", "params": {"id": 9, "text": "x" * 5000}, "id": "z", "jsonrpc": "2.0"}, "z", False),
        ({"method": "ping", "params": {"text": "x" * 5000, "id": 9}}, None, False),
        ({"jsonrpc": "2.0", "id": 5, "result": {"content": "x" * 5000}}, 5, True),
    ],
)
def test_an_oversized_message_fails_alone_under_its_own_id(message, request_id, is_response):
    bad, good = FrameDecoder(limit=2000).feed(encode(message) + encode(PING))

    assert (bad.id, bad.is_response, good) == (request_id, is_response, PING)


def test_a_message_of_exactly_the_limit_passes():
    line = encode(PING)[:-1]

    assert list(FrameDecoder(limit=len(line)).feed(line + b"\r\n")) == [PING]


def test_a_lone_surrogate_is_sent_only_when_the_text_must_be_exact():
    assert json.loads(encode({"text": "a\udce9"})) == {"text": "a?"}
    assert json.loads(encode({"text": "a\udce9"}, exact=True)) == {"text": "a\udce9"}
