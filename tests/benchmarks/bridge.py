"""What a keystroke costs the bridge, and how long a buffer takes to pass. Run: python -m tests.benchmarks.bridge"""

import asyncio
import statistics
import time

import psutil

from ide_companion.link import Link
from ide_companion.protocol import MAX_BUFFER_CHARACTERS
from tests.support.language_client import LanguageClient
from tests.support.project import Project, kill_group

LINES = 10_000
KEYSTROKES = 2000
READS = 200


async def keystrokes(client, bridge, file):
    """Spaced out, so that each wakes the bridge as a real one does."""
    before = sum(bridge.cpu_times()[:2])
    for version in range(2, KEYSTROKES + 2):
        point = {"line": version * 37 % LINES, "character": 12}
        change = {"range": {"start": point, "end": point}, "text": "x"}
        document = {"uri": file.as_uri(), "version": version}
        client.tell("textDocument/didChange", textDocument=document, contentChanges=[change])
        await asyncio.sleep(0.003)
    await client.caught_up()
    print(f"A keystroke in {LINES:,} lines: {(sum(bridge.cpu_times()[:2]) - before) / KEYSTROKES * 1000:.2f} ms of CPU")


async def timed(call):
    start = time.perf_counter()
    assert await call
    return time.perf_counter() - start


async def measure(project, process):
    client = LanguageClient(project, process.stdout, process.stdin.write)
    await client.introduce()
    file = project.write("a.py", "".join(f"value_{number} = compute({number}, 'é')\n" for number in range(LINES)))
    await client.open("a.py")
    link = Link(project.root, project.env, "0")
    linking = asyncio.create_task(link.run())
    await link.ready()

    await keystrokes(client, psutil.Process(process.pid), file)
    reads = [await timed(link.connection.read(str(file))) for _ in range(READS)]
    print(f"Reading that buffer: {statistics.median(reads) * 1000:.0f} ms")

    text = ("x" * 63 + "\n") * (MAX_BUFFER_CHARACTERS // 64)
    big = str(project.write("big.txt", text))
    await client.open("big.txt")
    print(f"Reading 20 MB: {await timed(link.connection.read(big)):.1f} s")
    print(f"Editing 20 MB: {await timed(link.connection.edit(big, 1, 'y' + text[1:])):.1f} s")
    linking.cancel()


async def main():
    project = Project("")
    process = await project.start(*project.command, "lsp")
    try:
        await measure(project, process)
    finally:
        kill_group(process)
        await process.wait()
        project.remove()


if __name__ == "__main__":
    asyncio.run(main())
