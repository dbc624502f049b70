"""The rules, approvals and hooks for edits hold for each path of a move or a deletion, in the real server."""

import json
import os

import pytest

from acp_server.workspace.disk import MAX_TEXT_BYTES
from tests.support.gemini import call, read, replace, say, shell, together
from tests.support.hooks import group, set_hooks
from tests.support.rules import USER, rule


def move(source, destination):
    return call("move_file", source=source, destination=destination)


def delete(name):
    return call("delete_file", file_path=name)


def files(project):
    return sorted(str(path.relative_to(project.root)) for path in project.root.rglob("*") if path.is_file())


def titles(editor):
    return [dialog["toolCall"]["title"] for dialog in editor.dialogs]


@pytest.mark.slow
async def test_rules_and_hooks_for_edits_hold_for_each_path_even_in_yolo(launch, model, project):
    rules = [
        rule("deny", toolName="write_file", argsPattern=r'\.lock"'),
        rule("deny", toolName="replace", argsPattern='"file_path":"frozen/'),
        rule("deny", toolName="read_file", argsPattern=r'\.key"'),
    ]
    project.write(USER, "\n".join(rules))
    log = project.home / "after"
    set_hooks(
        project,
        BeforeTool=[
            group("""grep -q '"file_path":"[^"]*generated' && exit 2 || exit 0""", matcher="write_file|replace")
        ],
        AfterTool=[group(f"cat >> {log}", matcher="^replace$")],
    )
    for name in ("free", "app/uv.lock", "frozen/a", "src/generated.py", "id.key", "private/a"):
        project.write(name, "x\n")
    project.write(".geminiignore", "private/\n")
    (project.root / "alias").symlink_to("frozen")
    before, editor = files(project), await launch(mode="yolo")
    refused = [
        *(delete(name) for name in ("app/uv.lock", "frozen/a", "alias/a", "src/generated.py")),
        *(move("free", name) for name in ("new.lock", "./frozen/b", "alias/b", "generated.txt")),
        *(move(name, "elsewhere") for name in ("app", "frozen", "src", "id.key", "private")),
    ]
    model.will(together(*refused), say("Done."))
    await editor.prompt("Try.")
    assert (files(project), log.exists()) == (before, False)

    model.will(move("free", "freed"), say("Done."))
    await editor.prompt("Go.")
    told = json.loads(log.read_text())
    assert (told["tool_name"], told["original_request_name"]) == ("replace", "move_file")
    assert told["tool_input"]["file_path"] == "freed"


@pytest.mark.slow
async def test_what_asks_in_each_mode_and_one_approval_covers_all_edits(launch, model, project):
    for name in ("a", "b", "c", "site/.env"):
        project.write(name, "x\n")
    os.truncate(project.write("huge", ""), MAX_TEXT_BYTES + 1)
    editor = await launch(mode="plan")
    model.will(together(move("a", "z"), delete("a")), say("Done."))
    await editor.prompt("Plan.")
    assert (project.path("a").exists(), editor.dialogs) == (True, [])

    await editor.set_mode("default")
    editor.answer = "conversation"
    model.will(move("a", "z"), delete("b"), replace("c", "x", "y"), say("Done."))
    await editor.prompt("Go.")
    assert [(dialog["toolCall"]["kind"], dialog["options"][1]["name"]) for dialog in editor.dialogs] == [
        ("move", "Allow edits in this conversation")
    ]

    await editor.set_mode("autoEdit")
    editor.answer = "reject_once"
    asking = [delete("huge"), move("c", ".git/hooks/pre-commit"), move("site", "web"), move("c", "../outside")]
    model.will(together(*asking), say("Done."))
    await editor.prompt("Go on.")
    assert len(editor.dialogs) == 1 + len(asking)
    assert "cannot bring this file back" in json.dumps(editor.dialogs[1])
    assert files(project) == ["c", "huge", "site/.env", "z"]

    editor.answer = "allow_once"
    model.will(delete("huge"), say("Done."))
    await editor.prompt("Go on.")
    await editor.prompt("/rewind 2")
    assert "`huge`: The agent deleted it, and no checkpoint holds it" in json.dumps(editor.dialogs[-1])
    assert files(project) == ["a", "b", "c", "site/.env"]


@pytest.mark.slow
async def test_an_allowance_for_some_edits_covers_a_move_only_among_those_files(launch, model, project):
    project.write(USER, rule("allow", toolName=["write_file", "replace"], argsPattern='"file_path":"docs/'))
    project.write("docs/a", "x\n")
    editor = await launch()
    editor.answer = "reject_once"
    model.will(move("docs/a", "docs/b"), move("docs/b", "b"), delete("docs/b"), say("Done."))
    await editor.prompt("Go.")
    assert (titles(editor), files(project)) == (["Move docs/b to b"], [])


@pytest.mark.slow
async def test_the_old_buffers_bring_no_file_back_after_a_restart_and_a_rewind_still_does(launch, model, project):
    editor = await launch(mode="yolo")
    for name in ("old.txt", "gone.txt"):
        editor.open(name, "one\n")
        editor.append(name, "typed\n")
    model.will(move("old.txt", "new.txt"), delete("gone.txt"), say("Done."))
    await editor.prompt("Tidy up.")
    await editor.kill()
    editor = await editor.reloaded(launch)

    model.will(together(read("old.txt"), read("gone.txt")), shell("ls"), say("Done."))
    await editor.prompt("Look.")
    assert model.turns[-1].text.count("does not exist") == 2
    await editor.prompt("/rewind 1")
    assert files(project) == ["gone.txt", "old.txt"]
    assert [editor.text(name) for name in files(project)] == ["one\ntyped\n"] * 2


@pytest.mark.parametrize(
    ("settings", "flags", "offered"),
    [
        ({}, [], False),
        ({"allowed": ["write_file"]}, [], True),
        ({"core": ["write_file", "replace"]}, [], False),
        ({"core": ["move_file"]}, [], True),
        ({"exclude": ["replace"]}, ["--yolo"], False),
    ],
)
@pytest.mark.slow
async def test_an_unattended_run_is_offered_a_move_only_if_it_could_make_one(model, project, settings, flags, offered):
    project.write("~/.gemini/settings.json", json.dumps({"tools": settings}))
    project.write("a", "x\n")
    model.will(move("a", "b"), say("Done."))
    await project.run("acp-server", "-p", "Go.", *flags)
    assert ("move_file" in model.turns[0].tools) is offered
    assert files(project) == ["b" if offered else "a"]
