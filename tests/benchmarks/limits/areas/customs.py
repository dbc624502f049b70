"""Custom commands, skills and subagents."""

from tests.benchmarks.limits.trials import exactly, naming, trial

SKILL = "---\nname: s{}\ndescription: §\n---\nDo it.\n"


def commands_offered(bench):
    return sum(
        "§" in each["description"]
        for each in bench.editor.updates("available_commands_update")[-1]["availableCommands"]
    )


@trial("features.custom_commands.files.MAX_COMMANDS")
async def commands(bench, limit):
    bench.files("~/.gemini/commands/{}.toml", limit + 1, "prompt = 'Go.'\ndescription = '§'")
    said = await bench.prompt()
    exactly(limit, commands_offered(bench), "offered")
    return naming(limit, said)


@trial("features.custom_commands.files.MAX_FOLDERS")
async def folders(bench, limit):
    """The top folder counts as one."""
    for number in range(limit - 2):
        bench.path(f"~/.gemini/commands/{number:05}").mkdir(parents=True)
    bench.files("~/.gemini/commands/last{}/a.toml", 2, "prompt = 'Go.'\ndescription = '§'")
    said = await bench.prompt()
    exactly(1, commands_offered(bench), "offered")
    return naming(limit, said, "folders")


@trial("features.custom_commands.template.MAX_BLOCKS")
async def blocks(bench, limit):
    bench.write("~/.gemini/commands/a.toml", f"prompt = '{'@{a}' * (limit + 1)}'")
    return naming(limit, await bench.prompt())


@trial("features.custom_commands.template.MAX_BLOCK_CHARACTERS")
async def block(bench, limit):
    bench.write("~/.gemini/commands/a.toml", f"prompt = '@{{{'a' * limit}}}'")
    return naming(limit, await bench.prompt())


@trial("features.skills.files.MAX_SKILLS")
async def skills(bench, limit):
    bench.files("~/.gemini/skills/{}/SKILL.md", limit + 1, SKILL)
    said = await bench.prompt()
    exactly(limit, (await bench.prompt("/skills")).count("§"), "listed")
    return naming(limit, said)


@trial("features.skills.files.MAX_NAME")
async def skill_name(bench, limit):
    bench.write("~/.gemini/skills/a/SKILL.md", SKILL.format("a" * limit))
    return naming(limit, await bench.prompt())


@trial("config.front_matter.MAX_HEADER_CHARACTERS")
async def front_matter(bench, limit):
    for name in ("skills/a/SKILL.md", "agents/a.md"):
        bench.write(f"~/.gemini/{name}", f"---\nname: {'a' * limit}\n---\n")
    said = await bench.prompt()
    naming(limit, "\n".join(line for line in said.splitlines() if "SKILL.md" in line))
    return naming(limit, "\n".join(line for line in said.splitlines() if "agents/a.md" in line))


@trial("features.subagents.files.MAX_FILE_BYTES")
async def definition(bench, limit):
    bench.write("~/.gemini/agents/a.md", SKILL.format("a").encode().ljust(limit + 1))
    return naming(limit, await bench.prompt())


@trial("features.subagents.registry.MAX_FILES_IN_FOLDER")
async def definitions(bench, limit):
    bench.files("~/.gemini/agents/{}.md", limit + 1, SKILL)
    said = await bench.prompt()
    exactly(limit, (await bench.prompt("/agents")).count("§"), "listed")
    return naming(limit, said)


@trial("features.skills.files.MAX_DESCRIPTION")
async def skill_description(bench, limit):
    bench.write("~/.gemini/skills/a/SKILL.md", SKILL.format("a").replace("§", "§" * (limit + 1)))
    await bench.prompt()
    return exactly(limit, bench.model.turns[-1].system.count("§"), "characters")


@trial("features.subagents.files.MAX_DESCRIPTION_LENGTH")
async def agent_description(bench, limit):
    bench.write("~/.gemini/agents/a.md", SKILL.format("a").replace("§", "§" * (limit + 1)))
    return naming(limit, await bench.prompt())
