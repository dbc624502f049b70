"""What a checkpoint adds to a command: the real server with checkpoints and without, in turns, in one repository."""

import asyncio
import contextlib
import statistics
import subprocess
import time

from tests.benchmarks.limits.bench import Bench
from tests.support.gemini import say, shell

ROUNDS = 30
FILES_IN_A_FOLDER = 10
TEXT = "".join(f"value_{number} = {number}\n" for number in range(250))
TARGETS_MS = {3_000: 30, 20_000: 150}
LINES = {
    "changes a file": "echo {} >> src/0/0/0.py",
    "runs git": "git tag t{}",
    "only looks": "ls src",
}


async def open_bench(stack, files, enabled):
    bench = await stack.enter_async_context(Bench(waits=600))
    bench.settings(general={"checkpointing": {"enabled": enabled}})
    for number in range(files):
        folder = number // FILES_IN_A_FOLDER
        bench.write(f"src/{folder // 20}/{folder}/{number}.py", f"# {number}\n{TEXT}")
    commit = "git init -q && git add . && git -c user.name=T -c user.email=t@example.com -c gc.auto=0 commit -qm one"
    subprocess.run(["sh", "-c", commit], cwd=bench.project.root, env=bench.project.env, check=True)
    await bench.open()
    return bench


async def milliseconds(bench, line):
    bench.model.will(shell(line), say("Done."))
    started = time.perf_counter()
    await bench.prompt()
    taken = (time.perf_counter() - started) * 1000
    assert "Exit code: 0" in bench.model.result, bench.model.result
    return taken


async def measure(files):
    """Whether the target was met."""
    async with contextlib.AsyncExitStack() as stack:
        benches = [await open_bench(stack, files, enabled) for enabled in (True, False)]
        first, first_without = [await milliseconds(bench, "touch first") for bench in benches]
        print(f"{files:,} files: a session's first command, sent at once, waits {first - first_without:.0f} ms more")
        worst = 0
        for name, line in LINES.items():
            times = [[await milliseconds(bench, line.format(n)) for bench in benches] for n in range(ROUNDS)]
            added = statistics.median(on - off for on, off in times)
            print(f"  {name}: {statistics.median(off for _, off in times):.1f} ms, and a checkpoint adds {added:.1f}")
            worst = max(worst, added)
        await benches[0].prompt("/rewind 1")
        assert not benches[0].path("first").exists(), "The commands had no checkpoints"
    return worst < TARGETS_MS[files]


if __name__ == "__main__":
    met = [asyncio.run(measure(files)) for files in TARGETS_MS]
    raise SystemExit(0 if all(met) else "Slower than the target.")
