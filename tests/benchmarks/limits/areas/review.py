import subprocess

from tests.benchmarks.limits.trials import naming, trial


@trial("features.review.since_ref.MAX_FILES")
async def files_since_a_ref(bench, limit):
    for line in ("init", "-c user.name=T -c user.email=t@example.com commit --allow-empty -m One"):
        subprocess.run(["git", *line.split()], cwd=bench.path("."), check=True, capture_output=True)
    bench.crowd("many", limit + 1)
    said = await bench.prompt("/review HEAD")
    assert not bench.model.turns
    return naming(limit, said, "files differ")
