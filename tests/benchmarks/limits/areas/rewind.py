from acp_server.workspace.disk import MAX_TEXT_BYTES
from tests.benchmarks.limits.trials import naming, saying, trial
from tests.support.gemini import shell


async def no_checkpoint(bench, limit):
    bench.model.will(shell("touch ran"))
    said = await bench.prompt()
    assert bench.path("ran").exists()
    return naming(limit, said, "checkpoint")


@trial("features.rewind.tree.MAX_NEW_FILES")
async def new_files(bench, limit):
    bench.crowd("many", limit + 1)
    return await no_checkpoint(bench, limit)


@trial("features.rewind.tree.MAX_BYTES")
async def new_bytes(bench, limit):
    for start in range(0, limit + 1, MAX_TEXT_BYTES):
        bench.sparse(str(start), min(MAX_TEXT_BYTES, limit + 1 - start))
    return await no_checkpoint(bench, limit)


@trial("features.rewind.coverage.MAX_IGNORED_BYTES")
async def ignored_file(bench, limit):
    bench.write(".gitignore", "*.db\n")
    fits, too_large = bench.sparse("fits.db", limit), bench.sparse("large.db", limit + 1)
    await bench.result(shell("rm fits.db large.db"))
    said = await bench.prompt("/rewind 1")
    assert (fits.exists(), too_large.exists()) == (True, False)
    return saying(said, "large.db", "no checkpoint holds it")


@trial("features.rewind.shadow.MAX_CREATED_FILES")
async def created_files(bench, limit):
    removed = bench.write("removed", "work\n")
    await bench.result(shell(f"rm removed; seq {limit + 1} | xargs touch"))
    await bench.prompt("/rewind 1")
    assert removed.exists()
    assert bench.path("1").exists()
    assert f"created {limit + 1:,} files" in str(bench.editor.dialogs[-1])
    return "The removed file came back, and the created ones stayed"
