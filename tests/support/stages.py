"""The ways in which a draft's commands can run, and how to have a server choose each."""

import functools
import os
import shlex
import shutil
import subprocess
import sys

from sandbox import SandboxError, choose
from tests.support.requirements import requires, unavailable

#: Layers over the project; a copy that is mounted at its path; a copy at another path.
STAGES = ("layers", "mounted", "copy")

_OLD_BUBBLEWRAP = """#!/bin/sh
case " $* " in *" --overlay-src "*) echo "bwrap: Unknown option --overlay-src" >&2; exit 1;; esac
exec {} "$@"
"""


def set_stage(project, stage):
    """Changes the project's environment, or skips the test."""
    __tracebackhide__ = True
    if stage == "copy":
        backend = "seatbelt" if sys.platform == "darwin" else "landlock"
        try:
            choose(backend, {"PATH": os.environ["PATH"]})
        except SandboxError as error:
            unavailable(backend, str(error))
        project.env["GEMINI_SANDBOX"] = backend
        return
    requires("bwrap")
    if stage == "layers" and not has_layers():
        unavailable("overlay", "bwrap has no --overlay, which came with 0.11")
    if stage == "mounted" and has_layers():
        program = project.write(project.scratch / "old" / "bwrap", _OLD_BUBBLEWRAP.format(_bwrap()))
        program.chmod(0o755)
        project.env["PATH"] = os.pathsep.join([str(program.parent), project.env["PATH"]])


@functools.cache
def has_layers():
    return "--overlay-src" in subprocess.run(["bwrap", "--help"], capture_output=True, text=True).stdout


def _bwrap():
    return shlex.quote(shutil.which("bwrap"))
