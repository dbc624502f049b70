"""`setup vscode`, with a script for the editor. `tests/editors/test_vscode_setup.py` has a real one."""

import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from acp_server.cli.vscode_setup import PACKAGE, SOURCE, check_vscode, is_built, usual_places
from tests.support import requires
from tests.support.installing import install_wheel


def provide_editor(project, name, script='cp "$2" ~/installed.vsix'):
    program = project.write(f"~/bin/{name}", f"#!/bin/sh\nPATH={os.defpath}\n{script}\n")
    program.chmod(0o755)
    return program


@pytest.mark.slow
async def test_each_thing_that_is_missing_comes_with_what_to_do(project):
    command = install_wheel(project, built=False)
    project.env["PATH"] = str(project.path("~/bin"))

    refusals = [await project.run(command, "setup", "vscode", "--program", "no-such-editor")]
    provide_editor(project, "code")
    refusals.append(await project.run(command, "setup", "vscode"))
    provide_editor(project, "npm", "echo No route to the registry >&2; exit 1")
    refusals.append(await project.run(command, "setup", "vscode"))

    for refusal, advice in zip(
        refusals, ["--program PATH", "Install Node 20", "No route to the registry"], strict=True
    ):
        assert refusal.returncode
        assert advice in refusal.stderr
        assert "Traceback" not in refusal.stderr
    assert not project.path("~/installed.vsix").exists()


@pytest.mark.install
def test_a_copy_with_no_package_builds_one_from_its_source(project):
    requires("npm")
    command, editor = install_wheel(project, built=False), provide_editor(project, "code", f'cp "$2" {project.home}')

    # With the user's own variables, by which npm finds its registry.
    subprocess.run([command, "setup", "vscode", "--program", editor], check=True, timeout=600)

    with zipfile.ZipFile(project.home / PACKAGE) as package:
        assert package.read("extension/dist/command.txt").decode() == str(command)
        assert "extension/dist/extension.js" in package.namelist()


def test_a_package_built_from_other_sources_is_not_used(tmp_path):
    for name in ("package.json", "package-lock.json"):
        shutil.copy(SOURCE / name, tmp_path)
    with zipfile.ZipFile(tmp_path / PACKAGE, "w") as package:
        package.writestr("extension/dist/sources.txt", "0" * 64)

    assert not is_built(tmp_path)


def test_an_editor_is_looked_for_where_macos_and_windows_install_it(env):
    env["LOCALAPPDATA"] = "/Local"

    assert "/Applications/Cursor.app/Contents/Resources/app/bin/cursor" in usual_places("cursor", "darwin")
    assert usual_places("code", "win32") == [str(Path("/Local/Programs/Microsoft VS Code/bin/code.cmd"))]


def test_doctor_says_which_editors_have_the_extension(project, env):
    env["PATH"] = str(provide_editor(project, "cursor").parent)
    project.write("~/.vscode/extensions/acp-server.acp-server-0.1.0/package.json", "{}")

    has, lacks, *_ = check_vscode()

    assert ".vscode/extensions/acp-server.acp-server-0.1.0" in has.fact
    assert "run `acp-server setup vscode --program" in lacks.fact
