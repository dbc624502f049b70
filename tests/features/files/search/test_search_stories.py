"""Search through the real server."""

import pytest

from tests.support.gemini import call, read, shell, write
from tests.support.manners import HOLDING


async def test_the_model_finds_what_the_user_sees(launch, model):
    editor = await launch(HOLDING, mode="yolo")
    editor.open("typed.py", "pass\n")
    editor.open("deleted.py", "needle = 'deleted'\n")
    editor.type("typed.py", "needle = 'typed'\n")
    editor.type("deleted.py", "pass\n")
    model.will(
        read("typed.py"),
        write("fresh.py", "needle = 'fresh'\n"),
        call("search_file_content", pattern="needle"),
        call("glob", pattern="*.py"),
        call("list_directory", dir_path="."),
    )

    await editor.prompt("Find the needle")

    matches, found, listed = (turn.results[0] for turn in model.turns[-3:])
    assert "'typed'" in matches
    assert "'fresh'" in matches
    assert "'deleted'" not in matches
    assert "fresh.py" in found
    assert "fresh.py" in listed


async def test_a_search_outside_the_project_needs_the_users_leave(editor, model, project):
    project.write("~/diary.txt", "needle in private\n")
    editor.answer = "reject_once"
    model.will(call("glob", pattern="../home/*"), call("grep_search", pattern="needle", dir_path="../home"))

    await editor.prompt("Look around")

    assert len(editor.dialogs) == 1
    assert "leads out" in model.turns[1].results[0]
    assert "diary" not in model.turns[-1].text


@pytest.mark.slow
async def test_a_repeated_glob_follows_a_command_and_the_user(launch, model, project):
    project.write("src/old.py", "")
    project.write("src/gen/hidden.py", "")
    project.write("src/.gitignore", "gen\n")
    editor = await launch(HOLDING, mode="yolo")
    glob = call("glob", pattern="**/*.py")
    model.will(glob, shell("mv src/old.py src/moved.py"), glob)
    await editor.prompt("Move it")
    assert model.turns[1].results[0].splitlines()[1:] == ["src/old.py"]
    assert model.turns[3].results[0].splitlines()[1:] == ["src/moved.py"]

    project.path("src/moved.py").unlink()
    project.write("src/.gitignore", "neg\n")
    model.will(glob)
    await editor.prompt("Look again")
    assert model.turns[-1].results[0].splitlines()[1:] == ["src/gen/hidden.py"]
