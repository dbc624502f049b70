"""The search for secret values, and what the sandbox hides."""

from tests.benchmarks.limits.areas.policy import dialog_for
from tests.benchmarks.limits.trials import naming, saying, trial
from tests.support.gemini import read, shell

NEAR, FAR = "near-51c7e0d94b", "far-0c55e1aa77"


async def only_the_near_one_is_known(bench):
    bench.write(".env", f"TOKEN={NEAR}\n")
    bench.write("both.txt", f"{NEAR} {FAR}\n")
    return saying(await bench.result(read("both.txt")), f"[redacted] {FAR}")


async def known_once_read(bench):
    bench.write("deep/er/.env", f"TOKEN={FAR}\n")
    await only_the_near_one_is_known(bench)
    return saying(await bench.result(read("deep/er/.env"), read("both.txt")), "[redacted] [redacted]")


async def hidden_in_part(bench):
    bench.write(".geminiignore", "*.csv\n")
    await bench.result(shell("touch made"))
    assert bench.path("made").exists()
    return saying(bench.editor.said, "cannot hide all")


@trial("features.secrets.finder.MAX_FOLDERS_SEARCHED")
async def folders_with_secrets(bench, limit):
    bench.files("{}/a", limit)
    return await known_once_read(bench)


@trial("features.secrets.finder.MAX_SECRET_FILES")
async def secret_files(bench, limit):
    bench.files("{}/.env", limit)
    return await known_once_read(bench)


@trial("features.secrets.finder.MAX_SECRET_FILE_BYTES")
async def large_secret_file(bench, limit):
    bench.write("large.env", f"TOKEN={FAR}\n".ljust(limit + 1))
    return await only_the_near_one_is_known(bench)


@trial("features.secrets.finder.MAX_VALUES_OF_A_FILE")
async def many_values(bench, limit):
    bench.write("many.env", "".join(f"KEY_{n}=a-51c7e0-{n}\n" for n in range(limit)) + f"TOKEN={FAR}\n")
    return await only_the_near_one_is_known(bench)


@trial("policy.looking.named_secrets.MAX_PATHS")
async def files_named(bench, limit):
    bench.crowd("data", limit + 1)
    return naming(limit, await dialog_for(bench, "cat data/*/* | tail -1"))


@trial("features.shell.sandboxing.hiding.MAX_FOLDERS_SEARCHED")
async def folders_with_ignored_files(bench, limit):
    for number in range(limit):
        bench.path(f"d{number}").mkdir()
    return await hidden_in_part(bench)


@trial("features.shell.sandboxing.hiding.MAX_HIDDEN_PATHS")
async def hidden_paths(bench, limit):
    bench.files("{}.csv", limit + 1)
    return await hidden_in_part(bench)
