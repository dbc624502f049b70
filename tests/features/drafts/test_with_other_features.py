"""A draft beside plan mode, other modes, headless runs, searches, and the deletion of its conversation."""

import pytest

from tests.support.gemini import call, read, replace, say, shell, write

pytestmark = pytest.mark.slow
APP = "a = 1\nb = 2\nc = 3\n"


async def test_a_draft_that_is_kept_aside_is_still_shown(drafting, project, turn):
    project.write("app.py", APP)
    editor = await drafting()
    await turn(editor, replace("app.py", "a = 1", "a = 5"))
    await editor.set_mode("default")
    editor.answer = "keep"
    assert "a = 1" in (await turn(editor, read("app.py")))[0]

    await editor.prompt("/diff")

    assert "+a = 5" in editor.said


async def test_a_headless_run_shows_and_undoes_the_draft_of_an_earlier_one(project, model, run_cli):
    project.write("app.py", APP)
    model.will(replace("app.py", "a = 1", "a = 5"), write("b.py", "b\n"), say("Done."))
    assert "The draft changes 2 files" in str(await run_cli("-p", "Go", "--approval-mode", "draft"))

    assert "+a = 5" in (await run_cli("-r", "latest", "-p", "/diff")).stdout
    assert "b.py" in (await run_cli("-r", "latest", "-p", "/undo b.py")).stdout
    assert "Applied `app.py`." in (await run_cli("-r", "latest", "-p", "/apply *.py")).stdout
    assert "+a = 5" in (await run_cli("-r", "latest", "-p", "/diff")).stdout
    assert not project.path("b.py").exists()


async def test_plan_mode_reads_the_draft_and_changes_nothing(drafting, project, turn):
    project.write("app.py", APP)
    editor = await drafting()
    await turn(editor, replace("app.py", "a = 1", "a = 5"))
    await editor.set_mode("plan")

    told = await turn(editor, read("app.py"), write("c.py", "c\n"), shell("rm app.py"))
    await editor.set_mode("draft")

    assert "a = 5" in told[0], told
    assert (await turn(editor, shell("ls")))[0].split()[:2] == ["Output:", "app.py"]
    assert (project.path("app.py").read_text(), project.path("c.py").exists(), editor.dialogs) == (APP, False, [])


async def test_an_editor_cannot_delete_a_conversation_with_a_draft(drafting, turn):
    editor = await drafting()
    await turn(editor, write("a.txt", "drafted\n"))

    with pytest.raises(Exception, match="never applied"):
        await editor.request("session/delete", sessionId=editor.session_id)

    assert "drafted" in (await turn(editor, read("a.txt")))[0]


@pytest.mark.parametrize("move", [call("move_file", source="app.py", destination="App.py"), shell("mv app.py App.py")])
async def test_a_rename_that_changes_only_case_is_applied_with_typing(drafting, project, turn, move):
    project.write("app.py", APP)
    editor = await drafting()
    await turn(editor, move)
    editor.type("app.py", APP + "d = 4\n")

    await editor.prompt("/apply app.py")

    assert ([path.name for path in project.root.glob("*.py")], editor.text("App.py")) == (["App.py"], APP + "d = 4\n")


async def test_searches_follow_the_drafts_gitignore(drafting, project, turn):
    for name, text in {".gitignore": "lib/\n", "lib/old.py": "needle\n", "out/a.py": "needle\n"}.items():
        project.write(name, text)
    await project.run("git", "init", "-q")
    editor = await drafting()
    await turn(editor, replace(".gitignore", "lib/", "out/"), write("lib/new.py", "needle\n"))

    for told in await turn(editor, call("grep_search", pattern="needle"), call("glob", pattern="**/*.py")):
        assert ("new.py" in told, "old.py" in told, "a.py" in told) == (True, True, False)
