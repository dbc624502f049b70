import os
import shutil

from acp_server.workspace.disk import MAX_TEXT_BYTES
from tests.benchmarks.limits.trials import after, naming, trial
from tests.support.gemini import shell


async def no_checkpoint(bench, limit, command="true"):
    bench.settings(general={"checkpointing": {"enabled": True}})
    bench.model.will(shell(f"{command} && touch ran"))
    said = await bench.prompt()
    assert bench.path("ran").exists()
    return naming(limit, said, "checkpoint")


@trial("plugins.rewind.shadow.MAX_NEW_FILES")
async def new_files(bench, limit):
    bench.crowd("many", limit + 1)
    return await no_checkpoint(bench, limit)


@trial("plugins.rewind.shadow.MAX_NEW_BYTES")
async def new_bytes(bench, limit):
    for start in range(0, limit + 1, MAX_TEXT_BYTES):
        bench.sparse(str(start), min(MAX_TEXT_BYTES, limit + 1 - start))
    return await no_checkpoint(bench, limit)


@trial("plugins.rewind.shadow.MAX_CHANGED_FILES")
async def changed_files(bench, limit):
    return await no_checkpoint(bench, limit, f"seq {limit} | xargs touch")


@trial("plugins.rewind.shadow.MAX_GIT_SECONDS", waits=120)
async def slow_git(bench, limit):
    stall = f'[ "$GIT_ATTR_NOSYSTEM" ] && exec {shutil.which("sleep")} {limit + 30}'  # only the checkpoints' runs
    git = bench.script("~/bin/git", f'{stall}\nexec {shutil.which("git")} "$@"')
    bench.project.env["PATH"] = f"{git.parent}{os.pathsep}{bench.project.env['PATH']}"
    said = await no_checkpoint(bench, limit)
    after(limit, bench.slowest, "Gave up")
    return said
