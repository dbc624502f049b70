"""Finding the real tools, past the version managers' shims, which do not work with another home folder."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.requirements import NODE_MODULES


def search_path():
    return os.pathsep.join([*map(str, tool_folders()), os.environ["PATH"]])


@functools.cache
def tool_folders():
    folders = [Path(sys.executable).parent, NODE_MODULES / ".bin"]
    if uv := os.environ.get("UV"):  # set by `uv run`
        folders.append(Path(uv).parent)
    if shutil.which("rustc"):
        sysroot = subprocess.run(["rustc", "--print", "sysroot"], capture_output=True, text=True)
        if sysroot.returncode == 0 and sysroot.stdout.strip() != "/usr":
            folders.append(Path(sysroot.stdout.strip(), "bin"))
    return [folder for folder in folders if folder.is_dir()]
