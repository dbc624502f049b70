"""The real server under each load, at its usual size and at ten times that, on Linux.

Run: python -m tests.benchmarks.scale [files] [buffers] [steps] [megabytes] [images] [sessions] [tools]

Each row is one run of a new server that has already answered a prompt, with its workspace in /dev/shm.

Wall     the work, including the time of the scripted editor and model
CPU      the server's, and that of the programs it ran to their end, such as ripgrep
Memory   the server's peak resident size by the end of the work
Cancel   the slowest answer when the work is repeated and cancelled, at five points spread over its first three seconds
Stall    the slowest answer to a trivial request sent every 20 ms during the work: what a cancel at the worst moment
         would wait before it is heard
"""

import argparse
import asyncio
import contextlib
import gc
import itertools
import re
import tempfile
import time
from pathlib import Path

import psutil

from tests.benchmarks.scale_loads import LOADS
from tests.support.editor import ZED, Editor, RpcError
from tests.support.gemini import Model, held, say
from tests.support.project import Project

PATIENCE = 600
CANCEL_POINTS = (0.1, 0.3, 0.5, 0.7, 0.9)
LONGEST_REPEAT_SECONDS = 3
PING_SECONDS = 0.02


class LightModel(Model):
    """Neither checks nor keeps requests: over thousands of steps that would cost more than the server does."""

    latest = None

    def reply_to(self, request):
        if request.action in (None, "countTokens"):
            return super().reply_to(request)
        if b'"functionDeclarations"' not in request.data:
            return self._issue(say("Done."))
        with self._lock:
            self.latest = request
            reply = self._script.popleft() if self._script else held()
        return self._issue(reply(request) if callable(reply) else reply)


class CancelledTurnError(Exception):
    """Ends a load's work before it checks results that a cancelled turn does not have."""


class Bench:
    def __init__(self, project, model, editor):
        self.project, self.model, self.editor = project, model, editor
        self.numbers = itertools.count(1)
        self.cancelling = False
        self._cancel_after = self._cancel_took = self._turn_seconds = 0

    async def turn(self, *replies, sessions=(None,)):
        """Play the replies in one turn of each session. Every call must succeed."""
        self.model.forget_script()
        self.editor.frames.clear()
        # A turn that is to be cancelled gets no last answer, so it cannot end first.
        self.model.will(*replies, held() if self.cancelling else say("Done."))
        start = time.perf_counter()
        turns = [self.editor.start_prompt("Go.", session=session, timeout=PATIENCE) for session in sessions]
        if self.cancelling:
            await self._cancel(turns, sessions)
            raise CancelledTurnError
        assert set(await asyncio.gather(*turns)) == {"end_turn"}, self.editor.said
        self._turn_seconds = time.perf_counter() - start
        cards = self.editor.cards
        assert len(cards) >= len(replies) - len(sessions), self.editor.said
        assert not (failed := [card for card in cards if card["status"] != "completed"]), f"{failed[0]!s:.500}"

    async def _cancel(self, turns, sessions):
        await asyncio.sleep(self._cancel_after)
        start = time.perf_counter()
        self.editor.cancel(sessions[-1])
        assert await turns[-1] == "cancelled", "the turn ended before it could be cancelled"
        self._cancel_took = time.perf_counter() - start
        for session in sessions[:-1]:
            self.editor.cancel(session)
        await asyncio.gather(*turns)

    async def slowest_cancel(self, work):
        self.cancelling = True
        times = []
        for point in CANCEL_POINTS:
            self._cancel_after = point * min(self._turn_seconds, LONGEST_REPEAT_SECONDS)
            with contextlib.suppress(CancelledTurnError):
                await work()
            times.append(self._cancel_took)
        return max(times)

    async def slowest_ping(self, task):
        slowest = 0
        while not task.done():
            start = time.perf_counter()
            with contextlib.suppress(RpcError):  # "no such method" is answer enough
                await self.editor.request("_benchmark/ping")
            slowest = max(slowest, time.perf_counter() - start)
            await asyncio.wait([task], timeout=PING_SECONDS)
        await task
        return slowest

    def cpu_seconds(self):
        times = psutil.Process(self.editor.process.pid).cpu_times()
        return times.user + times.system + times.children_user + times.children_system

    def peak_megabytes(self):
        status = Path(f"/proc/{self.editor.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


@contextlib.asynccontextmanager
async def new_bench():
    async with contextlib.AsyncExitStack() as stack:
        model = stack.enter_context(contextlib.closing(LightModel()))
        project = Project(model.url)
        stack.callback(project.remove)
        project.root = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="acp-scale-", dir="/dev/shm")))
        editor = await Editor.start(project, ZED)
        stack.push_async_callback(editor.close)
        await editor.new_session()
        bench = Bench(project, model, editor)
        await bench.turn()
        yield bench


async def measure(load, size):
    async with new_bench() as bench:
        work = await load(bench, size)
        gc.collect()
        cpu, start = bench.cpu_seconds(), time.perf_counter()
        stall = await bench.slowest_ping(asyncio.create_task(work()))
        wall, cpu, memory = time.perf_counter() - start, bench.cpu_seconds() - cpu, bench.peak_megabytes()
        cancel = await bench.slowest_cancel(work)
    return f"{wall:.2f} s | {cpu:.2f} s | {memory:.0f} MB | {cancel * 1000:.0f} ms | {stall * 1000:.0f} ms"


async def main(names):
    gc.disable()  # a collection here would be counted as the server's delay
    print("| Load | Wall | CPU | Memory | Cancel | Stall |\n|---|--:|--:|--:|--:|--:|")
    for load, usual, unit in LOADS:
        if not names or load.__name__ in names:
            for size in (usual, usual * 10):
                print(f"| {size:,} {unit} | {await measure(load, size)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    known = [load.__name__ for load, _, _ in LOADS]
    parser.add_argument("names", nargs="*", metavar="LOAD", help=f"any of {', '.join(known)}; all by default")
    names = parser.parse_args().names
    if unknown := set(names) - set(known):
        parser.error(f"no load is called {', '.join(sorted(unknown))}: choose from {', '.join(known)}")
    asyncio.run(main(names))
