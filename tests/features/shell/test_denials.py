"""The model is told of the sandbox when that may be the cause, and not otherwise."""

import pytest

from acp_server.features.shell.command import ShellCommand
from acp_server.features.shell.sandboxing.denials import explain_denials
from sandbox import Confinement
from tests.support.requirements import requires

HIDDEN, WRITING, OFFLINE, PROCESSES = "hides them", "can write only", "network off", "its own processes"


@pytest.mark.parametrize(
    ("line", "output", "told"),
    [
        ("python sign.py", "{home}/.aws/config: Permission denied", [HIDDEN]),
        ("aws s3 ls", "Unable to locate credentials.", [HIDDEN]),
        ("pytest", "FAILED test_login.py::test_credentials", []),
        ("mkdir ~/new", "mkdir: {home}/new: Permission denied", [WRITING]),
        ("make", "connect: Network is unreachable", [OFFLINE]),
        ("cat errors.py missing.py", "'Connection refused', 'Read-only file system'", []),
        ("make; ps aux | grep make", "", [PROCESSES]),
        ("cat pids | xargs -r kill", "", [PROCESSES]),
        ("sh -c '/bin/kill 7'", "", [PROCESSES]),
        ("grep -rn kill . && git commit -m 'Scroll to the top'", "", []),
    ],
)
def test_what_a_failure_is_put_down_to(tmp_path, line, output, told):
    home, root = tmp_path.resolve() / "home", tmp_path.resolve() / "project"
    (home / ".aws").mkdir(parents=True)
    root.mkdir()
    confinement = Confinement(cwd=root, writable=[root], hidden=[home / ".aws"], network=False)

    notes = explain_denials(ShellCommand(line, root, False), confinement, "landlock", output.format(home=home), True)

    assert [words for words in (HIDDEN, WRITING, OFFLINE, PROCESSES) if words in "".join(notes)] == told


async def test_asking_for_what_is_open_anyway_raises_no_question(desk, project):
    project.write("src/a.py", "")
    asked = {"fileSystem": {"read": ["src/a.py"], "write": [".", "src"]}}

    assert "Exit code: 0" in await desk.run("touch src/b.py", additional_permissions=asked)
    assert not desk.user.dialogs


async def test_a_granted_file_in_a_hidden_folder_is_not_called_hidden(desk, project):
    project.write("~/.aws/config", "region\n")
    asked = {"fileSystem": {"read": ["~/.aws/config"]}}

    result = await desk.run("cat ~/.aws/config", additional_permissions=asked)

    assert "region" in result
    assert HIDDEN not in result


async def test_the_grant_that_is_named_for_gits_global_config_works(desk, project):
    requires("git")
    line = "git config --global user.name Tester"

    assert f"with {project.home} in additional_permissions" in await desk.run(line)
    await desk.run(line, additional_permissions={"fileSystem": {"write": [str(project.home)]}})
    assert "Tester" in project.path("~/.gitconfig").read_text()
