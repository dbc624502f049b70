"""A rewind with the real server, a real command and the editor's own dialog."""

import shutil

import pytest

from tests.support.gemini import replace, say, shell


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
async def test_an_edit_and_a_command_go_back_after_a_kill_and_typing_stays(launch, model, project):
    project.write("~/.gemini/settings.json", '{"general": {"checkpointing": {"enabled": true}}}')
    project.write("old.txt", "kept\n")
    editor = await launch(mode="yolo")
    editor.open("a.txt", "one\ntwo\n")
    editor.append("a.txt", "unsaved\n")
    model.will(replace("a.txt", "one", "1"), shell("mv old.txt new.txt"), say("Done."))
    await editor.prompt("Tidy up.")
    editor.append("a.txt", "typed\n")
    assert project.path("new.txt").exists()

    editor.process.kill()
    await editor.process.wait()
    buffers, session_id = editor.buffers, editor.session_id
    editor = await launch(session=False)
    editor.buffers, editor.session_id = buffers, session_id
    await editor.initialize()
    await editor.request("session/load", sessionId=session_id, cwd=str(project.root), mcpServers=[])
    await editor.prompt("/rewind 1")

    assert editor.text("a.txt") == "one\ntwo\nunsaved\ntyped\n"
    assert project.path("old.txt").read_text() == "kept\n"
    assert not project.path("new.txt").exists()
    model.will(say("Hello."))
    await editor.prompt("Start again.")
    assert "Tidy up." not in model.turns[-1].text
