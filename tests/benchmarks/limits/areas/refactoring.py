from tests.benchmarks.limits.trials import exactly, saying, trial
from tests.support.gemini import call
from tests.support.language_servers import script_toy, span

AT = {"file_path": "a.toy", "line": 1, "symbol": "total"}


@trial("features.code.symbols.references.MAX_REFERENCES")
async def references(bench, limit):
    uri = bench.project.write("a.toy", "total\n" * (limit + 1)).as_uri()
    places = [{"uri": uri, "range": span(0, 5, line)} for line in range(limit + 1)]
    script_toy(bench.project, {"textDocument/references": places})
    said = await bench.result(call("find_references", **AT))
    exactly(limit, said.count("a.toy:"), "lines")
    return saying(said, "1 more")


@trial("features.code.symbols.leftovers.MAX_LEFTOVERS")
async def leftovers(bench, limit):
    uri = bench.project.write("a.toy", "total\n" * (limit + 2)).as_uri()
    script_toy(bench.project, {"textDocument/rename": {"changes": {uri: [{"range": span(0, 5), "newText": "sum"}]}}})
    said = await bench.result(call("rename_symbol", **AT, new_name="sum"))
    exactly(limit, said.count(": total"), "lines")
    return saying(said, "There are more")
