from acp_server.config.paths import state_dir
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


@trial("features.rewind.blobs.MIN_FREE_BYTES")
async def nearly_full_disk(bench, limit):
    sizes = [MAX_TEXT_BYTES] * (limit // 8 // MAX_TEXT_BYTES + 1)
    for number, size in enumerate(sizes):
        bench.sparse(str(number), size)
    with bench.at_home():
        state = state_dir()
    state.mkdir(parents=True, exist_ok=True)
    small_disk = ["--size", str(limit + sum(sizes) - 2**20), "--tmpfs", str(state)]
    bench.project.command = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", *small_disk, *bench.project.command]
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


@trial("features.rewind.losses.MAX_ENTRIES_SEARCHED")
async def searched_for_losses(bench, limit):
    bench.write(".gitignore", "data/\n")
    bench.crowd("many", limit)
    bench.write("many/-first/data/a", "")
    bench.write("many/last/data/a", "")
    editor = await bench.open(mode="default")
    editor.answer = "reject_once"
    await bench.result(shell("rm -r many"))
    dialog = str(editor.dialogs[-1])
    assert "many/-first/data" in dialog, dialog
    assert "`many` (too many files to check)" in dialog, dialog
    return "The loss before the limit was named, and so was the folder with the rest"
