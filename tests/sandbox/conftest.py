import os
import re
import shutil
import subprocess
import tarfile
import uuid
from pathlib import Path

import pytest

from sandbox import SandboxError, choose
from tests.support.requirements import requires, unavailable

IMAGE_PROGRAMS = ["sh", "bash", "cat", "ls", "mv", "rm", "mkdir", "ln", "sleep", "env", "perl", "mount", "umount"]
# Settings that work without systemd, and inside another container or a small virtual machine.
PODMAN_SETTINGS = """
[containers]
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
"""


def base_env():
    return {name: os.environ[name] for name in ("PATH", "HOME", "XDG_RUNTIME_DIR") if name in os.environ}


@pytest.fixture(scope="session")
def podman_env(tmp_path_factory):
    """An image made of this machine's own programs, so that no registry is needed."""
    requires("podman", "runc")
    folder = tmp_path_factory.mktemp("image")
    (folder / "containers.conf").write_text(PODMAN_SETTINGS)
    image = f"localhost/acp-server-test-{uuid.uuid4().hex}"
    env = base_env() | {"CONTAINERS_CONF": str(folder / "containers.conf"), "GEMINI_SANDBOX_IMAGE": image}
    programs = [shutil.which(name) for name in IMAGE_PROGRAMS]
    libraries = set(re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", *programs], text=True)))
    with tarfile.open(folder / "root.tar", "w", dereference=True) as archive:
        for path in programs:
            archive.add(path, f"bin/{Path(path).name}")
        for path in libraries:
            archive.add(path)
    subprocess.run(["podman", "import", "--change", "ENV PATH=/bin", folder / "root.tar", image], env=env, check=True)
    yield env
    subprocess.run(["podman", "rmi", "--force", image], env=env, check=True)


@pytest.fixture(
    params=[
        "bwrap",
        "landlock",
        *(pytest.param(name, marks=pytest.mark.container) for name in ("podman", "runsc", "lxc-execute")),
    ]
)
def chosen(request):
    """A back end, and the environment to run it in."""
    name = request.param
    if name == "landlock":
        try:
            return choose(name, base_env()), base_env()
        except SandboxError as error:
            unavailable(name, str(error))
    requires(name)
    env = request.getfixturevalue("podman_env") if name in ("podman", "runsc") else base_env()
    return choose(name, env), env
