from acp_server.workspace.disk import MAX_TEXT_BYTES
from tests.benchmarks.limits.trials import saying, trial
from tests.support.editor import ZED
from tests.support.gemini import call


async def refused_move(bench):
    await bench.open(mode="draft")
    return await bench.result(call("move_file", source="many", destination="moved"))


@trial("workspace.draft.moving.MAX_MOVED_PATHS")
async def moved_paths(bench, limit):
    bench.crowd("many", limit)
    return saying(await refused_move(bench), "was not moved", f"{limit:,}")


@trial("workspace.draft.moving.MAX_MOVED_BYTES")
async def moved_bytes(bench, limit):
    for start in range(0, limit + 1, MAX_TEXT_BYTES):
        bench.sparse(f"many/{start}", min(MAX_TEXT_BYTES, limit + 1 - start))
    return saying(await refused_move(bench), "was not moved", f"{limit // 2**20} MB")


@trial("workspace.draft.beneath.MAX_FILES_ASKED_ABOUT")
async def files_asked_about(bench, limit):
    names = bench.files("many/{}.txt", 2 * limit + 4)
    editor = await bench.open(ZED, mode="draft")
    await bench.result(call("move_file", source="many", destination="moved"))
    editor.type(unasked := names[limit + 1], "saved\ntyped\n")
    assert all(read["path"] != str(bench.path(unasked)) for read in editor.calls("fs/read_text_file"))
    await bench.prompt("/apply")
    assert editor.text(unasked.replace("many", "moved")) == "saved\ntyped\n"
    return "The editor was not asked about the file before the apply, which kept its typing"
