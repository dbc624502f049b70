"""The sandbox leaves nothing of its own behind."""

import sys

import pytest

from acp_server.features.shell.private_folder import PrivateFolder, runtime_dir

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no sandbox")


async def test_a_command_finds_only_the_users_files_in_the_project(desk):
    desk.project.write("a.txt", "")

    assert "Output:\n[a.txt]\n" in await desk.run('touch a.txt; echo "[$(ls -A)]"')


async def test_only_the_folder_of_a_dead_server_is_swept(project, monkeypatch):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(project.scratch))
    (runtime_dir() / "of-a-terminal").mkdir()
    (runtime_dir() / "session-abandoned/in-use").mkdir(parents=True)
    ours, theirs = PrivateFolder(), PrivateFolder()

    ours.remove_abandoned()

    assert set(runtime_dir().iterdir()) == {ours.path, theirs.path, runtime_dir() / "of-a-terminal"}
    ours.remove()
    theirs.remove()
