import json
import os
import threading

import httpx2

from ide_companion import discovery, protocol
from tests.benchmarks.limits.areas.mcp import as_body, as_event, long_answer, serve, tool
from tests.benchmarks.limits.areas.workspace import start_bridge
from tests.benchmarks.limits.trials import after, exactly, naming, saying, trial
from tests.support.gemini import read


def announce(bench, port, size=0):
    path = discovery.folders(bench.project.env)[0] / f"gemini-ide-server-{os.getpid()}-{port}.json"
    fields = json.dumps({"port": port, "workspacePath": str(bench.project.root)})
    bench.write(path, fields.rjust(size))


async def client_of(bench, bridge):
    found = json.loads(bridge.discovery_files[0].read_text())
    headers = {"Authorization": f"Bearer {found['authToken']}", "Accept": "application/json, text/event-stream"}
    http = httpx2.AsyncClient(
        base_url=f"http://127.0.0.1:{found['port']}", headers=headers, timeout=bench.seconds, trust_env=False
    )
    return await bench.enter_async_context(http)


@trial("ide_companion.protocol.MAX_BUFFER_CHARACTERS")
async def buffer(bench, limit):
    bench.write("a.txt", "a\n")
    bridge = await start_bridge(bench)
    await bridge.open("a.txt")
    await bridge.type("a.txt", 1, "a" * (limit - 1))
    return naming(limit, await bench.result(read("a.txt")))


@trial("ide_companion.protocol.MAX_MESSAGE_BYTES")
async def message_to_the_bridge(bench, limit):
    async def pieces():
        for _ in range(limit // 2**20):
            yield b" " * 2**20
        yield b" "

    http = await client_of(bench, await start_bridge(bench))
    with bench.timed():
        response = await http.post("/mcp", content=pieces(), headers={"Content-Type": "application/json"})
    return saying(f"{response.status_code} {response.text}", "413", "too large")


async def reading_from_a_companion(bench, reply):
    def answer(message):
        if message["params"]["name"] == protocol.READ_BUFFER.name:
            return reply(message)
        return {"content": [], "structuredContent": {"buffers": [{"filePath": str(file), "version": 1}]}}

    file = bench.write("a.txt", "saved\n")
    tools = [tool(each.name) for each in (protocol.LIST_DIRTY_BUFFERS, protocol.READ_BUFFER)]
    entry = serve(bench, {"tools/list": lambda _: {"tools": tools}, "tools/call": answer})
    announce(bench, httpx2.URL(entry["httpUrl"]).port)
    return await bench.result(read("a.txt"))


async def message_from_a_companion(bench, limit, sent):
    return naming(limit, await reading_from_a_companion(bench, lambda message: sent(long_answer(message, limit + 1))))


@trial("ide_companion.client.CALL_SECONDS", waits=5)
async def slow_read(bench, limit):
    said = await reading_from_a_companion(bench, lambda _: threading.Event().wait())
    after(limit, bench.slowest, "Lost")
    return naming(limit, f"{bench.editor.said}\n{said}")


@trial("ide_companion.protocol.MAX_MESSAGE_BYTES")
async def event_from_a_companion(bench, limit):
    return await message_from_a_companion(bench, limit, as_event)


@trial("ide_companion.protocol.MAX_MESSAGE_BYTES")
async def body_from_a_companion(bench, limit):
    return await message_from_a_companion(bench, limit, as_body)


@trial("ide_companion.protocol.MAX_SELECTION_CHARACTERS")
async def selection(bench, limit):
    bench.write("a.txt", "~" * (limit + 1) + "\n")
    bridge = await start_bridge(bench)
    await bridge.open("a.txt")
    await bridge.select("a.txt", 0, 1)
    await bench.prompt()
    exactly(limit, bench.model.turns[-1].text.count("~"), "characters")
    return saying(bench.model.turns[-1].text, "cut off")


@trial("ide_companion.discovery.MAX_FILE_BYTES")
async def discovery_file(bench, limit):
    announce(bench, httpx2.URL(bench.site().url).port, limit + 1)
    return naming(limit, await bench.prompt("/ide"), "larger than the limit")


@trial("ide_companion.bridge.service.MAX_LISTENERS")
async def listeners(bench, limit):
    """The bridge tells its listeners oldest first, so what the newest has heard was sent to all."""
    bridge = await start_bridge(bench)
    http, streams = await client_of(bench, bridge), []
    about = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
    for _ in range(limit + 1):
        greeting = await http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": about})
        session = {"Mcp-Session-Id": greeting.headers["mcp-session-id"]}
        await http.post("/mcp", json={"jsonrpc": "2.0", "method": "notifications/initialized"}, headers=session)
        stream = await bench.enter_async_context(http.stream("GET", "/mcp", headers=session))
        streams.append((session, stream.aiter_lines()))

    async def hears(lines):
        async for line in lines:
            if "news.txt" in line:
                return True
        return False

    bench.write("news.txt", "a\n")
    with bench.timed():
        await bridge.open("news.txt")
        heard = [await hears(lines) for _, lines in streams[1:]]
    session, lines = streams[0]
    await http.delete("/mcp", headers=session)  # which ends its stream
    assert not await hears(lines)
    return exactly(limit, sum(heard), "heard, and the oldest did not")
