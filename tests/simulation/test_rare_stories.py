"""Seeds beyond those that CI plays, each of which reaches a rare corner."""

import subprocess
import sys
from pathlib import Path

import pytest

SEEDS = {
    "a rewind after a cancelled delete": 30212,
    "a quote that runs on into a block that was swapped during the last dialog": 30259,
    "a command after a cancelled write": 40319,
    "typing just after a formatter has undone the edit": 40439,
}


@pytest.mark.slow
@pytest.mark.parametrize("story", SEEDS)
def test_a_rare_story_keeps_the_promise(story):
    command = [sys.executable, "-m", "tests.simulation", "--first", str(SEEDS[story]), "--runs", "1"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stdout + done.stderr
