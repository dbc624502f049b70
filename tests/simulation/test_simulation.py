"""A slice of the simulation. It has a process of its own, because it takes threads and watches away."""

import re
import subprocess
import sys
from pathlib import Path

RUNS = 54


def test_random_stories_keep_the_promise():
    command = [sys.executable, "-m", "tests.simulation", "--runs", str(RUNS)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stdout + done.stderr
    landed, refused = (sum(map(int, re.findall(rf"(\d+) \w+: {end}", done.stdout))) for end in ("done", "refused"))
    assert landed > 4 * refused > 0  # refusing every edit would lose nothing too
