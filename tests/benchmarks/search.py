"""Times the search tools in process on 20,000 files, with each engine: `python tests/benchmarks/search.py`."""

import asyncio
import functools
import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from acp_server.features.files.search import GLOB, GREP_SEARCH
from acp_server.workspace.search.files import is_gemini_ignored
from acp_server.workspace.view import View
from acp_server.workspace.workspace import Workspace

FILES = 20_000
CALLS = {
    "glob, one file": (GLOB, "**/m7001.py"),
    "glob, every file": (GLOB, "**/*.py"),
    "grep, one line": (GREP_SEARCH, "function_7001_"),
    "grep, every file": (GREP_SEARCH, "pass"),
}


def fill(root):
    for number in range(FILES):
        path = root / f"p{number % 200}" / f"m{number}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"def function_{number}_():\n" + "    pass\n" * 40)
    (root / ".geminiignore").write_text("*.pem\n/private/\n")


async def report(label, action, runs=7):
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        await action()
        times.append(time.perf_counter() - start)
    print(f"{label:32}{statistics.median(times) * 1000:9.2f} ms", flush=True)


async def measure(root):
    workspace = Workspace(root, None)
    await report("is_gemini_ignored", lambda: is_gemini_ignored(workspace, root / "p1" / "m1.py"), runs=500)
    for engine in ("ripgrep", "built in") if shutil.which("rg") else ("built in",):
        if engine == "built in":
            os.environ["PATH"] = ""
        for label, (tool, pattern) in CALLS.items():
            invocation = tool.invoke({"pattern": pattern}, View(workspace))
            await report(f"{engine}: {label}", functools.partial(invocation.run, print))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder))
        asyncio.run(measure(Path(folder)))
