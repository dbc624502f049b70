from tests.benchmarks.limits.trials import exactly, naming, saying, trial
from tests.support.gemini import call, replace, together, write
from tests.support.language_servers import TOY, configure


async def told(bench, *calls):
    """All that the model and the user hear."""
    bench.model.will(*calls)
    return f"{await bench.prompt()}\n{bench.model.turns[-1].text}"


@trial("features.code.syntax.check.MAX_CHECKED_CHARACTERS")
async def size(bench, limit):
    saying(await bench.result(write("a.json", "[".ljust(limit))), "syntax error")
    said = await bench.result(write("b.json", "[".ljust(limit + 1)))
    assert said == "Created b.json."
    return said


@trial("features.code.judge.MAX_FILES_JUDGED")
async def files(bench, limit):
    said = await bench.result(together(*(write(f"{number}.json", "[") for number in range(limit + 1))))
    return exactly(limit, said.count("syntax error") + int(said.split()[-2]), "judged")


@trial("features.code.steps.MAX_CALLS_FORESEEN")
async def foreseen(bench, limit):
    bench.write("a.json", "[1]")
    editor = await bench.open(mode="default")
    between = [call("glob", pattern=str(number)) for number in range(limit)]
    said = await bench.result(together(replace("a.json", "[", "[["), *between, replace("a.json", "]", "]]")))
    assert "error" not in said
    return saying(str(editor.dialogs[0]), "Breaks") and "judged apart"


@trial("features.code.report.MAX_FINDINGS_TOLD")
async def findings(bench, limit):
    configure(bench.project, toy=TOY)
    said = (await told(bench, write("a.toy", "BAD\n" * (limit + 1)))).rpartition("Your edits left")[2]
    exactly(limit, said.count("a.toy:"), "findings")
    return saying(said, "and 1 more")


@trial("features.code.callers.MAX_CALLERS")
async def callers(bench, limit):
    configure(bench.project, toy=TOY)
    bench.files("{}.toy", limit + 2, "total\n")
    await told(bench, replace("00000.toy", "total", "sum"))
    said = await told(bench, write("count.toy", "BAD opened\n"))
    return exactly(limit, int(said.rpartition("count.toy:1: ")[2].split()[0]) - 2, "callers")


@trial("features.code.servers.disk_changes.MAX_FOLDERS_SCANNED")
async def folders(bench, limit):
    configure(bench.project, toy=TOY)
    await told(bench, write("a.toy", "fine"))
    bench.files("{}/b.toy", limit)
    said = await told(bench, write("c.toy", "BAD heard"))
    events = int(said.rpartition("c.toy:1: ")[2].split()[0])  # one for each new file, and one for its folder
    return exactly(limit, events // 2, "folders")


@trial("features.code.servers.connection.MAX_MESSAGE_BYTES")
async def message(bench, limit):
    configure(bench.project, toy=TOY)
    return naming(limit, await told(bench, write("a.toy", "FLOOD")), "was stopped")


@trial("features.code.servers.connection.MAX_MEMORY_BYTES")
async def memory(bench, limit):
    configure(bench.project, toy=TOY)
    return naming(limit, await told(bench, write("a.toy", f"HOARD {limit}")), "was stopped")


@trial("features.code.servers.server.MAX_FAILURES")
async def failures(bench, limit):
    configure(bench.project, toy=TOY)
    for number in range(limit):
        said = await told(bench, write(f"{number}.toy", "CRASH"))
    assert "BAD luck\n" not in await told(bench, write("a.toy", "BAD luck"))
    return saying(said, "Edits are not checked by it.")
