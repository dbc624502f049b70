"""Times the gap between an edit's last read and its write, as an editor sees them from the real server.

Run it with `uv run python -m tests.benchmarks.write_window`.
"""

import asyncio
import statistics
import time

from tests.support.editor import HOLDING, Editor
from tests.support.gemini import Model, replace
from tests.support.project import Project

EDITS = 40


async def windows(editor, model, lines):
    """The user types during every dialog, so that each write has a merge to do."""
    name = f"{lines}.py"
    editor.open(name, "version = 0\n" + "".join(f"value_{n} = compute({n})\n" for n in range(lines - 1)))
    reads, gaps = [], []
    editor.on_dialog(lambda: editor.append(name, "typed\n"))
    editor.before("fs/read_text_file", lambda: reads.append(time.perf_counter()))
    editor.before("fs/write_text_file", lambda: gaps.append(time.perf_counter() - reads[-1]))
    for version in range(EDITS):
        model.will(replace(name, f"version = {version}\n", f"version = {version + 1}\n"))
        await editor.prompt("Raise the version.")
    assert editor.text(name).startswith(f"version = {EDITS}\n")
    assert editor.text(name).count("typed") == EDITS
    return gaps


async def main():
    model = Model()
    project = Project(model.url)
    editor = await Editor.start(project, HOLDING)
    try:
        await editor.new_session()
        for lines in (200, 5_000, 50_000):
            gaps = await windows(editor, model, lines)
            print(f"{lines:>6} lines: median {statistics.median(gaps) * 1000:.1f} ms, worst {max(gaps) * 1000:.1f} ms")
    finally:
        await editor.close()
        project.remove()
        model.close()


if __name__ == "__main__":
    asyncio.run(main())
