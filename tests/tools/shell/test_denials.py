"""The model is told of the sandbox when that may be the cause, and not otherwise."""

import pytest

from acp_server.tools.shell.command import Command
from acp_server.tools.shell.denials import explain_denials
from sandbox import Confinement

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

    notes = explain_denials(Command(line, root, False), confinement, "landlock", output.format(home=home), True)

    assert [words for words in (HIDDEN, WRITING, OFFLINE, PROCESSES) if words in "".join(notes)] == told
