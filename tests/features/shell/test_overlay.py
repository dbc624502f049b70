"""Commands see unsaved text, and nothing is saved unasked."""

import contextlib
import os
import sys
from pathlib import Path

import pytest

from acp_server.features.shell.command import ShellOptions
from acp_server.features.shell.command_tool import command_tool
from acp_server.features.shell.git.lines import read_git_line
from acp_server.features.shell.sandboxing.oversight import Oversight
from acp_server.features.shell.unsaved.overlay import as_buffer, as_saved
from acp_server.policy.modes import Mode
from acp_server.workspace.disk import DiskFile
from acp_server.workspace.encoding import decode, normalise
from acp_server.workspace.view import View
from acp_server.workspace.workspace import Workspace
from tests.support.gemini import say, shell
from tests.support.inprocess import bare_context
from tests.support.requirements import requires
from tests.support.waiting import until

GIT = "git -c user.name=n -c user.email=n@example.com"
FORMAT = 'text=$(sed s/one/ONE/ a.txt); echo "$text" > a.txt'
TYPED = "one\ntwo\nthree\ntyped\n"
AS_SAVED = "without their unsaved changes in the editor: a.txt"


@pytest.fixture
def file(desk):
    path = desk.project.path("a.txt")
    path.write_text("one\ntwo\nthree\n")
    desk.type("a.txt", TYPED)
    return path


async def test_a_fix_in_a_buffer_holds_until_it_is_discarded(desk):
    desk.project.write("answer.py", "N = 1\n")
    os.utime(desk.project.path("answer.py"), (1e9, 1e9))
    check = f"{sys.executable} -Sc 'import answer; print(answer.N)'"
    desk.type("answer.py", "N = 2\n")
    assert "Output:\n2\n" in await desk.run(check, reading=["answer.py"])

    desk.buffers.discard(desk.project.path("answer.py"))

    assert "Output:\n1\n" in await desk.run(check)
    assert desk.project.path("answer.py").stat().st_mtime > 1e9, "make would not build it again"


async def test_a_script_keeps_its_mode_and_line_ends(desk):
    script = desk.project.path("run")
    script.write_bytes(b"# old\r\n")
    script.chmod(0o750)
    desk.type("run", "# newer\n")

    assert "750\n# newer^M\n" in await desk.run("stat -c %a run; cat -v run")


async def test_a_change_of_mode_is_said_to_be_lost(desk, file):
    mode = file.stat().st_mode
    desk.project.write("install", "chmod +x a.txt")

    assert "The new mode of a.txt was not kept" in await desk.run("sh install", reading=["a.txt"])
    assert file.stat().st_mode == mode


async def test_both_names_of_a_file_show_its_unsaved_text(desk, file):
    desk.project.path("link.txt").symlink_to(file)

    assert await desk.run("cat a.txt link.txt") == f"Output:\n{TYPED}{TYPED}Exit code: 0"


async def test_a_formatters_change_is_an_edit_merged_with_typing(desk, file):
    desk.model.will(shell(f"{FORMAT}; touch formatted; until [ -e go ]; do sleep 0.01; done"), say("Done."))
    turn = desk.chat.start_prompt("Format.")
    await until(desk.project.path("formatted").exists)
    desk.type("a.txt", TYPED + "more\n")
    desk.project.write("go", "")
    await turn

    assert desk.text("a.txt") == "ONE\ntwo\nthree\ntyped\nmore\n"
    assert "applied as an edit" in desk.model.result


async def test_a_fault_after_the_command_does_not_drop_its_change(desk, file):
    def refresh():
        raise OSError("The settings cannot be read.")

    shell = desk.session.shell
    shell.oversight = Oversight(shell.sandbox, refresh=refresh)

    result = await desk.run(FORMAT)

    assert desk.text("a.txt") == "ONE\ntwo\nthree\ntyped\n"
    assert "The command ran, but checking what it did failed (OSError)." in result


async def test_a_fault_after_a_job_has_started_still_hands_the_job_on(desk):
    class Journal:
        @contextlib.asynccontextmanager
        async def command(self, line, cwd, may_write):
            yield set()
            raise OSError("The disk is full.")

    workspace = Workspace(desk.project.root, None, journal=Journal)
    run = command_tool(desk.session.shell).invoke({"command": "sleep 60", "is_background": True}, View(workspace))
    await run.prepare(bare_context())

    result = await run.run(bare_context())

    assert result.job is desk.session.shell.jobs[result.job.pid].process
    assert "checking what it did failed" in result.notes


async def test_a_formatters_change_can_be_rejected(desk, file):
    desk.chat.agent.controls.mode = Mode.DEFAULT
    desk.user.answer = lambda card, _: "reject" if card.tool == "write_file" else "allow"

    assert "was not kept. The user rejected" in await desk.run(FORMAT)
    assert desk.text("a.txt") == TYPED


async def test_a_change_is_not_written_to_a_path_that_vanished(desk):
    desk.project.write("old/a.txt", "one\n")
    desk.type("old/a.txt", TYPED)

    desk.project.write("script", f"cd old; {FORMAT}; mv ../old ../new")

    result = await desk.run("sh script", reading=["old/a.txt"])

    assert "moved or deleted while the command ran. The command's change to it was not kept" in result
    assert not desk.project.path("old").exists()


async def test_a_file_that_is_only_a_buffer_gets_no_placeholder(desk):
    desk.type("new/b.txt", "fresh\n")

    result = await desk.run("find . > /dev/stdout; true", reading=["new/b.txt"])

    assert result.startswith("Output:\n.\nExit code: 0")
    assert "have never been saved: new/b.txt" in result


async def test_git_never_records_unsaved_text(desk, file):
    requires("git")
    assert AS_SAVED in await desk.run(f"git init -q && git add a.txt && {GIT} commit -qm one")
    desk.project.write("release", f"{GIT} commit -qam two")

    assert "The repository is read-only" in await desk.run("sh release")
    assert "typed" not in await desk.run("git log -p")


async def test_jobs_and_unconfined_commands_are_said_to_see_the_disk(desk, file):
    result = await desk.run("cat a.txt", is_background=True)
    assert AS_SAVED in result
    assert "typed" not in result

    desk.session.options = ShellOptions(sandbox=False)
    assert AS_SAVED in await desk.run("cat a.txt")


@pytest.mark.parametrize(
    ("stored", "typed", "copy"),
    [
        (b"\xef\xbb\xbfa\r\n", "a\nb\n", b"\xef\xbb\xbfa\r\nb\r\n"),
        ("\ufeffa\n".encode("utf-16-le"), "é\n", "\ufeffé\n".encode("utf-16-le")),
        (b"caf\xe9\n", "café\nb\n", b"caf\xe9\nb\n"),
        (b"caf\xe9\n", "café\nthé\n", None),
    ],
)
def test_a_copy_is_stored_like_its_file(stored, typed, copy):
    raw, codec = decode(stored)

    assert as_saved(typed, DiskFile(normalise(raw), raw, codec, None), typed) == copy
    assert copy is None or as_buffer(copy, typed) == typed


@pytest.mark.parametrize("line", ["git stash", "make && /usr/bin/git add .", "sh -c 'hg ci'", "env A=1 g'it' add"])
def test_version_control_is_recognised(line):
    assert read_git_line(line, Path()).uses


@pytest.mark.parametrize("line", ["grep git a.txt", "cat .gitignore", "pytest tests/test_git.py", "echo repo"])
def test_naming_version_control_is_not_running_it(line):
    assert not read_git_line(line, Path()).uses
