"""A slice of the simulation. It has a process of its own, because it takes threads and watches away."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

RUNS = 54


def simulate(*flags):
    command = [sys.executable, "-m", "tests.simulation", *flags]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_random_stories_keep_the_promise():
    tally = simulate("--runs", str(RUNS))

    landed, refused = (sum(map(int, re.findall(rf"(\d+) \w+: {end}", tally))) for end in ("done", "refused"))
    assert landed > 4 * refused > 0  # refusing every edit would lose nothing too


@pytest.mark.slow
def test_random_stories_of_two_drafts_keep_the_promise():
    tally = simulate("--drafts", "--first", "1", "--runs", "60")  # three of them run real commands, one on each stage

    assert int(re.search(r"(\d+) apply: a file was written", tally)[1]) > 60  # applying nothing would lose nothing too
