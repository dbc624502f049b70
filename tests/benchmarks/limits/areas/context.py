from acp_server.conversations.messages import tokens_in
from tests.benchmarks.limits.areas.mcp import use_tool
from tests.benchmarks.limits.trials import exactly, naming, nearly, trial


@trial("features.instructions.reading.MAX_CHARACTERS")
async def context_file(bench, limit):
    bench.write("GEMINI.md", "§" * (limit + 1))
    said = await bench.prompt()
    assert "§" not in bench.model.turns[-1].system + bench.model.turns[-1].text
    return naming(limit, said)


async def imports_of(bench, limit):
    said, request = await bench.prompt(), bench.model.turns[-1]
    exactly(limit, (request.system + request.text).count("§"), "imported")
    return naming(limit, said, "not imported")


@trial("features.instructions.reading.MAX_IMPORT_DEPTH")
async def depth_of_imports(bench, limit):
    bench.write("GEMINI.md", "@0.md")
    for depth in range(limit + 1):
        bench.write(f"{depth}.md", f"§ @{depth + 1}.md")
    return await imports_of(bench, limit)


@trial("features.instructions.reading.MAX_IMPORTS")
async def imports(bench, limit):
    bench.write("GEMINI.md", "\n".join(f"@{name}" for name in bench.files("{}.md", limit + 1, "§ {}")))
    return await imports_of(bench, limit)


@trial("features.compression.output_cap.MAX_DISTILLED_TOKENS")
async def distilled(bench, limit):
    line = "a line of output\n"
    output = line * (limit * 1010 // tokens_in(line * 1000))
    await use_tool(bench, {"content": [{"type": "text", "text": output}]}, experimental={"contextManagement": True})
    (request,) = bench.asides
    return nearly(limit, tokens_in(line * request.text.count(line)), "tokens sent")
