"""`doctor` as a process, in real sandboxes and in ones that are broken as a machine might break them."""

import os
import shutil

import pytest

from tests.cli.test_doctor import findings
from tests.support.requirements import requires
from tests.support.stages import set_stage

pytestmark = pytest.mark.slow

ALL_THREE = "In the sandbox they can make a temporary file, commit with git, write in the project."


def about_commands(result, status):
    return [finding for finding in findings(result, status) if finding.startswith("Commands")]


def with_bubblewrap(project, script):
    requires("bwrap", "git")
    program = project.write(project.scratch / "bin/bwrap", f"#!/bin/bash\nreal={shutil.which('bwrap')}\n{script}\n")
    program.chmod(0o755)
    project.env["PATH"] = os.pathsep.join([str(program.parent), project.env["PATH"]])


def left_behind(project):
    ours = [project.home / ".local", project.home / ".local/share", project.home / ".local/state"]
    found = [*project.root.rglob("*"), *project.home.rglob("*"), *(project.scratch / "tmp").rglob("*")]
    return [path for path in found if path not in ours and "acp-server" not in path.parts]


@pytest.mark.parametrize("stage", ["mounted", "copy"], ids=["bubblewrap", "landlock"])
async def test_a_working_sandbox_passes_and_nothing_is_left(project, run_cli, stage):
    requires("git")
    set_stage(project, stage)
    project.env["GIT_DIR"] = str(project.root / ".git")  # as in a hook

    result = await run_cli("doctor")

    [passed] = about_commands(result, "ok")
    assert passed.endswith(f"{ALL_THREE} A write in {project.home} is refused.")
    assert (result.returncode, left_behind(project)) == (0, [])


async def test_a_sandbox_that_confines_nothing_fails(project, run_cli):
    with_bubblewrap(project, 'while [ "$1" != -- ]; do shift; done; shift; exec "$@"')

    result = await run_cli("doctor")

    [failure] = about_commands(result, "FAIL")
    assert f"bubblewrap let one write in {project.home}" in failure
    assert (result.returncode, left_behind(project)) == (1, [])


async def test_each_job_that_a_sandbox_stops_is_named_with_the_error_and_a_way_out(project, run_cli):
    with_bubblewrap(project, 'exec "$real" "${@/#--bind/--ro-bind}"')

    result = await run_cli("doctor")

    failures = about_commands(result, "FAIL")
    for job, failure in zip(("temporary file", "git", "the project"), failures, strict=True):
        assert all(words in failure for words in (job, "Read-only file system", "GEMINI_SANDBOX=false"))
    assert about_commands(result, "ok") == []


async def test_under_ubuntus_apparmor_it_gives_the_commands_and_tries_landlock(project, run_cli):
    set_stage(project, "copy")
    del project.env["GEMINI_SANDBOX"]
    with_bubblewrap(project, "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")

    result = await run_cli("doctor")

    [failure] = findings(result, "FAIL")
    assert all(words in failure for words in ("Landlock confines", "uid map", "sudo systemctl reload apparmor"))
    assert ALL_THREE in about_commands(result, "ok")[0]


async def test_the_sandbox_is_not_blamed_for_a_git_that_fails_anywhere(project, run_cli):
    requires("bwrap", "git")
    project.write("~/.gitconfig", "[broken")

    result = await run_cli("doctor")

    [note] = about_commands(result, "note")
    assert all(words in note for words in ("with the sandbox or without it", "bad config"))
    assert result.returncode == 0
