"""Times the search tools in process, on empty files in folders of 100: `python -m tests.benchmarks.search [FILES]`.

CPU includes ripgrep. A row is the median of seven calls, but the first glob and the grep in process run once.
"""

import argparse
import asyncio
import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from acp_server.features.files.read_many import READ_MANY_FILES
from acp_server.features.files.search import GLOB, GREP_SEARCH
from acp_server.workspace.view import View
from acp_server.workspace.workspace import Workspace
from tests.support.inprocess import bare_context

IGNORED = "*.py[cod]\n__pycache__/\n/build/\ndist/\n*.egg-info/\n.venv\n*.log\n!keep.log\ndocs/_build/\n.DS_Store\n"


def fill(root, count):
    for first in range(0, count, 100):
        folder = root / f"p{first // 10_000}/q{first // 100}"
        folder.mkdir(parents=True)
        for number in range(first, first + 100):
            open(f"{folder}/m{number}.py", "x").close()
    (root / "p0/q0/m1.py").write_text("needle = 1\n")
    (root / ".gitignore").write_text(IGNORED)
    (root / ".geminiignore").write_text("*.pem\n/private/\n")


def clocks():
    times = os.times()
    return time.perf_counter(), time.process_time() + times.children_user + times.children_system


async def measure(root):
    workspace = Workspace(root, None)

    async def row(label, tool, expected, runs=7, before=lambda: None, **args):
        taken = []
        for _ in range(runs):
            before()
            start, invocation = clocks(), tool.invoke(args, View(workspace))
            await invocation.prepare(bare_context())
            result = await invocation.run(bare_context())
            taken.append([end - begin for begin, end in zip(start, clocks(), strict=True)])
            assert expected in result.text, result.text[:500]
        wall, cpu = (statistics.median(times) * 1000 for times in zip(*taken, strict=True))
        print(f"| {label} | {wall:,.0f} ms | {cpu:,.0f} ms |", flush=True)

    def add_a_file():
        (root / f"p0/q0/new{time.time_ns()}.txt").touch()

    print("| Call | Wall | CPU |\n|---|--:|--:|")
    await row("The first glob", GLOB, "m1.py", runs=1, pattern="**/m1.py")
    await row("A glob for one file", GLOB, "m2.py", pattern="**/m2.py")
    await row("The same, after a file is made", GLOB, "new", before=add_a_file, pattern="**/new*")
    await row("A glob for every file", GLOB, ".py", pattern="**/*.py")
    await row("`read_many_files` of every file", READ_MANY_FILES, "needle", include=["**/*.py"])
    if shutil.which("rg"):
        await row("A grep for one line, with ripgrep", GREP_SEARCH, "needle", pattern="needle")
    os.environ["PATH"] = ""
    await row("A grep for one line, in process", GREP_SEARCH, "needle", runs=1, pattern="needle")
    print(f"\nThe kept listings take {workspace.listings.kept_bytes / 1e6:.1f} MB.")
    workspace.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="?", type=int, default=300_000)
    count = parser.parse_args().files
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder), count)
        asyncio.run(measure(Path(folder)))
