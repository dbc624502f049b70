import sys

import pytest

from tests.support.gemini import call, read, replace, say, shell
from tests.support.project import without_access
from tests.support.waiting import until

pytestmark = pytest.mark.editor


async def test_a_turn_reads_unsaved_text_edits_it_and_runs_a_command(project, model, zed):
    file = project.write("notes.txt", "apples\npears\n")
    model.will(read("notes.txt"), replace("notes.txt", "apples", "figs"), shell("tr a-z A-Z <notes.txt"), say("Done."))
    await zed.open("notes.txt")
    await zed.press("ctrl+End")
    await zed.type("plums")
    await zed.new_thread()

    await zed.prompt("Swap the apples for figs.")
    await zed.until_dialog()
    assert "plums" in model.result
    assert file.read_text() == "apples\npears\n"
    await zed.allow()  # the edit: the command only looks

    assert await zed.until_turn_ends() == "end_turn"
    assert file.read_text().split() == ["figs", "pears", "plums"]
    assert "FIGS\nPEARS\nPLUMS" in model.result
    assert [card["status"] for card in zed.cards] == ["completed"] * 3


async def test_typing_while_the_dialog_is_open_is_kept(project, model, zed):
    file = project.write("notes.txt", "apples\npears\nplums\n")
    model.will(read("notes.txt"), replace("notes.txt", "apples", "figs"), say("Done."))
    await zed.open("notes.txt")
    await zed.new_thread()
    await zed.prompt("Swap the apples for figs.")

    await zed.until_dialog()
    await zed.focus_buffer()
    await zed.press("ctrl+End")
    await zed.type("cherries")
    await zed.allow(from_buffer=True)

    assert await zed.until_turn_ends() == "end_turn"
    assert file.read_text().split() == ["figs", "pears", "plums", "cherries"]
    [write] = zed.calls("fs/write_text_file")
    assert "cherries" in write["content"], "Zed merges too, but the server must not rely on that"


async def test_the_agent_edits_tests_and_commits_in_a_repository_that_was_there(project, model, zed):
    project.write("~/.gitconfig", "[user]\nname = Tester\nemail = tester@example.com\n")
    project.write("sums.py", "def add(a, b):\n    return a - b\n")
    project.write("test_sums.py", "from sums import add\n\n\ndef test_add():\n    assert add(1, 2) == 3\n")
    await project.run("sh", "-c", "git init -q && git add -A && git commit -qm Start")
    model.will(
        shell("git status --short && git log --oneline"),
        read("sums.py"),
        replace("sums.py", "a - b", "a + b"),
        shell(f"{sys.executable} -B -m pytest -q -p no:cacheprovider"),
        shell("git commit -am 'Make add add'"),
        say("Fixed, tested and committed."),
    )
    await zed.open("sums.py", "--approval-mode", "sandboxed")
    await zed.new_thread()

    await zed.prompt("Fix add, test it and commit.")

    assert await zed.until_turn_ends() == "end_turn"
    assert not zed.dialogs
    assert [card["status"] for card in zed.cards] == ["completed"] * 5
    assert (await project.run("git", "log", "--format=%s")).stdout == "Make add add\nStart\n"
    assert "a + b" in (await project.run("git", "show", "HEAD:sums.py")).stdout
    assert not (await project.run("git", "status", "--short")).stdout


async def test_a_new_user_signs_in_without_leaving_zed(project, zed):
    without_access(project.env)
    project.write("notes.txt", "apples\n")
    await zed.open("notes.txt")
    await zed.new_thread()
    assert not zed.sessions

    await zed.click(1250, 749)  # "Sign in", which has no key
    for answer in ("1", "a-made-up-key"):
        await zed.until_still("640x800+0+0")
        await zed.type(answer)
        await zed.press("Return")

    await until(lambda: zed.sessions)
    assert "a-made-up-key" in project.path("~/.local/share/acp-server/credentials.json").read_text()


async def test_typing_goes_along_with_a_move_and_comes_back_with_a_deleted_file(project, model, zed):
    project.write("pkg/notes.txt", "apples\n")
    model.will(call("move_file", source="pkg", destination="lib"), read("pkg/notes.txt"), read("lib/notes.txt"))
    model.will(call("delete_file", file_path="lib/notes.txt"), shell("find . -name notes.txt | wc -l"), say("Done."))
    await zed.open("pkg/notes.txt", "--yolo")
    await zed.press("ctrl+End")
    await zed.type("plums")
    await zed.new_thread()

    await zed.prompt("Tidy up.")
    assert await zed.until_turn_ends() == "end_turn"
    assert [card["status"] for card in zed.cards] == ["completed", "failed", "completed", "completed", "completed"]
    assert "plums" in model.turns[3].text
    assert "\n0\n" in model.result

    await zed.prompt("/rewind 1")
    await zed.allow()
    await until(lambda: "These files went back" in str(zed.frames))
    assert "stay as they are" not in str(zed.frames)
    model.will(read("pkg/notes.txt"), say("Seen."))
    await zed.until_still()
    await zed.prompt("Look.")
    await until(lambda: "Seen." in str(zed.frames))
    assert "apples\nplums" in model.result
    assert not project.path("lib").exists()
