"""A draft beside plan mode, other modes, headless runs, searches, and the deletion of its conversation."""

import json
import os

import pytest

from tests.support.gemini import call, read, replace, say, shell, write
from tests.support.mcp import LOCAL, connected
from tests.support.waiting import until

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
    assert "in the draft" not in (await run_cli("-r", "latest", "--approval-mode", "draft", "-p", "/undo")).stdout
    assert project.path("app.py").read_text() == APP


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


async def test_a_file_that_only_moves_counts_once_and_is_not_formatted(drafting, project, turn):
    project.write("old/app.py", APP)
    editor = await drafting()
    editor.format_on_save = str.upper
    await turn(editor, call("move_file", source="old", destination="new"))
    assert "The draft changes 1 file (+0 -0): `new/app.py`." in editor.said

    await editor.prompt("/apply")

    assert (project.path("new/app.py").read_text(), project.path("old").exists()) == (APP, False)


@pytest.mark.parametrize("mode", ["draft", "yolo"])
async def test_a_patch_is_shown_and_undone(drafting, project, turn, mode):
    project.write("app.py", APP)
    project.write("gone.py", "g\n")
    editor = await drafting()
    await editor.set_mode(mode)
    patch = "*** Update File: app.py\n*** Move to: main.py\n@@\n-a = 1\n+a = 5\n*** Delete File: gone.py"
    await turn(editor, call("apply_patch", input=f"*** Begin Patch\n{patch}\n*** End Patch"))

    await editor.prompt("/diff")
    assert all(words in editor.said for words in ("2 files, +1 -2", "-a = 1\n+a = 5", "`app.py`")), editor.said
    await editor.prompt("/undo app.py")

    assert "a = 1" in (await turn(editor, read("app.py")))[0]
    assert not project.path("main.py").exists()
    assert ("That was in the draft" in editor.said) == (mode == "draft")


async def test_the_card_of_an_mcp_tool_that_may_write_says_that_it_is_real(drafting, project, turn):
    project.write("~/.gemini/settings.json", json.dumps({"mcpServers": {"kit": LOCAL}}))
    editor = await connected(await drafting())

    await turn(editor, call("mcp_kit_grow"))

    assert ["not on the draft" in json.dumps(dialog) for dialog in editor.dialogs] == [True]


async def test_an_old_conversation_with_a_draft_does_not_expire(project, model, run_cli, launch):
    model.will(write("a.txt", "drafted\n"), say("Done."), say("Hello."))
    await run_cli("-p", "Go", "--approval-mode", "draft", "--session-id", "drafted")
    await run_cli("-p", "Hi", "--session-id", "plain")
    [drafted], [plain] = (list(project.home.rglob(f"{name}.jsonl")) for name in ("drafted", "plain"))
    os.utime(drafted, (2, 2))
    os.utime(plain, (1, 1))  # the oldest goes last
    project.write("~/.gemini/settings.json", json.dumps({"general": {"sessionRetention": {"maxAge": "30d"}}}))

    await launch()
    await until(lambda: not plain.exists())

    assert "+drafted" in (await run_cli("-r", "drafted", "-p", "/diff")).stdout


async def test_an_mcp_prompt_keeps_the_name_review(drafting, project, model, turn):
    server = LOCAL | {"env": {"PROMPT": "review"}}
    project.write("~/.gemini/settings.json", json.dumps({"mcpServers": {"kit": server}}))
    editor = await connected(await drafting())
    await turn(editor, write("a.txt", "drafted\n"))
    model.will(say("Fine."), call("complete_task", result="No faults."))

    await editor.prompt("/review")
    assert "The server's own prompt." in model.turns[-1].text
    await editor.prompt("/builtin.review")
    assert "+drafted" in model.turns[-1].text
