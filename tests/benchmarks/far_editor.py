"""What the real server takes over many files when each of the editor's answers comes 200 ms late, as over SSH.

Run: python -m tests.benchmarks.far_editor
"""

import asyncio
import time

from tests.benchmarks.scale import PATIENCE, new_bench
from tests.support.gemini import call, say

ROUND_TRIP_SECONDS = 0.2
REQUESTS = ("fs/read_text_file", "fs/write_text_file", "terminal/create")
READ, CHANGED, MOVED = 150, 30, 1000


def patch(old, new):
    files = (f"*** Update File: s/f{n}.txt\n@@\n-{old} {n}\n+{new} {n}\n" for n in range(CHANGED))
    return call("apply_patch", input=f"*** Begin Patch\n{''.join(files)}*** End Patch")


async def main():
    async with new_bench() as bench:
        editor, project = bench.editor, bench.project

        async def timed(name, work):
            started, cpu = time.perf_counter(), bench.cpu_seconds()
            await work
            print(
                f"{name:48}{time.perf_counter() - started:6.2f} s, CPU {bench.cpu_seconds() - cpu:5.2f} s", flush=True
            )

        def prompt(text):
            return editor.prompt(text, timeout=PATIENCE)

        def set_distance(seconds):
            for method in REQUESTS:
                editor.before(method, lambda: asyncio.sleep(seconds))

        def holding(word):
            return sum(editor.text(f"s/f{n}.txt").startswith(word) for n in range(CHANGED))

        for n in range(READ):
            project.write(f"s/f{n}.txt", f"old {n}\n")
        await editor.set_mode("yolo")
        await bench.turn(call("run_shell_command", command="true"))
        set_distance(ROUND_TRIP_SECONDS)
        await timed(f"A turn that reads {READ} files", bench.turn(call("read_many_files", include=["s"])))
        await timed("A turn with no call", bench.turn())
        await timed("A turn with `echo`", bench.turn(call("run_shell_command", command="echo 1")))
        await timed("A turn with a search", bench.turn(call("grep_search", pattern="old")))
        bench.model.will(say("Done."))
        await timed("A turn that mentions 15 files", prompt(" ".join(f"@s/f{n}.txt" for n in range(15))))
        await timed(f"A turn that patches {CHANGED} files", bench.turn(patch("old", "new")))
        await timed("`/diff`", prompt("/diff"))
        await timed("`/undo`", prompt("/undo"))
        assert holding("old") == CHANGED, editor.said
        await bench.turn(patch("old", "new"))
        await timed(f"`/rewind` of {CHANGED} files", prompt("/rewind 9"))
        assert holding("old") == CHANGED, editor.said

        await editor.set_mode("draft")
        await bench.turn(patch("old", "new"))
        await timed(f"`/apply` of {CHANGED} edits", prompt("/apply"))
        assert holding("new") == CHANGED, editor.said
        for n in range(MOVED):
            project.write(f"0/p{n % 20}/m{n}.txt", f"moved {n}\n")
        for number, (seconds, where) in enumerate([(0, "close by"), (ROUND_TRIP_SECONDS, "far away")]):
            set_distance(seconds)
            await bench.turn(call("move_file", source=str(number), destination=str(number + 1)))
            await timed(f"`/apply` of {MOVED:,} moved files, {where}", prompt("/apply"))
            assert len(list(project.path(str(number + 1)).rglob("*.txt"))) == MOVED, editor.said


if __name__ == "__main__":
    asyncio.run(main())
