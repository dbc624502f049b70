from tests.benchmarks.limits.areas.workspace import read_all
from tests.benchmarks.limits.trials import naming, saying, trial


@trial("config.files.MAX_CONFIG_BYTES")
async def file(bench, limit):
    names = ("settings.json", "policies/a.toml", "commands/a.toml", "skills/a/SKILL.md")
    for name in names:
        bench.sparse(f".gemini/{name}", limit + 1)
    said = await bench.prompt()
    return " ".join(naming(limit, saying(said, name)) for name in names)


@trial("config.layers.MAX_DEPTH")
async def nesting(bench, limit):
    bench.write("~/.gemini/settings.json", '{"mcpServers":' + '{"a":' * (limit + 1) + "1" + "}" * (limit + 2))
    return naming(limit, await bench.prompt())


@trial("config.following.MAX_ENTRIES")
async def entries_followed(bench, limit):
    """A folder's own files come before those of its folders."""
    first = bench.files("~/.gemini/commands/{}.txt", limit - 2)[0]
    bench.write("~/.gemini/commands/deep/late.toml", "prompt = 'Before.'")
    await bench.prompt("/deep:late")
    bench.write("~/.gemini/commands/deep/late.toml", "prompt = 'After.'")
    await bench.prompt("/deep:late")
    assert "After." not in bench.model.turns[-1].text
    bench.write(first, "changed")
    await bench.prompt("/deep:late")
    saying(bench.model.turns[-1].text, "After.")
    return "A change to the next entry was noticed only with a change to an earlier one"


@trial("config.watching.MAX_WATCHED_FOLDERS")
async def watched_folders(bench, limit):
    names = bench.files("{}/a.txt", limit + 1)
    await read_all(bench, names)
    for name in names[:: limit // 4]:
        bench.write(name, f"new in {name}\n")
        await bench.prompt()
        saying(str(bench.model.turns[-1].contents[-1]), name)
    return "Each change on disk reached the very next request"
