"""`/apply` and `/discard`, and rewinding them."""

import pytest

from tests.support.editor import BARE
from tests.support.gemini import call, read, replace, shell, write
from tests.support.requirements import requires
from tests.support.rules import USER, rule

APP = "a = 1\nb = 2\nc = 3\n"


async def test_an_apply_merges_with_typing_and_a_rewind_brings_the_draft_back(drafting, project, model, turn):
    project.write("app.py", APP.replace("\n", "\r\n").encode())
    project.write("old/run.sh", "echo\n").chmod(0o755)
    project.write("old/logo.png", b"\0png")
    editor = await drafting()
    await turn(editor, replace("app.py", "a = 1", "a = 5"), call("move_file", source="old", destination="new"))
    editor.append("app.py", "d = 4\r\n")
    editor.on_dialog(lambda: editor.append("app.py", "e = 5\r\n"))

    await editor.prompt("/apply")
    editor.on_dialog(None)

    assert editor.text("app.py").replace("\r", "") == "a = 5\nb = 2\nc = 3\nd = 4\ne = 5\n"
    assert project.path("app.py").read_bytes().startswith(b"a = 5\r\n")
    assert project.path("new/run.sh").stat().st_mode & 0o777 == 0o755
    assert project.path("new/logo.png").read_bytes() == b"\0png"
    assert (len(editor.dialogs), project.path("old").exists()) == (1, False)
    await turn(editor)
    assert "the user applied app.py" in model.requests[-1].text

    editor.answer = "both"
    await editor.prompt("/rewind 2")

    assert editor.text("app.py").replace("\r", "") == APP + "d = 4\ne = 5\n"
    assert (project.path("old/logo.png").exists(), project.path("new").exists()) == (True, False)
    text, script = await turn(editor, read("app.py"), read("new/run.sh"))
    assert ("a = 5" in text, "e = 5" in text, "echo" in script) == (True, True, True)


@pytest.mark.slow
async def test_a_conflict_keeps_the_users_text_and_leaves_that_file_in_the_draft(drafting, project, model, turn):
    project.write("app.py", APP)
    editor = await drafting()
    await turn(editor, replace("app.py", "a = 1", "a = 5"), write("b.py", "b\n"))
    editor.type("app.py", typed := APP.replace("a = 1", "a = 9"))

    await editor.prompt("/apply")

    assert (editor.text("app.py"), editor.text("b.py")) == (typed, "b\n")
    assert "`app.py`: You have changed the same lines since, near line 1." in editor.said
    assert "`/discard PATH`" in editor.said
    assert "a = 5" in (await turn(editor, read("app.py")))[0]
    assert "where the draft changes it too" in model.requests[-1].text
    await editor.prompt("/discard app.py")
    assert "a = 9" in (await turn(editor, read("app.py")))[0]


@pytest.mark.slow
async def test_part_of_a_draft_can_be_applied_discarded_and_rewound(drafting, project, turn):
    editor = await drafting()
    await turn(editor, write("a b.txt", "1\n"), write("src/c.txt", "2\n"), write("d.txt", "3\n"))

    await editor.prompt("/apply nothing.txt")
    await editor.prompt("/apply a b.txt")
    await editor.prompt("/discard src")
    await editor.prompt("/clear")

    assert "The draft has changed no `nothing.txt`" in editor.said
    assert [path.name for path in project.root.iterdir()] == ["a b.txt"]
    assert "The draft holds 1 file: `d.txt`" in editor.said.rpartition("Cleared")[2]
    await turn(editor, write("d.txt", "3\n"), write("e.txt", "4\n"))
    editor.answer = "files"
    await editor.prompt("/rewind 1")
    kept, gone = await turn(editor, read("d.txt"), read("e.txt"))
    assert ("3" in kept, "does not exist" in gone) == (True, True)


@pytest.mark.slow
async def test_typing_that_followed_a_move_outlasts_a_rewind(drafting, project, turn):
    project.write("old.py", APP)
    editor = await drafting()
    await turn(editor, call("move_file", source="old.py", destination="new.py"))
    editor.append("old.py", "d = 4\n")
    await turn(editor, read("new.py"), replace("new.py", "a = 1", "a = 5"))

    editor.answer = "files"
    await editor.prompt("/rewind 2")
    editor.answer = "apply"
    await editor.prompt("/apply")

    assert editor.text("new.py") == APP + "d = 4\n"


