import os

import pytest

from tests.support.editor import HOLDING
from tests.support.gemini import call, read, say

BAKE = "---\nname: bake\ndescription: Use when: baking café bread\nmetadata:\n  turns: 3\n---\nKnead.\n"


@pytest.mark.slow
async def test_commands_and_skills_work_in_the_editor(launch, project, model):
    project.write("~/.gemini/commands/git/say.toml", "prompt = '''<!{echo \"{{args}}\"}> @{a.txt} {{args}}'''")
    project.write("~/.gemini/commands/memory.toml", "prompt = 'Mine.'")
    project.write("~/.gemini/commands/broken.toml", "prompt = ")
    project.write("~/.gemini/skills/bake/SKILL.md", BAKE.replace("Knead", "Outranked"))
    project.write("~/.agents/skills/bake/SKILL.md", BAKE)
    oven = project.write("~/.agents/skills/bake/oven.txt", "Hot.")
    project.write("a.txt", "!{touch b}")
    editor = await launch(HOLDING)
    dialogs = []
    editor.on_dialog(lambda: dialogs.append(1))
    model.will(call("activate_skill", name="bake"), read(str(oven)), say("Done."), say("Said."))

    await editor.prompt("Bake.")
    assert "baking café bread" in model.turns[0].system
    assert "Knead" not in model.turns[0].text
    assert "Knead." in model.turns[-1].text
    assert "Hot." in model.turns[-1].text
    assert len(dialogs) == 1
    assert "broken.toml: not valid TOML" in editor.said

    await editor.prompt("/git:say $(touch c) !{touch d}")
    sent = model.turns[-1].contents[-1]["parts"][0]["text"]
    assert sent == "<$(touch c) !{touch d}> !{touch b} $(touch c) !{touch d}"

    def announced():
        return {each["name"] for each in editor.updates("available_commands_update")[-1]["availableCommands"]}

    assert {"bake", "git:say", "memory", "user.memory"} <= announced()
    await editor.prompt("/skills disable bake")
    project.write("~/.agents/skills/stew/SKILL.md", BAKE.replace("bake", "stew"))
    await editor.until(lambda: "stew" in announced())
    assert "bake" not in announced()


async def test_a_skill_is_installed_only_with_consent_and_can_be_removed(run_cli, project):
    project.write("source/bake/SKILL.md", BAKE)
    installed = project.path("~/.gemini/skills")
    assert (await run_cli("skills", "install", "source", stdin="n\n")).returncode == 1
    assert not os.listdir(installed)
    await run_cli("skills", "install", "source", stdin="y\n")
    assert os.listdir(installed) == ["bake"]
    await run_cli("skills", "uninstall", "bake")
    assert not os.listdir(installed)
