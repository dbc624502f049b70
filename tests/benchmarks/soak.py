"""Hours of bad luck for one server, on Linux. Run: python -m tests.benchmarks.soak MINUTES [--seed N] [--pause S]

Each round opens a session, plays every scene in a shuffled order and closes it. No prompt, answer or keystroke may be
lost, and between rounds the server must hold no more processes, descriptors or memory than it did once warm.
"""

import argparse
import asyncio
import collections
import contextlib
import ctypes
import itertools
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
import traceback

import psutil

from tests.support.editor import BARE, JETBRAINS, Editor, RpcError
from tests.support.gemini import Model, call, dropped, fail, fail_midstream, held, read, replace, say, shell, write
from tests.support.language_client import LanguageClient
from tests.support.mcp import LOCAL
from tests.support.project import Project, kill_group
from tests.support.subagents import complete, invoke
from tests.support.waiting import PATIENCE, until
from tests.support.wire import wire_faults

OWN_MOUNTS = ["unshare", "--user", "--map-root-user", "--mount"]
PR_SET_CHILD_SUBREAPER = 36
WARM_ROUNDS = 2
SPARE_DESCRIPTORS = 4  # pooled connections come and go
SPARE_MEGABYTES = 20


class Soak:
    def __init__(self, project, model, chance):
        self.project, self.model, self.chance = project, model, chance
        self.editor = None
        self.numbers = itertools.count(1)
        self.kept = []  # what a replay of this round's conversation must show

    @contextlib.asynccontextmanager
    async def another_editor(self):
        editor = await Editor.start(self.project, BARE)
        try:
            await editor.new_session()
            yield editor
        finally:
            await editor.close()

    async def turn(self, *replies):
        number = next(self.numbers)
        prompt, answer = f"Prompt {number}.", f"Answer {number}."
        self.model.will(*replies, say(answer))
        assert await self.editor.prompt(prompt) == "end_turn"
        assert self.editor.said.count(answer) == 1
        self.kept += [prompt, answer]

    async def replay(self, session):
        """Load and close a stored conversation, and return all that was shown of it."""
        start = len(self.editor.frames)
        await self.editor.request("session/load", sessionId=session, cwd=str(self.project.root), mcpServers=[])
        await self.editor.request("session/close", sessionId=session)
        return json.dumps(self.editor.frames[start:])

    async def typing_during_an_edit(self):
        self.editor.open("a.txt", "apples\npears\nplums\n")
        self.editor.append("a.txt", "before\n")
        self.editor.on_dialog(lambda: self.editor.append("a.txt", "during\n"))
        try:
            await self.turn(read("a.txt"), replace("a.txt", "apples", "limes"))
        finally:
            self.editor.on_dialog(None)
        assert self.editor.text("a.txt") == "limes\npears\nplums\nbefore\nduring\n"

    async def commands_and_a_subagent(self):
        await self.turn(shell("sleep 600", is_background=True), shell("seq 50000"))
        assert "50000" in self.model.result
        await self.turn(invoke("generalist"), call("grep_search", pattern="pears"), complete("Found."))
        assert "Found." in self.model.result

    async def cancelled_turns(self):
        self.model.will(stream := held(say("Half")))
        turn = self.editor.start_prompt("Wait.")
        await until(lambda: stream.waiting)
        self.editor.cancel()
        assert await turn == "cancelled"
        turn = await self.start_a_long_command(self.editor)
        self.editor.cancel()
        assert await turn == "cancelled"

    async def start_a_long_command(self, editor, *first):
        self.project.path("started").unlink(missing_ok=True)
        self.model.will(*first, shell("touch started; sleep 600"))
        turn = editor.start_prompt("Take long.")
        await until(self.project.path("started").exists)
        return turn

    async def api_faults(self):
        passing = [
            fail(503, "UNAVAILABLE", "Overloaded."),
            fail(429, "RESOURCE_EXHAUSTED", "Slow down."),
            dropped(),
            dropped(say("Cut")),
            fail_midstream(say("Cut"), 500, "INTERNAL", "Broke."),
        ]
        await self.turn(self.chance.choice(passing))
        self.model.will(fail(400, "INVALID_ARGUMENT", "Refused for good."))
        with contextlib.suppress(RpcError):
            await self.editor.prompt("Fail.")
        await self.turn()

    async def killed_mcp_server(self):
        async with asyncio.timeout(PATIENCE):  # a busy machine can outlast the first prompt's own wait
            await self.turn()
            while "mcp_local_shout" not in self.model.turns[-1].tools:
                await asyncio.sleep(0.5)
                await self.turn()
        await self.turn(call("mcp_local_shout", text="one"))
        assert "ONE" in self.model.result
        children = psutil.Process(self.editor.process.pid).children(recursive=True)
        servers = [child for child in children if child.cmdline()[1:] == LOCAL["args"]]
        assert len(servers) == 1
        servers[0].kill()
        await self.turn(call("mcp_local_shout", text="unheard"))
        async with asyncio.timeout(PATIENCE):  # and so can its restart
            while "TWO" not in self.model.result:
                await self.turn(call("mcp_local_shout", text="two"))

    async def killed_companion(self):
        self.project.write("b.txt", "")
        process = await self.project.start(*self.project.command, "lsp", "--stdio")
        try:
            client = LanguageClient(self.project, process.stdout, process.stdin.write)
            await client.ask("initialize", processId=os.getpid(), rootUri=self.project.root.as_uri(), capabilities={})
            client.tell("initialized")
            await client.open("b.txt")
            await client.type("b.txt", 0, "needle\n")
            self.editor.type("b.txt", "needle\n")
            connections = self.editor.said.count("Connected")
            async with asyncio.timeout(2 * PATIENCE):
                while self.editor.said.count("Connected") == connections:
                    await asyncio.sleep(0.5)
                    await self.editor.prompt("/ide")
            await self.turn(call("grep_search", pattern="needle"))
            assert "b.txt" in self.model.result
        finally:
            kill_group(process)
            await process.wait()
        self.editor.append("b.txt", "thread\n")
        await self.turn(read("b.txt"))
        assert "thread" in self.model.result

    async def killed_editor(self):
        """An editor that dies either takes its server along or leaves it with closed pipes."""
        async with self.another_editor() as doomed:
            content = f"Written {next(self.numbers)}"
            self.project.path("c.txt").unlink(missing_ok=True)
            (await self.start_a_long_command(doomed, write("c.txt", content))).cancel()
            if self.chance.random() < 0.5:
                kill_group(doomed.process)
            else:
                for descriptor in (0, 1, 2):
                    doomed.process._transport.get_pipe_transport(descriptor).close()
            await until(lambda: doomed.process.returncode is not None)
        assert self.project.path("c.txt").read_text() == content
        shown = await self.replay(doomed.session_id)
        assert all(text in shown for text in ("Take long.", content, "sleep 600"))

    async def full_disk(self):
        file, filler = self.project.write("d.txt", "old\n"), self.project.scratch / "filler"
        async with self.another_editor() as bare:  # with no buffers, so that the server itself writes
            try:
                with filler.open("wb") as stream:
                    os.posix_fallocate(stream.fileno(), 0, shutil.disk_usage(filler).free)
                self.model.will(read("d.txt"), write("d.txt", "new\n" * 5000), say("No room."))
                await bare.prompt("Write.")
                assert "space" in self.model.result or "full" in self.model.result, self.model.result
                assert file.read_text() == "old\n"
                await self.turn(read(self.project.path("long.txt")))
            finally:
                filler.unlink()
        await self.turn()

    async def round(self, scenes, pause, played, failed):
        session, self.kept = await self.editor.new_session(), []
        for scene in self.chance.sample(scenes, len(scenes)):
            played[scene.__name__] += 1
            try:
                await scene()
            except Exception:
                failed[scene.__name__] += 1
                traceback.print_exc()
                self.editor.cancel()
                self.model.forget_script()
            await asyncio.sleep(pause)
        await self.editor.request("session/close", sessionId=session)
        shown = await self.replay(session)
        faults = [f"Lost: {text}" for text in self.kept if text not in shown]
        faults += [*wire_faults(self.editor.frames, self.editor.asked), *self.model.take_refusals()]
        faults += [*self.editor.noise, *self.editor.crashes]
        with contextlib.suppress(AssertionError):
            await until(lambda: not self.strays(), timeout=5)
        for record in (self.editor.frames, self.editor.asked, self.model.requests):
            record.clear()
        for stray in self.strays():
            with contextlib.suppress(psutil.NoSuchProcess):
                faults.append(f"Still running: {stray.as_dict(['pid', 'ppid', 'status', 'create_time', 'cmdline'])}")
        return faults

    def strays(self):
        found = []
        for process in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.pid == self.editor.process.pid:
                    continue
                if process.status() == psutil.STATUS_ZOMBIE and process.ppid() == os.getpid():
                    process.wait()  # an orphan that ended, as it should
                else:
                    found.append(process)
        return found


