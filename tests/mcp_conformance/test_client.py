"""MCP's own conformance suite, in client mode, against the real server. It needs Node 22."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.requirements import NODE_MODULES, requires, unavailable

pytestmark = pytest.mark.conformance

HERE = Path(__file__).parent
NODE = os.environ.get("ACP_TESTS_NODE_22", "node")
SUITE = NODE_MODULES / "@modelcontextprotocol/conformance/dist/index.js"
SCENARIOS = (HERE / "scenarios.txt").read_text().split()
#: By scenario, why it fails. One that then passes fails the test.
EXPECTED_FAILURES = {}


@pytest.fixture
def suite(tmp_path):
    requires("node")
    version = subprocess.run([NODE, "-p", "parseInt(process.versions.node)"], capture_output=True, check=True).stdout
    if int(version) < 22 or not SUITE.exists():
        unavailable("conformance", "the suite needs `npm ci` in tests/, and Node 22 on PATH or in ACP_TESTS_NODE_22")

    def run(*args):
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PYTHONPATH": str(HERE.parent.parent)}
        command = [NODE, "--require", HERE / "loopback.cjs", SUITE, *args]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=150)

    return run


def test_every_scenario_is_listed(suite):
    assert re.findall(r"- (\S+)", suite("list", "--client").stdout) == SCENARIOS


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(suite, scenario, request):
    if reason := EXPECTED_FAILURES.get(scenario):
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    driver = shlex.join([sys.executable, "-m", "tests.mcp_conformance.driver"])

    done = suite("client", "--command", driver, "--scenario", scenario, "--timeout", "120000")

    # A warning fails it too, but for the one that a busy machine causes.
    was_only_slow = "0 failed, 1 warnings" in done.stderr and "reconnected slightly late" in done.stderr
    assert "OVERALL: PASSED" in done.stderr or was_only_slow, done.stderr
