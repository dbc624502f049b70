"""Stored conversations, headless runs, the log and telemetry."""

from acp_server import NAME
from acp_server.config.paths import log_dir
from tests.benchmarks.limits.trials import after, exactly, naming, trial
from tests.support.otlp import Receiver
from tests.support.waiting import until


@trial("cli.sessions.MAX_IMPORT_BYTES")
async def imported_file(bench, limit):
    return naming(limit, await bench.refusal("sessions", "import", bench.sparse("big.json", limit + 1)))


@trial("features.chats.commands.MAX_TAG_LENGTH")
async def tag(bench, limit):
    await bench.prompt()
    return naming(limit, await bench.prompt(f"/chat save {'a' * (limit + 1)}"))


@trial("app.logs._MAX_LOG_BYTES")
async def log(bench, limit):
    with bench.at_home():
        file = bench.sparse(log_dir() / f"{NAME}.log", limit)
    await bench.open()
    await bench.prompt()
    assert file.stat().st_size < limit
    return exactly(limit, file.with_suffix(".log.1").stat().st_size, "bytes in the older file")


@trial("headless.piped.MAX_PIPED_BYTES")
async def piped_input(bench, limit):
    return naming(limit, await bench.refusal(stdin=b"a" * (limit + 1)))


@trial("headless.piped.FIRST_BYTE_SECONDS", waits=2)
async def silent_input(bench, limit):
    with bench.timed():
        process = await bench.start("-p", "Go.")
        said = (await process.stderr.read()).decode()
    assert await process.wait() == 0
    after(limit, bench.slowest, "Went on")
    return naming(int(limit), said, "not read")


@trial("headless.stored.MAX_SESSION_FILE_BYTES")
async def session_file(bench, limit):
    return naming(limit, await bench.refusal("--session-file", bench.sparse("big.jsonl", limit + 1), "-p", "Go."))


@trial("features.telemetry.signals.MAX_TEXT_LENGTH")
async def telemetry_text(bench, limit):
    receiver = Receiver("http")
    bench.callback(receiver.close)
    bench.settings(telemetry=receiver.settings | {"logPrompts": True})
    await bench.prompt("a" * (limit + 1))
    (event,) = await until(lambda: receiver.events("gemini_cli.user_prompt"))
    return exactly(limit, len(event["prompt"]), "characters")
