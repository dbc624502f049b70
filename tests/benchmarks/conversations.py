"""Loading, listing and closing conversations in the real server. Run: python -m tests.benchmarks.conversations"""

import asyncio
import os
import re
import time
from pathlib import Path

from acp_server.acp.listing import page, position
from acp_server.base.display import Card, Kind, Verbatim
from acp_server.base.redaction import Redactor
from acp_server.conversations.entries import CallFinished, Prompted, Replied, Titled
from acp_server.conversations.journal import Journal
from acp_server.conversations.store import Store
from tests.support.editor import BARE, Editor
from tests.support.gemini import Model
from tests.support.project import API_KEY, MODEL, Project


def steps(count):
    yield from (Prompted(["Go."], [{"text": "Go."}]), Titled("Go."))
    for n in range(count):
        yield Replied([{"text": "Next."}, {"functionCall": {"name": "read_file", "args": {"file_path": "a"}}}], MODEL)
        yield CallFinished(0, "x" * 2000, card=Card(f"c{n}", "read_file", Kind.READ, "a", [], [Verbatim("40 lines")]))


def measure_store(root):
    """In CPU time, which other work on the machine disturbs less."""
    redactor = Redactor()
    redactor.learn(API_KEY)
    journal, entries = Journal.new(Store("appended", redactor.hide_known), root), list(steps(2000))
    journal.follow(print)
    started = time.process_time()
    for entry in entries:
        journal.conversation.append(entry)
    print(f"append an entry: {(time.process_time() - started) / len(entries) * 1000:.3f} ms of CPU")
    journal.close()
    started, cursor = time.process_time(), None
    while cursor := page(Store().listings(root, position(cursor))).get("nextCursor"):
        pass
    print(f"read every page of 1,000: {(time.process_time() - started) * 1000:.0f} ms of CPU")


async def timed(label, request):
    started = time.perf_counter()
    await request
    print(f"{label}: {(time.perf_counter() - started) * 1000:.0f} ms")


async def list_all(editor):
    cursor = None
    while cursor := (await editor.request("session/list", cursor=cursor)).get("nextCursor"):
        pass


async def measure(project, editor):
    await editor.new_session()
    await editor.prompt("Warm up.")
    await timed("load 2,000 steps", editor.request("session/load", sessionId="c0", cwd=str(project.root)))
    await timed("first page of 1,000", editor.request("session/list", cwd=str(project.root)))
    await timed("every page of 1,000", list_all(editor))
    for n in range(1, 201):
        await editor.request("session/resume", sessionId=f"c{n}", cwd=str(project.root))
        await editor.request("session/close", sessionId=f"c{n}")
        if n in (20, 100, 200):
            status = Path(f"/proc/{editor.process.pid}/status").read_text()
            print(f"memory after {n} sessions:", int(re.search(r"VmRSS:\s*(\d+)", status)[1]) // 1024, "MB")


async def main():
    model = Model()
    project = Project(model.url)
    os.environ.clear()
    os.environ.update(project.env)
    for n in range(1000):
        Store().write(f"c{n}", project.root, list(steps(1 if n else 2000)))
    measure_store(project.root)
    editor = await Editor.start(project, BARE)
    try:
        await measure(project, editor)
    finally:
        await editor.close()
        project.remove()
        model.close()


if __name__ == "__main__":
    asyncio.run(main())
