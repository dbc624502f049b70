"""A draft as a patch: real git makes the draft's files of it."""

import os
import random
import stat
import subprocess

import pytest

from acp_server import sdk
from acp_server.workspace.draft.patches import git_patch
from acp_server.workspace.draft.rebasing import Drafted
from acp_server.workspace.versions import Saved, Version
from tests.support.gemini import call, replace, say, write
from tests.support.requirements import requires

LINES = [b"a\n", b"b\n", b"\n", b"c\r\n", "é\n".encode(), b"-- x\n", b"\x0c\n"]
ENDS = [b"", b"", b"no end", b"\0binary", b"\xe9"]


def git(folder, *words, patch=None):
    requires("git")
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(["git", *words], cwd=folder, env=env, input=patch, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr


def some_file(chance, lines):
    kept = [line for old in lines for line in chance.choice([[old]] * 8 + [[], [chance.choice(LINES), old]])]
    file = Saved(b"".join(kept) + chance.choice(ENDS), chance.choice([0o644, 0o644, 0o755]))
    return chance.choice([file] * 6 + [None, Saved(b"target", stat.S_IFLNK | 0o777)])


def found_at(path):
    if path.is_symlink():
        return Saved(os.fsencode(path.readlink()), stat.S_IFLNK | 0o777)
    return Saved(path.read_bytes(), 0o755 if path.stat().st_mode & 0o100 else 0o644) if path.exists() else None


def test_git_applies_any_change_exactly(tmp_path):
    chance, wanted, patch = random.Random(1), {}, ""
    for number in range(300):
        lines, name = (
            chance.choices(LINES, k=chance.choice([0, 2, 40])),
            chance.choice(["f", "a b", 'é"']) + str(number),
        )
        old, wanted[name] = some_file(chance, lines), some_file(chance, lines)
        if old and old.kind:
            (tmp_path / name).symlink_to(old.data.decode())
        elif old:
            (tmp_path / name).write_bytes(old.data)
            (tmp_path / name).chmod(old.mode)
        patch += git_patch(name, Drafted(*(side and Version.of(side) for side in (old, wanted[name]))))

    git(tmp_path, "apply", patch=patch.encode())

    assert {name: found_at(tmp_path / name) for name in wanted} == wanted


@pytest.mark.slow
async def test_a_headless_run_writes_its_draft_as_a_patch_and_the_conversation_is_not_lost(project, model, run_cli):
    project.write("a.py", "a = 1\n")
    project.write("old.py", "o\n")
    model.will(replace("a.py", "1", "2"), call("move_file", source="old.py", destination="src/new.py"), say("Done."))

    ran = await run_cli("-p", "Go.", "--session-id", "one", "--patch", str(patch := project.path("~/out.patch")))

    assert (ran.stdout, project.path("a.py").read_text()) == ("Done.\n", "a = 1\n")
    assert "never applied" in (await run_cli("sessions", "delete", "one")).stderr
    git(project.root, "apply", str(patch))
    assert [path.read_text() for path in sorted(project.root.rglob("*.py"))] == ["a = 2\n", "o\n"]
    assert "Deleted" in (await run_cli("sessions", "delete", "--with-draft", "one")).stdout


@pytest.mark.slow
@pytest.mark.usefixtures("env")
async def test_the_sdk_gives_a_patch_that_applies_in_a_subfolder_of_a_repository(project, model):
    git(project.root, "init", "-q")
    folder = project.write("web/keep.txt", "k\n").parent
    model.will(write("b.txt", "b\n"), say("Done."))
    async with sdk.open_conversation(folder, mode="draft") as conversation:
        await conversation.ask("Go.")
        patch = await conversation.patch()

    assert not (folder / "b.txt").exists()
    git(folder, "apply", patch=patch.encode())
    assert (folder / "b.txt").read_text() == "b\n"
