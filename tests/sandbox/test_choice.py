import os
import shutil
import sys

import pytest

from sandbox import SandboxError, choose
from tests.support.requirements import unavailable

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="chooses among the Linux back ends")


@pytest.fixture
def install(tmp_path):
    """Puts a shell script on an otherwise empty PATH, and returns that environment."""

    def install(name, script):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
        return {"PATH": str(tmp_path)}

    return install


@pytest.mark.parametrize("request_", [False, "false", " FALSE ", "0"])
def test_false_turns_it_off(request_):
    assert choose(request_, os.environ) is None


def test_landlock_takes_over_from_a_bubblewrap_that_cannot_start_unless_that_was_asked_for(install):
    env = install("bwrap", "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1")
    try:
        choose("landlock", env)
    except SandboxError as error:
        unavailable("landlock", str(error))

    assert [choose(request, env).name for request in (None, "", True, "true", "1")] == ["landlock"] * 5
    with pytest.raises(SandboxError, match=r"uid map: Permission denied\. Allow user namespaces"):
        choose("bwrap", env)


def test_a_failure_is_tried_again_and_a_success_is_not(install, tmp_path):
    env = install("docker", "echo 'Is the daemon running?'; exit 1")
    with pytest.raises(SandboxError, match="Is the daemon running"):
        choose("docker", env)

    install("docker", f"echo $1 >>{tmp_path}/calls")

    assert choose("Docker", env) is choose("docker", env)
    assert (tmp_path / "calls").read_text() == "run\n"


def test_an_image_turns_true_into_a_container_and_lxc_into_lxd(install):
    install("lxc", ":")
    env = install("podman", ":") | {"GEMINI_SANDBOX_IMAGE": "tools"}

    assert (choose(True, env).name, choose("lxc", env).name, choose("runsc", env).name) == ("podman", "lxd", "runsc")


def test_a_relative_entry_of_path_is_not_searched(install, tmp_path, monkeypatch):
    install("bwrap", ":")
    monkeypatch.chdir(tmp_path)
    assert shutil.which("bwrap", path=".")

    with pytest.raises(SandboxError, match="bwrap is not on PATH"):
        choose("bwrap", {"PATH": ".:"})


@pytest.mark.parametrize(
    ("request_", "settings", "message"),
    [
        ("dokcer", {}, "no sandbox named 'dokcer'.*docker"),
        ("podman", {}, "podman is not on PATH. Install Podman"),
        ("sandbox-exec", {}, "No back end for 'sandbox-exec' exists on linux"),
        ("docker", {"SANDBOX_FLAGS": "--label 'open"}, "SANDBOX_FLAGS cannot be split"),
        ("docker", {"SANDBOX_MOUNTS": "data:/data"}, "write /from"),
        ("docker", {"SANDBOX_MOUNTS": "/no/such/folder"}, "does not exist"),
        ("docker", {"SANDBOX_ENV": "A=1,oops"}, "Entry 2 of SANDBOX_ENV"),
        ("docker", {"GEMINI_SANDBOX_PROXY_COMMAND": "true"}, "Only sandbox-exec"),
    ],
)
def test_a_refusal_names_the_cause(install, request_, settings, message):
    with pytest.raises(SandboxError, match=message):
        choose(request_, install("docker", ":") | settings)
