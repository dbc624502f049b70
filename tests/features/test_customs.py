import os
import random
import subprocess

import pytest

from acp_server.config.definition_folders import Folder, Tier
from acp_server.config.files import ConfigError
from acp_server.config.front_matter import read_document
from acp_server.config.sections.context import Context
from acp_server.features.custom_commands.files import MAX_FOLDERS, read_commands
from acp_server.features.custom_commands.quoting import UnquotableError, with_arguments
from acp_server.features.extensions.sources import staged
from acp_server.features.instructions.discovery import Layout
from acp_server.features.instructions.plugin import InstructionsPlugin
from acp_server.features.instructions.system_prompt import SystemPrompt
from tests.support.editor import HOLDING
from tests.support.gemini import call, read, say
from tests.support.inprocess import Chat

BAKE = "---\nname: bake\ndescription: Use when: baking café bread\nmetadata:\n  turns: 3\n---\nKnead.\n"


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


async def test_context_files_import_within_limits_and_a_folders_own_joins_once(env, project, model):
    project.write("~/secret.md", "Private.")
    project.write("GEMINI.md", "Top. @./a.md `@./b.md`\n```\n@./b.md\n```\n@../home/secret.md @alice")
    project.write("a.md", "Imported. @./GEMINI.md".encode("utf-16"))
    project.write("b.md", "In code.")
    project.write("lib/AGENTS.md", "Library rule.")
    project.write("lib/a.py", "pass\n")
    project.write(".gemini/system.md", "Use ${read_file_ToolName}.")
    layout = Layout(Context.model_construct(), [project.root])
    variables = {"GEMINI_SYSTEM_MD": "1", "GEMINI_WRITE_SYSTEM_MD": "default.md"}
    chat = Chat(model, project.root, SystemPrompt(variables), InstructionsPlugin(lambda: layout))
    model.will(read("lib/a.py"), say("One."), read("lib/a.py"), say("Two."))

    await chat.prompt("Look.")
    await chat.prompt("Again.")

    (system,) = {turn.system for turn in model.turns}
    assert system.startswith("Use read_file.")
    assert project.path("default.md").read_text().startswith("You are")
    assert "Imported." in system
    assert not any(text in system for text in ("In code.", "Private.", "Library rule."))
    assert model.turns[-1].text.count("Library rule.") == 1
    circle, outside = chat.user.notices
    assert "circle" in circle
    assert "outside" in outside


@pytest.mark.parametrize(
    "word", ["{{args}}", "'{{args}}'", '"{{args}}"', "$'{{args}}'", '"$(printf %s "{{args}}")"', '"${u:-}{{args}}"']
)
def test_arguments_stay_one_literal_word(word, tmp_path):
    pieces = ["'", '"', "\\", "`echo a`", "$(echo a)", "$HOME", " ", ";", "\n", "*", "#", ")", "{{args}}"]
    chance = random.Random(word)
    samples = ["".join(chance.choices(pieces, k=6)) + "." for _ in range(30)]
    script = "\n".join(with_arguments(f"printf '<%s>' {word} {word} # it's\n", sample) for sample in samples)
    output = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, text=True).stdout
    assert output == "".join(f"<{sample}>" * 2 for sample in samples)


@pytest.mark.parametrize("line", ["echo `echo {{args}}`", "cat <<E\n{{args}}\nE", "echo ${{args}}", "a # {{args}}"])
def test_a_place_that_cannot_be_quoted_is_refused(line):
    with pytest.raises(UnquotableError):
        with_arguments(line, "x")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_front_matter_reads_the_same_however_saved(tmp_path, encoding):
    (tmp_path / "a.md").write_bytes(BAKE.replace("\n", "\r\n").encode(encoding))
    document = read_document(tmp_path / "a.md")
    assert document.fields == {"name": "bake", "description": "Use when: baking café bread", "metadata": {"turns": 3}}
    assert document.body == "Knead."


async def test_a_skill_is_installed_only_with_consent_and_can_be_removed(run_cli, project):
    project.write("source/bake/SKILL.md", BAKE)
    installed = project.path("~/.gemini/skills")
    assert (await run_cli("skills", "install", "source", stdin="n\n")).returncode == 1
    assert not os.listdir(installed)
    await run_cli("skills", "install", "source", stdin="y\n")
    assert os.listdir(installed) == ["bake"]
    await run_cli("skills", "uninstall", "bake")
    assert not os.listdir(installed)


def test_folders_of_commands_past_the_limit_are_reported(tmp_path):
    for number in range(MAX_FOLDERS):
        (tmp_path / str(number)).mkdir()
    (problem,) = read_commands([Folder(tmp_path, Tier.USER)]).problems
    assert f"first {MAX_FOLDERS:,} folders" in problem


def test_a_source_with_a_link_to_the_outside_is_refused(project):
    project.path("key").symlink_to(project.write("~/key", "Private."))
    with pytest.raises(ConfigError, match="outside"), staged(str(project.root), project.home):
        pass
