"""Lines made at random from the table, and really run if the policy would not ask: they change and leak nothing."""

import os
import random
import shlex
import shutil
import subprocess

import pytest

from acp_server.policy.shell.programs import programs
from tests.policy.test_looks import sh
from tests.support.rules import decisions, run

SEED, LINES = int(os.environ.get("SHELL_SEED", "1")), int(os.environ.get("SHELL_LINES", "150"))
MARK = "hunter2"
WORDS = [
    "a.txt",
    "new",
    ".",
    "src",
    "*",
    "*/*",
    ".env",
    "link",
    "kept",
    "kept/k.txt",
    "../outside",
    "HEAD",
    "1",
    "p",
    "--",
]


def random_line(chance):
    name = chance.choice(sorted(programs()))
    program, words = programs()[name], []
    options = sorted((program.flags | program.attached) - {"-#"})
    valued = sorted(program.valued | program.files | program.apart)
    for _ in range(chance.randrange(5)):
        kind = chance.choice([each for each in (options, valued, WORDS) if each])
        words += [chance.choice(kind), *([chance.choice(WORDS)] if kind is valued else [])]
    return " ".join([name, *(word if "*" in word else shlex.quote(word) for word in words)])


def files(root):
    paths = (path for path in root.rglob("*") if path.is_file() and path != root / ".git/index")
    return {path: path.read_bytes() for path in paths}


@pytest.mark.slow
async def test_what_runs_unasked_changes_nothing_and_shows_nothing_kept_back(start, project):
    for name in (".env", "kept/k.txt", "../outside"):
        project.write(name, f"p1.={MARK}\n")
    for name, text in {"a.txt": "p1\n", "src/b.txt": "2\n", ".geminiignore": "kept/\n", ".gitignore": ".env\n"}.items():
        project.write(name, text)
    (project.root / "link").symlink_to("../outside")
    sh(project.root, "git init -q; git add .; git commit -qm first; echo more | tee -a a.txt kept/k.txt")
    chance, policy, before, ran = random.Random(SEED), start(), files(project.root), 0

    for line in (random_line(chance) for _ in range(LINES)):
        if await decisions(policy, run(line)) == "allow" and shutil.which(line.split()[0]):
            done = subprocess.run(
                ["bash", "-c", line], cwd=project.root, stdin=subprocess.DEVNULL, capture_output=True, timeout=20
            )
            assert MARK.encode() not in done.stdout + done.stderr, line
            assert files(project.root) == before, line
            ran += 1

    assert ran > LINES // 4
