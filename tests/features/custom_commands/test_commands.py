import random
import subprocess

import pytest

from acp_server.config.definition_folders import Folder, Tier
from acp_server.features.custom_commands.files import MAX_FOLDERS, read_commands
from acp_server.features.custom_commands.quoting import UnquotableError, with_arguments
from tests.support.editor import HOLDING
from tests.support.gemini import read, say
from tests.support.hooks import group, printing, set_hooks, specific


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


def test_folders_of_commands_past_the_limit_are_reported(tmp_path):
    for number in range(MAX_FOLDERS):
        (tmp_path / str(number)).mkdir()
    (problem,) = read_commands([Folder(tmp_path, Tier.USER)]).problems
    assert f"first {MAX_FOLDERS:,} folders" in problem


async def test_a_block_takes_the_output_as_printed_and_within_the_cap(launch, project, model):
    project.write("~/.gemini/settings.json", '{"tools": {"truncateToolOutputThreshold": 2000}}')
    blocks = "<!{true}> <!{echo 'Exit code: 0'; exit 3}> <!{echo No output.}> <!{seq 3000}>"
    project.write("~/.gemini/commands/all.toml", f'prompt = "{blocks}"')
    editor = await launch(HOLDING)

    await editor.prompt("/all")

    sent = model.turns[-1].contents[-1]["parts"][0]["text"]
    assert sent.startswith("<> <Exit code: 0\nExit code: 3> <No output.> <")
    assert sent.endswith("\n3000>")
    assert len(sent) < 2500


async def test_notes_on_a_blocks_run_follow_the_prompt(launch, project, model):
    set_hooks(project, AfterTool=[group(printing(specific(additionalContext="From the hook.")))])
    project.write("~/.gemini/commands/show.toml", 'prompt = "<!{cat a.txt}>"')
    project.env["GEMINI_SANDBOX"] = "false"
    editor = await launch(HOLDING, mode="yolo")
    editor.open("a.txt", "saved")
    editor.type("a.txt", "typed")
    model.will(read("a.txt"), say("Read."), say("Shown."))
    await editor.prompt("Read it.")

    await editor.prompt("/show")

    prompt, notes = (part["text"] for part in model.turns[-1].contents[-1]["parts"][:2])
    assert prompt == "<saved>"
    assert "saw these files as saved on disk, without their unsaved changes in the editor: a.txt" in notes
    assert "<hook_context>From the hook.</hook_context>" in notes
