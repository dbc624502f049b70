import asyncio
import itertools
import time

from tests.benchmarks.limits.trials import after, exactly, naming, saying, trial
from tests.support import anthropic
from tests.support.gemini import call, fail, held, retry_info
from tests.support.waiting import until

SEARCH = call("google_web_search", query="limits")


def busy(*details):
    return fail(503, "UNAVAILABLE", "Busy.", *details)


@trial("models.retry_limits.CONNECT_SECONDS", waits=20)
async def handshake_that_never_ends(bench, limit):
    arrivals = []

    def accept(reader, writer):
        arrivals.append(time.monotonic())
        bench.callback(writer.close)

    server = await asyncio.start_server(accept, "127.0.0.1", 0)
    bench.callback(server.close)
    bench.project.env["GOOGLE_GEMINI_BASE_URL"] = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    editor = await bench.open()
    with bench.timed():
        editor.start_prompt("Go.", timeout=bench.seconds)
        await until(lambda: len(arrivals) > 1, bench.seconds)
    return after(limit, arrivals[1] - arrivals[0], "Retried")


@trial("models.retry_limits.SILENCE_SECONDS", waits=600)
async def silence(bench, limit):
    bench.settings(model={"requestTimeoutMs": 2000 * limit})  # or that would end the wait first
    bench.model.will(held())
    saying(await bench.prompt(), "Done.")
    first, second = bench.model.turns
    return after(limit, second.time - first.time, "Retried")


@trial("models.retry_limits.MAX_PAUSE_SECONDS", waits=80)
async def growing_pauses(bench, limit):
    """Left to grow, the sixth pause would be a minute or two."""
    bench.settings(general={"maxAttempts": 7})
    bench.model.will(*[busy()] * 6)
    saying(await bench.prompt(), "Done.")
    pauses = [later.time - earlier.time for earlier, later in itertools.pairwise(bench.model.turns)]
    assert limit / 2 <= pauses[5] <= limit + 1, pauses
    return f"The sixth pause was {pauses[5]:.0f} s"


@trial("models.errors.MAX_RETRY_DELAY_SECONDS")
async def pause_asked_for(bench, limit):
    bench.model.will(busy(retry_info(limit + 1)))
    said = await bench.prompt()
    first, second = bench.model.turns
    assert first.model != second.model
    return saying(said, "is unavailable")


@trial("models.side_requests.MAX_ATTEMPTS")
async def side_attempts(bench, limit):
    bench.model.aside(*[busy()] * limit)
    saying(await bench.result(SEARCH), "Busy")
    return exactly(limit, len(bench.asides), "attempts")


@trial("models.side_requests.MAX_WAIT_SECONDS")
async def side_wait(bench, limit):
    bench.model.aside(busy(retry_info(limit + 1)))
    said = await bench.result(SEARCH)
    exactly(1, len(bench.asides), "attempts")
    return saying(said, "Busy")


@trial("models.recorded._MAX_RECORDING_BYTES")
async def recording(bench, limit):
    return naming(limit, await bench.refusal("--fake-responses", bench.sparse("big", limit + 1), "-p", "Go."))


@trial("cli.auth.MAX_KEY_BYTES")
async def key(bench, limit):
    return naming(limit, await bench.refusal("auth", stdin=b"k" * (limit + 1)))


@trial("models.side_requests.STALL_SECONDS", waits=120)
async def side_silence(bench, limit):
    bench.model.aside(held())
    said = await bench.result(SEARCH)
    after(limit, bench.slowest, "Failed")
    return saying(said, f"sent nothing for {limit // 60} minutes")


@trial("cli.doctor_access.MODEL_TIMEOUT_SECONDS", waits=30)
async def doctors_question(bench, limit):
    bench.project.env["GOOGLE_GEMINI_BASE_URL"] = bench.silent_address()
    said = await bench.refusal("doctor")
    after(limit, bench.slowest, "Failed")
    return naming(limit, said, "No answer")


@trial("models.presets.MAX_CHAIN")
async def chain_of_aliases(bench, limit):
    aliases = {f"a{number}": {"extends": f"a{number + 1}"} for number in range(limit)} | {f"a{limit}": {}}
    bench.settings(model={"name": "a0"}, modelConfigs={"customAliases": aliases})
    return naming(limit, await bench.prompt(), "chain")


def with_claude(bench, *replies):
    server = anthropic.AnthropicServer()
    bench.callback(server.close)
    server.will(*replies)
    server.otherwise = [anthropic.text("Done.")]
    access = {"ANTHROPIC_API_KEY": "made-up-key-for-claude", "ANTHROPIC_BASE_URL": server.url}
    bench.project.env |= access | {"GEMINI_MODEL": "anthropic/claude-sonnet-5-6"}
    return server


@trial("models.anthropic.messages.MAX_IMAGE_CHARACTERS")
async def large_image_for_claude(bench, limit):
    bench.sparse("large.png", limit * 3 // 4 + 3, b"\x89PNG\r\n\x1a\n")
    server = with_claude(bench, [anthropic.tool_use("read_file", {"file_path": "large.png"})])
    saying(await bench.prompt(), "Done.")
    return saying(str(server.bodies[-1]["messages"][-1]), "too large for the API")


@trial("models.anthropic.endpoint.MAX_PAUSES")
async def search_that_keeps_pausing(bench, limit):
    paused = [*anthropic.search("limits"), anthropic.stop("pause_turn")]
    server = with_claude(bench, [anthropic.tool_use("google_web_search", {"query": "limits"})], *[paused] * (limit + 1))
    saying(await bench.prompt(), "Done.")
    saying(str(server.bodies[-1]["messages"][-1]), "stopped early")
    return exactly(limit, sum(body["messages"][-1]["role"] == "assistant" for body in server.bodies), "continuations")
