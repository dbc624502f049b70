"""Skipping a test whose tool is missing, except where `ACP_TESTS_REQUIRE` (a comma list) promises that tool."""

import functools
import os
import shutil
import subprocess
from pathlib import Path

import pytest

NODE_MODULES = Path(__file__).parent.parent / "node_modules"


def requires(*names):
    """Call from a test or fixture, with `node`, `bwrap` or the name of any other program."""
    __tracebackhide__ = True
    for name in names:
        if reason := _why_unusable(name):
            unavailable(name, reason)


def unavailable(name, reason):
    __tracebackhide__ = True
    if name in os.environ.get("ACP_TESTS_REQUIRE", "").replace(",", " ").split():
        pytest.fail(f"ACP_TESTS_REQUIRE names {name}, but {reason}", pytrace=False)
    pytest.skip(reason)


@functools.cache
def _why_unusable(name):
    if not shutil.which(name):
        return f"{name} is not installed"
    if name == "node" and not NODE_MODULES.is_dir():
        return "the Node modules are missing; run `npm ci` in tests/"
    if name == "bwrap":
        trial = subprocess.run(["bwrap", "--unshare-all", "--ro-bind", "/", "/", "true"], capture_output=True)
        if trial.returncode:
            return f"bwrap cannot start here: {trial.stderr.decode().strip()}"
    return None
