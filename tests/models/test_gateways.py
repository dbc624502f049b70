"""A gateway may use parts of the event-stream format that Google's own API does not."""

import asyncio
import gzip
import json

import pytest

from acp_server.models.access import find_access
from acp_server.models.errors import ModelError
from acp_server.models.genai_client import GenaiClient
from tests.support.project import MODEL

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n"
EVENTS = b': keep-alive\r\n\r\nevent: message\nid: 1\ndata: {"n": 1}\n\nretry: 5\ndata:{"n": 2}\n\n: bye'


async def chunks_from(env, reply):
    async def answer(reader, writer):
        await reader.readuntil(b'"contents":[]}')
        for start in range(0, len(reply), 7):
            writer.write(reply[start : start + 7])
            await asyncio.sleep(0)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as gateway:
        env["GOOGLE_GEMINI_BASE_URL"] = f"http://127.0.0.1:{gateway.sockets[0].getsockname()[1]}"
        return [chunk async for chunk in GenaiClient(find_access(env)).stream(MODEL, {"contents": []})]


@pytest.mark.parametrize(
    "reply",
    [HEAD + EVENTS, HEAD[:-2] + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(EVENTS)],
    ids=["plain", "gzip"],
)
async def test_comments_and_other_fields_do_not_break_a_reply(env, reply):
    assert await chunks_from(env, reply) == [{"n": 1}, {"n": 2}]


async def test_a_chunk_arrives_as_it_was_sent_whatever_the_sdk_would_make_of_it(env):
    part = {"text": "a\u2028b", "thoughtSignature": "not base64 +/", "fieldOfTomorrow": 1}
    chunk = {"candidates": [{"content": {"parts": [part]}}]}
    assert await chunks_from(env, HEAD + b"data: " + json.dumps(chunk, ensure_ascii=False).encode()) == [chunk]


async def test_an_error_in_bare_json_ends_a_reply(env):
    error = json.dumps({"error": {"code": 400, "message": "Too odd."}}, indent=2).encode()
    with pytest.raises(ModelError, match="Too odd"):
        await chunks_from(env, HEAD + b'data: {"n": 1}\n\n' + error)
