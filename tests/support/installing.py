"""This checkout's wheel, installed with no index: its dependencies are borrowed from the tests' environment."""

import subprocess
import sys
import sysconfig
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from tests.support import requires

ROOT = Path(__file__).parents[2]


def install_wheel(project, *, built):
    """The command of a new install. Unless `built`, it lacks the extension's package, as one from a git URL does."""
    requires("uv")
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(project.scratch / "dist"), versions=["standard"])
    folder = project.scratch / "installed"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    install = ["pip", "install", "--quiet", "--offline", "--no-cache", "--no-config", "--no-deps", "--python", folder]
    subprocess.run(["uv", *install, wheel], check=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    if not built:
        (packages / "ide_companion/vscode/acp-server.vsix").unlink(missing_ok=True)
    return folder / "bin/acp-server"
