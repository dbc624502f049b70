"""Where no copy can be mounted, unsaved text is saved first: the agent's unasked, and the user's after a yes."""

import json
import os
import subprocess
import sys

import pytest

from acp_server.features.shell.command import ShellOptions
from acp_server.features.shell.unsaved.replacing import replaced_by
from acp_server.policy.modes import Mode
from tests.support.gemini import call, read, replace, say, shell
from tests.support.language_client import bridge_in_process
from tests.support.manners import AVANTE, BARE, HOLDING, JETBRAINS, ZED
from tests.support.requirements import requires
from tests.support.waiting import until

GIT = "git -c user.name=n -c user.email=n@example.com -c protocol.file.allow=always"
SAVED, TYPED = "one\ntwo\nthree\n", "one\ntwo\nthree\ntyped\n"
AS_SAVED = "without their unsaved changes in the editor: a.txt"
COPY = "cp a.txt out && cat out"


def sh(project, line):
    requires("git")
    done = subprocess.run(["sh", "-ec", line], cwd=project.root, env=project.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def labels(desk):
    return [[option.label for option in options] for _, options in desk.user.dialogs]


def save_if_offered(card, options):
    return options[0].id


@pytest.fixture
def file(desk):
    desk.project.write("a.txt", SAVED)
    desk.type("a.txt", TYPED)
    desk.chat.agent.controls.mode = Mode.DEFAULT
    desk.user.answer = save_if_offered
    return desk.project.path("a.txt")


@pytest.mark.parametrize(
    ("manner", "sandbox"),
    [(ZED, "false"), (HOLDING, "landlock"), (JETBRAINS, "false"), (AVANTE, "false")],
    ids=lambda value: getattr(value, "name", value),
)
@pytest.mark.slow
async def test_without_mounts_typing_is_saved_after_one_dialog(launch, project, model, manner, sandbox):
    if sandbox == "landlock" and sys.platform != "linux":
        pytest.skip("Landlock is Linux's")
    project.env["GEMINI_SANDBOX"] = sandbox
    editor = await launch(manner)
    editor.open("a.txt", SAVED)
    editor.type("a.txt", TYPED)
    model.will(shell(COPY), say("Done."))

    await editor.prompt("Run it.")

    assert [dialog["options"][0]["name"] for dialog in editor.dialogs] == ["Save 1 file and run"]
    assert TYPED in model.result
    assert editor.text("a.txt") == project.path("a.txt").read_text() == TYPED


async def test_an_editor_without_files_gets_the_plain_dialog(launch, project, model):
    project.env["GEMINI_SANDBOX"] = "false"
    editor = await launch(BARE)
    editor.open("a.txt", SAVED)
    model.will(shell(COPY), say("Done."))

    await editor.prompt("Run it.")

    assert editor.dialogs[0]["options"][0]["name"] == "Allow once"


@pytest.mark.slow
async def test_a_companions_buffer_is_saved_though_nobody_named_it(launch, project, model):
    project.env["GEMINI_SANDBOX"] = "false"
    project.write("a.txt", SAVED)
    project.write("script", COPY)
    async with bridge_in_process(project) as bridge:
        await bridge.open("a.txt")
        await bridge.type("a.txt", 3, "typed\n")
        editor = await launch(BARE)
        model.will(shell("sh script"), say("Done."))

        await editor.prompt("Run it.")

    assert editor.dialogs[0]["options"][0]["name"] == "Save 1 file and run"
    assert TYPED in model.result


async def test_the_agents_own_edit_is_saved_unasked_and_committed(desk):
    desk.project.write("a.txt", SAVED)
    sh(desk.project, f"git init -q; git add .; {GIT} commit -qm one")
    desk.model.will(read("a.txt"), replace("a.txt", "one", "1"), shell(f"{GIT} commit -qam two"), say("Done."))

    await desk.chat.prompt("Edit and commit.")

    assert sh(desk.project, "git show HEAD:a.txt") == "1\ntwo\nthree\n"
    assert not desk.user.dialogs


@pytest.mark.parametrize("answer", ["allow", "reject", "yolo", "nobody"])
async def test_typing_is_not_saved_without_a_yes(desk, file, answer):
    desk.session.options = ShellOptions(sandbox=False)
    desk.user.answer = answer
    if answer in ("yolo", "nobody"):
        desk.chat.agent.controls.mode = Mode.YOLO
        desk.user.present = answer == "yolo"

    result = await desk.run(COPY)

    assert ("rejected" if answer == "reject" else AS_SAVED) in result
    assert (file.read_text(), desk.text("a.txt")) == (SAVED, TYPED)


@pytest.mark.parametrize(("line", "sandbox"), [("cat a.txt", False), ("git diff a.txt", "bubblewrap")])
async def test_nothing_is_saved_for_a_line_that_only_looks(desk, file, line, sandbox):
    desk.session.options = ShellOptions(sandbox=sandbox)

    assert AS_SAVED in await desk.run(line)
    assert labels(desk) == [["Allow once", "Reject"]]


async def test_git_that_only_reads_does_not_keep_unsaved_text_from_the_rest_of_a_line(desk, file):
    assert TYPED in await desk.run(f"git --version && {COPY}")
    assert file.read_text() == SAVED


async def test_one_dialog_asks_for_the_command_its_grant_and_the_saves(desk, file):
    desk.session.options = ShellOptions(sandbox="bubblewrap", network=False)
    desk.project.write("b.txt", SAVED)
    desk.type("b.txt", TYPED)

    await desk.run("rm a.txt b.txt", additional_permissions={"network": True})

    assert labels(desk) == [["Save 2 files and run", "Run on the saved text", "Reject"]]
    reason = desk.user.dialogs[0][0].blocks[0].text
    assert "`a.txt`, `b.txt`" in reason
    assert "more than the sandbox allows" in reason


async def test_a_yes_covers_only_the_files_that_were_named(desk, file):
    def type_elsewhere(card, options):
        desk.type("b.txt", TYPED)
        return "save"

    desk.project.write("b.txt", SAVED)
    desk.user.answer = type_elsewhere

    result = await desk.run("cat a.txt b.txt > out", is_background=True)

    assert (file.read_text(), desk.project.path("b.txt").read_text()) == (TYPED, SAVED)
    assert "without their unsaved changes in the editor: b.txt" in result


async def test_only_the_file_that_a_line_replaces_is_saved(desk, file):
    desk.project.write("b.txt", SAVED)
    desk.type("b.txt", "other\n")

    result = await desk.run("sed -i s/one/1/ a.txt && cat a.txt b.txt")

    assert "1\ntwo\nthree\ntyped\nother\n" in result
    assert labels(desk) == [["Save 1 file and run", "Run on the saved text", "Reject"]]
    assert desk.project.path("b.txt").read_text() == SAVED


async def test_a_moved_file_takes_its_typing_along_and_does_not_come_back(desk, file):
    await desk.run("mv a.txt b.txt")
    desk.type("a.txt", TYPED + "more\n")

    assert "a.txt" not in await desk.run("touch c.txt; ls", is_background=True)
    assert (file.exists(), desk.project.path("b.txt").read_text()) == (False, TYPED)


async def test_a_file_that_only_the_editor_holds_is_saved_for_a_command(desk, file):
    desk.type("new/b.txt", "fresh\n")

    assert "fresh" in await desk.run("cp new/b.txt out; cat out", reading=["new/b.txt"])
    assert labels(desk)[-1][0] == "Save 1 file and run"


async def test_a_script_that_met_an_overlay_works_the_second_time(desk, file):
    desk.project.write("script", "sed -i s/one/1/ a.txt")

    assert "run the very same line again" in await desk.run("sh script", reading=["a.txt"])
    assert file.read_text() == SAVED
    assert "Exit code: 0" in await desk.run("sh script")
    assert file.read_text() == "1\ntwo\nthree\ntyped\n"


@pytest.mark.parametrize(
    "making",
    [
        "git init -q; git init -q in",
        f"git init -q; git init -q lib; {GIT} -C lib commit -qm x --allow-empty; {GIT} submodule -q add ./lib in",
        f"git init -q repo; {GIT} -C repo commit -qm x --allow-empty; git -C repo worktree add -q ../in",
        "mkdir in",
    ],
    ids=["nested", "submodule", "worktree", "made by the script"],
)
async def test_a_script_commits_no_unsaved_text(desk, making):
    sh(desk.project, making)
    desk.project.write("in/a.txt", SAVED)
    desk.type("in/a.txt", TYPED)
    desk.project.write("release", f"cd in; [ -e .git ] || git init -q; git add a.txt; {GIT} commit -qm one")

    assert "The repository is read-only" in await desk.run("sh release", reading=["in/a.txt"])
    assert "in the editor: in/a.txt" in await desk.run("sh release")
    objects = sh(desk.project, "git -C in cat-file --batch-all-objects --batch | tr -cd 'a-z\\n'")
    assert SAVED in objects
    assert "typed" not in objects


@pytest.mark.parametrize("manner", [ZED, HOLDING], ids=lambda manner: manner.name)
@pytest.mark.slow
async def test_a_rewind_keeps_the_typing_that_was_saved_for_a_command(launch, model, manner):
    editor = await launch(manner)
    editor.open("a.txt", SAVED)
    editor.type("a.txt", TYPED)
    model.will(shell("sed -i.bak s/one/1/ a.txt"), say("Done."))
    await editor.prompt("Change it.")
    assert editor.project.path("a.txt").read_text() == "1\ntwo\nthree\ntyped\n"

    await editor.prompt("/rewind 1")

    assert editor.text("a.txt") == editor.project.path("a.txt").read_text() == TYPED


async def test_a_failed_save_stops_the_command(launch, model):
    editor = await launch(ZED)
    editor.open("a.txt", SAVED)
    editor.type("a.txt", TYPED)
    editor.fail("fs/write_text_file")
    model.will(shell("rm a.txt"), say("Done."))

    await editor.prompt("Remove it.")

    assert "The command was not run. The editor could not save a.txt" in model.result
    assert editor.project.path("a.txt").read_text() == SAVED


async def test_a_version_on_disk_that_a_save_replaces_is_kept(launch, project, model):
    editor = await launch(HOLDING)
    editor.open("a.txt", SAVED)
    editor.type("a.txt", TYPED)
    model.will(read("a.txt"), say("Read."), shell("mv a.txt b.txt"), say("Done."))
    await editor.prompt("Read it.")
    project.write("a.txt", "from another program\n")

    await editor.prompt("Move it.")

    copy = model.result.partition("which is kept in ")[2].splitlines()[0]
    assert project.path(copy).read_text() == "from another program\n"
    assert "has not loaded: `a.txt`" in json.dumps(editor.dialogs)
    assert copy in json.dumps(editor.updates("agent_message_chunk"))


@pytest.mark.slow
async def test_a_build_does_not_outlive_its_discard_after_a_kill(launch, project, model):
    requires("bwrap")
    build = "[ out -nt a.txt ] || cp a.txt out"
    first = await launch(HOLDING, mode="yolo")
    first.open("a.txt", SAVED)
    first.type("a.txt", TYPED)
    model.will(shell(f"{build}; touch built; sleep 60"))
    turn = first.start_prompt("Build.")
    await until(project.path("built").exists)
    assert project.path("out").read_text() == TYPED
    turn.cancel()
    first.process.kill()

    model.will(shell(build), say("Done."))
    await (await launch(HOLDING, mode="yolo")).prompt("Build.")

    assert project.path("out").read_text() == SAVED


async def test_a_command_that_runs_on_the_saved_text_gets_no_build_of_the_unsaved(desk, file):
    desk.user.answer = "allow"
    desk.project.write("build", "[ out -nt a.txt ] || cp a.txt out; cat out")
    os.utime(file, (1e9, 1e9))
    assert TYPED in await desk.run("sh build", reading=["a.txt"])

    await desk.run("git add a.txt")
    assert file.stat().st_mtime == 1e9
    assert f"{SAVED}Exit code: 0" in await desk.run("sh build; chmod +r a.txt")


@pytest.mark.slow
async def test_commands_and_searches_name_a_file_that_the_editor_failed_to_read(launch, model):
    editor = await launch(ZED, mode="yolo")
    editor.open("a.txt", SAVED)
    editor.type("a.txt", TYPED)
    model.will(read("a.txt"), say("Read."))
    await editor.prompt("Read it.")
    editor.fail("fs/read_text_file")

    for step in (shell("cat *.txt"), call("grep_search", pattern="typed")):
        model.will(step, say("Done."))
        await editor.prompt("Look.")
        assert any("The editor failed to read" in row and "a.txt" in row for row in model.result.splitlines())


@pytest.mark.parametrize(
    ("line", "replaces"),
    [
        ("sed -i s/a/b/ src/a.py", True),
        ("sed -Ei.bak -e s/a/b/ src/*.py", True),
        ("sed --in-place 's/$/;/' link", True),
        ("cd src && perl -0pi -e 's/a/$b/' a.py", True),
        ("mv src lib", True),
        ("mv b.py src/a.py", True),
        ("rm -rf src/", True),
        ("sh -c 'chmod +x src/a.py'", True),
        ("grep -rl a . | xargs sed -i s/a/b/", True),
        ("find . -name '*.py' -exec sed -i s/a/b/ {} +", True),
        ("find . -name src | xargs rm -r", True),
        ('for f in src/*; do mv "$f" "$f.old"; done', True),
        ("patch -p1 < change.diff", True),
        ("sed -n /i/p src/a.py > out", False),
        ("sed -i 's/$/;/' b.py", False),
        ("perl -Mstrict src/a.py", False),
        ("mv b.py src", False),
        ("rm link b.py; python src/a.py", False),
        ("find . -name '*.pyc' -delete", False),
        ("find . -name __pycache__ -exec rm -r {} +", False),
    ],
)
def test_which_lines_replace_a_file(tmp_path, line, replaces):
    file = tmp_path.resolve() / "src/a.py"
    file.parent.mkdir()
    file.touch()
    (tmp_path / "b.py").touch()
    (tmp_path / "link").symlink_to(file)

    assert any(target.covers(file) for target in replaced_by(line, tmp_path)) == replaces