def growth(samples):
    """From the first third of the warm rounds to the last."""
    warm = samples[WARM_ROUNDS:]
    third = max(len(warm) // 3, 1)
    return statistics.median(warm[-third:]) - statistics.median(warm[:third])


async def run(soak, options):
    scenes = [soak.typing_during_an_edit, soak.commands_and_a_subagent, soak.cancelled_turns, soak.api_faults]
    scenes += [soak.killed_mcp_server, soak.killed_companion, soak.killed_editor]
    scenes += [soak.full_disk] if options.own_mounts else []
    soak.project.write("~/.gemini/settings.json", json.dumps({"mcpServers": {"local": LOCAL}}))
    soak.project.write("long.txt", "".join(f"line {number}\n" for number in range(1500)))
    soak.editor = await Editor.start(soak.project, JETBRAINS)
    server, start = psutil.Process(soak.editor.process.pid), time.monotonic()
    played, failed, descriptors, megabytes = collections.Counter(), collections.Counter(), [], []
    try:
        while (minutes := (time.monotonic() - start) / 60) < options.minutes or len(megabytes) < WARM_ROUNDS + 2:
            for fault in await soak.round(scenes, options.pause, played, failed):
                failed["after a round"] += 1
                print(fault)
            descriptors.append(server.num_fds())
            megabytes.append(server.memory_info().rss / 1e6)
            print(f"Round {len(megabytes)}: {descriptors[-1]} descriptors, {megabytes[-1]:.1f} MB", flush=True)
    finally:
        await soak.editor.close()
    failed["descriptors"] += growth(descriptors) > SPARE_DESCRIPTORS
    failed["memory"] += growth(megabytes) > SPARE_MEGABYTES
    print(f"{minutes:.1f} minutes, {len(megabytes)} rounds, {played.total()} scenes: {', '.join(sorted(played))}")
    print(f"Growth once warm: {growth(descriptors):+g} descriptors, {growth(megabytes):+.1f} MB")
    print(f"Failures: {dict(+failed) or 'none'}")
    return bool(+failed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", type=float)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pause", type=float, default=1, help="seconds between scenes")
    parser.add_argument("--own-mounts", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.own_mounts:
        if shutil.which("unshare") and subprocess.run([*OWN_MOUNTS, "true"]).returncode == 0:
            os.execvp("unshare", [*OWN_MOUNTS, sys.executable, "-m", __spec__.name, *sys.argv[1:], "--own-mounts"])
        print("This system allows no private mount, so the disk will never be full.")
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # orphans come to us, where `strays` sees them
    with contextlib.ExitStack() as stack:
        model = stack.enter_context(contextlib.closing(Model()))
        project = Project(model.url)
        stack.callback(project.remove)
        if options.own_mounts:
            folders = list(project.scratch.iterdir())
            subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256m", "tmpfs", project.scratch], check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", project.scratch])
            for folder in folders:
                folder.mkdir()
        project.env["PYTHONPATH"] = os.getcwd()  # so that a copy of the checkout soaks its own code
        return asyncio.run(run(Soak(project, model, random.Random(options.seed)), options))


if __name__ == "__main__":
    sys.exit(main())
