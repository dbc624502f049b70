"""From a wheel to a first answer in a real VS Code, with no Node and no clone."""

import shlex

import pytest

from tests.editors.vscode import CODE_SERVER, agent_process
from tests.support.gemini import say
from tests.support.installing import install_wheel

pytestmark = pytest.mark.editor


async def test_setup_vscode_installs_the_extension_from_a_wheel(project, model, vscode):
    command = install_wheel(project, built=True)
    vscode.extensions = project.path("~/.local/share/code-server/extensions")  # where it looks by default
    editor = project.write("~/bin/code-server", f'#!/bin/sh\nexec {shlex.join(map(str, CODE_SERVER))} "$@"\n')
    editor.chmod(0o755)
    path = project.env["PATH"]
    project.env |= {"PATH": str(editor.parent), "EXTENSIONS_GALLERY": "{}"}

    for _ in ("a first time", "and as an upgrade"):
        result = await project.run(command, "setup", "vscode")
        assert f"Installed the extension with {editor}." in result.stdout, result.stderr

    project.env["PATH"] = path
    project.write("notes.txt", "")
    model.will(say("Hello there."))
    await vscode.open("notes.txt")
    await vscode.open_chat()
    await vscode.prompt("Hello?")
    await vscode.until_said("Hello there.")
    assert str(command) in agent_process().cmdline(), "the copy that installed it comes before the one on PATH"
