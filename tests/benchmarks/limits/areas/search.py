import os

from acp_server.workspace.search.files import find_files
from acp_server.workspace.workspace import Workspace
from tests.benchmarks.limits.areas.workspace import asked_about
from tests.benchmarks.limits.trials import exactly, naming, nearly, saying, trial
from tests.support.editor import HOLDING
from tests.support.gemini import call


def grep(pattern, **options):
    return call("grep_search", pattern=pattern, **options)


def uncapped(bench):
    """The cap on every tool's output is a setting, and by default the lower."""
    bench.settings(tools={"truncateToolOutputThreshold": 0})


@trial("features.files.search.MAX_MATCHES")
async def matches(bench, limit):
    bench.write("a", "§\n" * (limit + 1))
    said = await bench.result(grep("§", total_max_matches=limit + 1))
    exactly(limit, said.count("§"), "matches")
    return saying(said, "There are more")


@trial("workspace.search.content.MAX_HITS_CHECKED")
async def hits_checked(bench, limit):
    editor, names = await bench.open(HOLDING), bench.files("{}.txt", limit + 1)
    said = await bench.result(grep("saved", total_max_matches=2 * limit))
    exactly(limit, len(asked_about(editor) & set(names)), "checked")
    return naming(limit, said, "not asked", names[-1])


@trial("features.files.search.MAX_NAMES")
async def names(bench, limit):
    bench.files("{}.txt", limit + 1)
    for look in (call("list_directory", dir_path="."), call("glob", pattern="*")):
        said = await bench.result(look)
        exactly(limit, said.count(".txt"), "names")
    return naming(limit, said)


@trial("features.files.search.MAX_RESULT_CHARACTERS")
async def result(bench, limit):
    uncapped(bench)
    bench.write("a", ("a" * 200 + "\n") * (limit // 200))
    said = await bench.result(grep("a", total_max_matches=1000))
    nearly(limit, len("\n".join(said.splitlines()[1:-1])), "characters")
    return naming(limit, said)


@trial("features.files.search.MAX_CONTEXT_LINES")
async def context(bench, limit):
    bench.write("a", "needle\n" + "§\n" * (limit + 1))
    return exactly(limit, (await bench.result(grep("needle", after=limit + 1))).count("§"), "lines of context")


@trial("workspace.search.engine.MAX_FILES", waits=90)  # a grep opens each file
async def walk(bench, limit):
    await bench.open()
    bench.crowd("many", limit + 1)
    for first in range(0, limit + 1, 1000):
        bench.write(f"many/{first}/0", "a\n")
    return naming(limit, await bench.result(grep("a")))


@trial("features.files.search.MAX_SORTED_BY_AGE")
async def sorted_by_age(bench, limit):
    bench.crowd("many", limit)
    saying(await bench.result(call("glob", pattern="many/**")), "files, newest first")
    bench.write("many/another", "")
    return naming(limit, await bench.result(call("glob", pattern="many/**")), "in order of path")


@trial("workspace.search.listings.MAX_KEPT_BYTES")
async def kept_listings(bench, limit):
    """In process, since no result shows what is kept."""
    folders = limit // (200 * 1000) + 1
    for number in range(folders):
        original = bench.write(f"many/{number}/original", "")
        for link in range(1000):
            os.link(original, original.with_name(f"{link:0200}"))
    workspace = Workspace(original.parents[1], None)
    exactly(folders, len(await find_files(workspace, workspace.root, ["**/original"])), "found")
    assert workspace.listings.kept_bytes <= limit
    return f"{folders * 1000:,} long names searched, {workspace.listings.kept_bytes:,} bytes kept"


@trial("workspace.search.regex.MAX_PATTERN_LENGTH")
async def regular_expression(bench, limit):
    return naming(limit, await bench.result(grep("a" * (limit + 1))))


@trial("workspace.search.globs.MAX_GLOB_LENGTH")
async def glob(bench, limit):
    return naming(limit, await bench.result(call("glob", pattern="a" * (limit + 1))))


@trial("workspace.search.globs.MAX_ALTERNATIVES")
async def alternatives(bench, limit):
    return naming(limit, await bench.result(call("glob", pattern="{a,b}" * limit.bit_length())))


@trial("workspace.search.content.MAX_LINE_LENGTH")
async def line(bench, limit):
    bench.write("a", "~" * (limit + 1))
    return exactly(limit, (await bench.result(grep("^."))).count("~"), "characters")
