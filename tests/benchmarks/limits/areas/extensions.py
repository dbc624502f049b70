import json
import os
import zipfile

from filelock import FileLock

from acp_server.features.extensions.layout import records_dir
from tests.benchmarks.limits.trials import after, naming, saying, trial

MANIFEST = "gemini-extension.json"


def manifest(name="big"):
    return json.dumps({"name": name, "version": "1.0.0"})


async def not_installed(bench, limit, *sources):
    for source in sources:
        said = naming(limit, await bench.refusal("extensions", "install", "--consent", bench.path(source)))
        assert not list(bench.path("~/.gemini/extensions").glob("*"))
    return said


@trial("features.extensions.sources.MAX_BYTES")
async def size(bench, limit):
    bench.write(f"big/{MANIFEST}", manifest())
    bench.sparse("big/data", limit + 1 - len(manifest()))
    with zipfile.ZipFile(bench.path("big.zip"), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in (MANIFEST, "data"):
            archive.write(bench.path(f"big/{name}"), name)
    return await not_installed(bench, limit, "big", "big.zip")


@trial("features.extensions.sources.MAX_FILES")
async def files(bench, limit):
    bench.write(f"big/{MANIFEST}", manifest())
    bench.crowd("big", limit)
    with zipfile.ZipFile(bench.path("big.zip"), "w") as archive:
        archive.writestr(MANIFEST, manifest())
        for number in range(limit):
            archive.writestr(str(number), "")
    return await not_installed(bench, limit, "big", "big.zip")


@trial("features.extensions.manifest.MAX_NAME_LENGTH")
async def name(bench, limit):
    bench.write(f"big/{MANIFEST}", manifest("a" * (limit + 1)))
    return await not_installed(bench, limit, "big")


@trial("config.documents.MAX_RECORD_BYTES")
async def record(bench, limit):
    source = bench.write(f"big/{MANIFEST}", manifest()).parent
    await bench.project.run(*bench.project.command, "extensions", "install", "--consent", str(source))
    (seal,) = bench.project.home.rglob("seals/*.json")
    os.truncate(seal, limit + 1)
    return naming(limit, await bench.prompt())


@trial("features.extensions.sources.GIT_SECONDS", waits=600)
async def slow_fetch(bench, limit):
    said = await bench.refusal("extensions", "install", "--consent", f"{bench.silent_address('git')}/big.git")
    after(limit, bench.slowest, "Stopped")
    return naming(limit, said)


@trial("features.extensions.installer.LOCK_SECONDS", waits=30)
async def another_install(bench, limit):
    with bench.at_home():
        bench.enter_context(FileLock(records_dir() / "install.lock"))
    said = await bench.refusal("extensions", "install", "--consent", bench.write(f"big/{MANIFEST}", manifest()).parent)
    after(limit, bench.slowest, "Refused")
    return saying(said, "Another install")
