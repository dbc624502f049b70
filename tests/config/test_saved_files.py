"""The files that people write, as Windows saves them and as they come out of a paste from a web page."""

import json
from pathlib import Path

import pytest

from acp_server.config.files import ConfigError, parse_json_object, parse_toml
from acp_server.config.front_matter import parse_document
from tests.support.gemini import call

NBSP = "\N{NO-BREAK SPACE}"
RULE = (
    '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "make"\ndecision = "deny"\ndenyMessage = "Café rule"\n'
)
FILES = {
    "~/.gemini/settings.json": '{\n  "context": {"fileName": "$NOTES"}\n}\n',
    "~/.gemini/policies/a.toml": RULE,
    "~/.gemini/agents/baker.md": "---\nname: baker\ndescription: Café agent\n---\nYou bake.\n",
    "~/.gemini/extensions/ex/gemini-extension.json": '{\n"name": "ex",\n"version": "1"\n}\n',
    "~/.gemini/extensions/ex/GEMINI.md": "Café extension\n",
    "~/.gemini/extensions/ex/hooks/hooks.json": json.dumps(
        {"hooks": {"BeforeTool": [{"matcher": "glob", "hooks": [{"command": "echo Café hook >&2; exit 2"}]}]}},
        indent=2,
        ensure_ascii=False,
    ),
    ".env": "NOTES=NOTES.md\n",
    "NOTES.md": "Café notes\n\n@./more.md\n",
    "more.md": "Café import\n",
    ".gemini/commands/why.toml": 'prompt = """\nCafé command\n"""\n',
    ".gemini/skills/bake/SKILL.md": "---\nname: bake\ndescription: Café skill\n---\nHeat the oven.\n",
    ".gitignore": "built.txt\n",
    ".geminiignore": "private.txt\n",
}


async def test_every_kind_is_read_as_windows_powershell_saves_it(run_cli, project, model):
    del project.env["GEMINI_CLI_TRUST_WORKSPACE"]
    trusted = {"~/.gemini/trustedFolders.json": json.dumps({str(project.root): "TRUST_FOLDER"}, indent=2)}
    for name, text in (FILES | trusted).items():
        project.write(name, text.replace("\n", "\r\n").encode("utf-16"))
    for name in ("built.txt", "private.txt", "shown.txt"):
        project.write(name, "")
    model.will(call("list_directory"), call("glob", pattern="*"), call("run_shell_command", command="make"))

    done = await run_cli("--yolo", "-p", "/why")

    assert done.returncode == 0, done.stderr
    sent = json.dumps(model.requests[-1].body, ensure_ascii=False)
    kinds = ("rule", "agent", "extension", "hook", "notes", "import", "command", "skill")
    assert [kind for kind in kinds if f"Café {kind}" not in sent] == []
    assert [name for name in ("built", "private", "shown") if f"{name}.txt" in sent] == ["shown"]


async def test_a_terminal_without_a_letter_gets_its_escape(run_cli, project):
    project.env["PYTHONIOENCODING"] = "ascii"
    project.write("~/.gemini/policies/a.toml", RULE)

    done = await run_cli("policy", "check", "run_shell_command", "make")

    assert (done.returncode, r"Caf\xe9 rule" in done.stdout) == (0, True)


@pytest.mark.parametrize(
    ("parse", "text", "hint"),
    [
        (parse_json_object, f'{{\n{NBSP}"a": 1}}', "Column 1 holds U+00A0 (no-break space)"),
        (parse_json_object, '/* a */\n{"a": “b”}', "Column 7 holds U+201C (left double quotation mark)"),
        (parse_json_object, '{"a": ', "(Expecting value)."),
        (parse_toml, f"# a\na ={NBSP}1", "Column 4 holds U+00A0 (no-break space)"),
        (parse_toml, "a = \N{ZERO WIDTH SPACE}1", "Column 5 holds U+200B (zero width space)"),
        (parse_toml, 'a = 1\nb = """', "line 2, the end)."),
    ],
)
def test_a_character_that_looks_like_another_is_named(parse, text, hint):
    with pytest.raises(ConfigError) as refusal:
        parse(text, Path("file"))

    assert hint in str(refusal.value)


def test_front_matter_takes_no_break_spaces_for_spaces():
    text = "---\ndescription: Bakes bread\ntools:\n  - glob\n---\nAt 200 °C.".replace(" ", NBSP)

    document = parse_document(text, Path("file"))

    assert document.fields == {"description": "Bakes bread", "tools": ["glob"]}
    assert document.body == f"At{NBSP}200{NBSP}°C."
