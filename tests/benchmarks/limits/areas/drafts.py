from acp_server.workspace.disk import MAX_TEXT_BYTES
from tests.benchmarks.limits.trials import saying, trial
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
