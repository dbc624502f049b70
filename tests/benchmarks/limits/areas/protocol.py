import asyncio

from tests.acp.v2_client import V2Client
from tests.benchmarks.limits.trials import after, exactly, naming, trial
from tests.support.editor import HOLDING, RpcError
from tests.support.gemini import read, together


async def error_of(request):
    try:
        await request
    except RpcError as error:
        return str(error)
    raise AssertionError("It was accepted")


@trial("rpc.framing.MAX_FRAME_BYTES")
async def message(bench, limit):
    said = await error_of(bench.prompt("a" * limit))
    assert "Done." in await bench.prompt()
    return naming(limit, said)


@trial("acp.files.FILE_SECONDS", waits=60)
async def silent_editor(bench, limit):
    editor = await bench.open(HOLDING)
    editor.before("fs/read_text_file", asyncio.Event().wait)
    said = await bench.result(read(bench.write("a.txt", "saved\n")))
    after(limit, bench.slowest, "Failed")
    return naming(limit, said)


@trial("acp.v2.methods.MAX_KEY_LENGTH")
async def idempotency_key(bench, limit):
    client = await V2Client.start(bench.project)
    bench.push_async_callback(client.close)
    await client.request("initialize", protocolVersion=2, info={"name": "bench", "version": "1"}, capabilities={})
    client.session_id = (await client.request("session/new", cwd=str(bench.project.root)))["sessionId"]
    with bench.timed():
        return naming(limit, await error_of(client.prompt("Go.", idempotencyKey="k" * (limit + 1))))


@trial("agent.prompt.MAX_MENTIONS")
async def mentions(bench, limit):
    said = await bench.prompt(" ".join(f"@{name}" for name in bench.files("{}.txt", limit + 1, "inside\n")))
    exactly(limit, bench.model.turns[-1].text.count("inside"), "attached")
    return naming(limit, said)


@trial("agent.gate.MAX_CALLS_AT_ONCE")
async def calls_at_once(bench, limit):
    editor, reading, counts = await bench.open(HOLDING), [], []

    async def read_slowly():
        reading.append(None)
        counts.append(len(reading))
        await asyncio.sleep(0.5)
        reading.pop()

    editor.before("fs/read_text_file", read_slowly)
    await bench.result(together(*map(read, bench.files("{}.txt", limit + 1))))
    exactly(limit + 1, sum("saved" in result for result in bench.model.results), "answered")
    return exactly(limit, max(counts), "at once")
