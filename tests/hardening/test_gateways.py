"""A gateway may use parts of the event-stream format that Google's own API does not."""

import asyncio

from acp_server.models.access import find_access
from acp_server.models.genai_client import GenaiClient
from tests.support.project import MODEL

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n"
EVENTS = b': keep-alive\r\n\r\nevent: message\nid: 1\ndata: {"n": 1}\n\nretry: 5\ndata:{"n": 2}\n\n: bye'


async def test_comments_and_other_fields_do_not_break_a_reply(env):
    async def answer(reader, writer):
        await reader.readuntil(b'"contents":[]}')
        writer.write(HEAD)
        for start in range(0, len(EVENTS), 7):
            writer.write(EVENTS[start : start + 7])
            await asyncio.sleep(0)
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as gateway:
        env["GOOGLE_GEMINI_BASE_URL"] = f"http://127.0.0.1:{gateway.sockets[0].getsockname()[1]}"
        client = GenaiClient(find_access(env))
        assert [chunk async for chunk in client.stream(MODEL, {"contents": []})] == [{"n": 1}, {"n": 2}]
