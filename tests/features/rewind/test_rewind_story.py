"""A rewind with the real server, a real command and the editor's own dialog."""

import json
import os
import shutil

import pytest

from acp_server.features.rewind.tree import MAX_BYTES
from acp_server.workspace.disk import MAX_TEXT_BYTES
from tests.support.gemini import call, replace, say, shell
from tests.support.waiting import until


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
async def test_an_edit_and_a_command_go_back_after_a_kill_and_typing_stays(launch, model, project):
    project.write("old.txt", "kept\n")
    editor = await launch(mode="yolo")
    editor.open("a.txt", "one\ntwo\n")
    editor.append("a.txt", "unsaved\n")
    model.will(replace("a.txt", "one", "1"), shell("mv old.txt new.txt"), say("Done."))
    await editor.prompt("Tidy up.")
    editor.append("a.txt", "typed\n")
    assert project.path("new.txt").exists()

    await editor.kill()
    editor = await editor.reloaded(launch)
    await editor.prompt("/rewind 1")

    assert editor.text("a.txt") == "one\ntwo\nunsaved\ntyped\n"
    assert project.path("old.txt").read_text() == "kept\n"
    assert not project.path("new.txt").exists()
    model.will(say("Hello."))
    await editor.prompt("Start again.")
    assert "Tidy up." not in model.turns[-1].text


async def test_a_loss_is_asked_about_despite_a_rule_but_not_in_yolo(launch, model, project):
    project.write("~/.gemini/settings.json", '{"tools": {"allowed": ["run_shell_command(rm)"]}}')
    for name in (".gitignore", "data/rows", "draft"):
        project.write(name, "data/\n")
    editor = await launch()
    editor.answer = "reject_once"
    model.will(shell("rm draft"), shell("rm -r data"), say("Done."))
    await editor.prompt("Tidy up.")

    [dialog] = editor.dialogs
    assert "cannot bring back what this destroys: `data` (an ignored folder)" in json.dumps(dialog)
    assert [project.path(name).exists() for name in ("draft", "data")] == [False, True]

    await editor.set_mode("yolo")
    model.will(shell("rm -r data"), say("Done."))
    await editor.prompt("Go on.")
    assert (len(editor.dialogs), project.path("data").exists()) == (1, False)


async def test_a_short_background_job_goes_back_and_a_server_is_owned_up_to(launch, model, project):
    for name in ("old.txt", "a.txt"):
        project.write(name, "one\n")
    editor = await launch(mode="yolo")
    job = call("run_shell_command", command="until grep -q 1 a.txt; do sleep .02; done; rm old.txt", is_background=True)
    model.will(job, replace("a.txt", "one", "1"), say("Done."))
    await editor.prompt("Tidy up.")
    [log] = project.home.rglob("conversations/*.jsonl")
    await until(lambda: log.read_text().count("command_ended") == 2)
    model.will(call("run_shell_command", command="python3 -c 'import time; time.sleep(60)'", is_background=True))
    model.will(say("Done."))
    await editor.prompt("Serve.")
    project.write("mine.txt", "saved\n")

    await editor.prompt("/rewind 1")

    assert [project.path(name).read_text() for name in ("old.txt", "a.txt", "mine.txt")] == [
        "one\n",
        "one\n",
        "saved\n",
    ]
    assert "What a background job changed after it had started stays." in json.dumps(editor.dialogs[-1])


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bwrap")
async def test_sandboxed_mode_asks_only_about_a_command_that_would_have_no_checkpoint(launch, model, project):
    editor = await launch(mode="sandboxed")
    editor.answer = "reject_once"
    model.will(shell("touch first"), say("Done."))
    await editor.prompt("Go.")
    assert (project.path("first").exists(), editor.dialogs) == (True, [])

    for number in range(MAX_BYTES // MAX_TEXT_BYTES + 1):
        os.truncate(project.write(f"sparse/{number}", ""), MAX_TEXT_BYTES)
    model.will(shell("ls"), shell("rm first"), say("Done."))
    await editor.prompt("Go on.")

    [dialog] = editor.dialogs
    assert "This command has no checkpoint" in json.dumps(dialog)
    assert project.path("first").exists()


async def load(launch, session_id, root):
    editor = await launch(session=False)
    editor.buffers.roots = [root]
    await editor.initialize()
    await editor.request("session/load", sessionId=session_id, cwd=str(root), mcpServers=[])
    editor.session_id = session_id
    return editor


@pytest.mark.slow
async def test_a_conversation_that_is_loaded_in_a_copy_rewinds_the_copy_alone(launch, model, project):
    def state(root):
        return {path.name: path.read_text() for path in root.glob("*.txt")}

    for name in ("a.txt", "old.txt"):
        project.write(name, "one\n")
    before, editor = state(project.root), await launch(mode="yolo")
    model.will(replace("a.txt", "one", "1"), shell("mv old.txt new.txt"), say("Done."))
    await editor.prompt("Tidy up.")
    after, copy = state(project.root), shutil.copytree(project.root, project.root.with_name("copy"))
    await editor.kill()

    editor = await load(launch, editor.session_id, copy)
    model.will(say("Here."))
    await editor.prompt("Where are we?")
    assert f"the project was at {project.root}" in model.turns[-1].system
    editor.answer = "files"
    await editor.prompt("/rewind 1")
    assert (state(project.root), state(copy)) == (after, before)
    await editor.kill()

    editor = await load(launch, editor.session_id, project.root)
    await editor.prompt("/rewind 1")
    assert state(project.root) == before | {"new.txt": "one\n"}
    assert "`new.txt`: A change to it has no known outcome" in json.dumps(editor.dialogs[-1])