@pytest.mark.slow
async def test_an_apply_that_is_killed_half_way_is_finished_by_the_next(drafting, launch, project, turn):
    for name in "abc":
        project.write(f"{name}.py", APP)
    editor = await drafting()
    await turn(editor, *(replace(f"{name}.py", "b = 2", "b = 2\nnew = 0") for name in "abc"))

    async def kill_at_the_second_write():
        if len(editor.calls("fs/write_text_file")) == 2:
            await editor.kill()

    editor.before("fs/write_text_file", kill_at_the_second_write)
    editor.send_request("session/prompt", sessionId=editor.session_id, prompt=[{"type": "text", "text": "/apply"}])
    await editor.until(lambda: "new" in editor.text("b.py"))
    editor = await editor.reloaded(launch)
    await editor.prompt("/apply")

    assert "was cut short" in editor.said
    assert {editor.text(f"{name}.py") for name in "abc"} == {"a = 1\nb = 2\nnew = 0\nc = 3\n"}


@pytest.mark.slow
async def test_what_commands_made_is_applied_under_the_edit_rules(drafting, project, turn):
    requires("bwrap")
    project.write(USER, rule("deny", toolName="write_file", argsPattern="locked"))
    for name in ("locked.txt", "tool.sh", "old.py", "was_folder/x"):
        project.write(name, APP)
    editor = await drafting()
    line = (
        "echo no > locked.txt; chmod +x tool.sh; mv old.py new.py; ln -s new.py link; mkdir empty; printf '\\0' > bin; "
        "rm -r was_folder; echo file > was_folder"
    )
    await turn(editor, shell(line), shell("sh -n tool.sh lint"))
    assert "The last check, `sh -n tool.sh lint`, passed, and the draft has not changed since." in editor.said
    editor.type("old.py", APP + "typed = 1\n")

    await editor.prompt("/apply")

    assert editor.text("new.py") == APP + "typed = 1\n"
    assert (project.path("locked.txt").read_text(), "`locked.txt`: A rule denies" in editor.said) == (APP, True)
    assert "`was_folder`" in str(editor.cards[-1])
    assert project.path("tool.sh").stat().st_mode & 0o100
    assert (project.path("link").readlink().name, project.path("bin").read_bytes()) == ("new.py", b"\0")
    assert (project.path("empty").is_dir(), project.path("old.py").exists()) == (True, False)
    assert project.path("was_folder").read_text() == "file\n"


@pytest.mark.slow
async def test_a_move_that_conflicts_stays_whole_in_a_project_opened_through_a_link(drafting, project, turn):
    project.write("old.py", APP)
    project.write("app.py", APP)
    (link := project.path("~/link")).symlink_to(project.root)
    editor = await drafting(BARE)
    await editor.new_session(link)
    move = call("move_file", source="old.py", destination="new.py")
    await turn(
        editor, move, replace("new.py", "a = 1", "a = 5"), replace(str(project.path("app.py")), "b = 2", "b = 7")
    )
    project.write("old.py", saved := APP.replace("a = 1", "a = 9"))

    await editor.prompt("/apply")

    assert {path.name: path.read_text() for path in project.root.iterdir()} == {
        "old.py": saved,
        "app.py": APP.replace("b = 2", "b = 7"),
    }
    assert "`new.py`: It moves from old.py, which conflicts." in editor.said


@pytest.mark.slow
async def test_a_rewind_is_undone_though_the_user_has_since_typed_what_the_draft_held(drafting, project, turn):
    project.write("app.py", APP)
    editor = await drafting()
    await turn(editor, replace("app.py", "a = 1", "a = 5"))
    await turn(editor, replace("app.py", "c = 3", "c = 7"))
    editor.answer = "files"
    await editor.prompt("/rewind 2")
    editor.type("app.py", APP.replace("a = 1", "a = 5"))
    await editor.prompt("/apply")

    await editor.prompt("/rewind undo")

    assert "c = 7" in (await turn(editor, read("app.py")))[0]
