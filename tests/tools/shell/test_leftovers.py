"""What is made for a command lasts as long as any command needs it, and no longer."""

import sys
import tempfile

import pytest

from acp_server.tools.shell.private_folder import PrivateFolder
from acp_server.tools.shell.runner.stand_ins import remove_stand_ins
from acp_server.tools.shell.settings_guard import guarding_settings

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no sandbox")


async def test_the_last_command_to_end_removes_the_stand_in(tmp_path):
    (tmp_path / "a.txt").touch()
    first = guarding_settings([tmp_path])
    made = await first.__aenter__()

    async with guarding_settings([tmp_path]):
        await first.__aexit__(None, None, None)
        remove_stand_ins(made)  # as the runner of a cancelled command does, some time later
        assert (tmp_path / ".gemini/.gitignore").exists()

    assert not (tmp_path / ".gemini").exists()


async def test_the_users_own_folder_is_left_alone(tmp_path):
    (tmp_path / ".gemini").mkdir()
    (tmp_path / ".agents").mkdir()
    async with guarding_settings([tmp_path]) as made:
        assert not made
    assert (tmp_path / ".gemini").exists()


async def test_settings_that_appear_in_an_empty_folder_are_pointed_out(desk):
    await desk.run("mkdir .gemini; echo {} > .gemini/settings.json")
    await desk.run("true")

    assert ["`.gemini` appeared" in notice for notice in desk.user.notices] == [True]


async def test_only_the_folder_of_a_dead_server_is_swept(project, monkeypatch):
    temp = project.scratch / "tmp"
    monkeypatch.setattr(tempfile, "tempdir", str(temp))
    (temp / "acp-of-another-program").mkdir()
    (temp / "acp-abandoned").mkdir()
    (temp / "acp-abandoned/acp-server-session").touch()
    ours, theirs = PrivateFolder(), PrivateFolder()

    ours.remove_abandoned()

    assert set(temp.iterdir()) == {ours.path, theirs.path, temp / "acp-of-another-program"}
    ours.remove()
    theirs.remove()
