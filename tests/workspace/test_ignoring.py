import os
import random
import subprocess

from acp_server.workspace.ignoring import IgnoreOptions, Ignores
from tests.support.requirements import requires

FOLDERS = ["", "a/", "a/b/", "a/b/a/", "b/", "b/c d/"]
FILES = [folder + name for folder in FOLDERS for name in ("x.log", "y", ".z", "#n", "!m", "{y,q}")]
GLOBS = [
    *("a", "a/", "/a", "b/", "a/b", "a/*", "a/**", "a/**/", "**/b", "a/**/y", "**/a/y", "*", "**", "*/", "/*", "*/y"),
    *("*.log", "/x.log", "y", "y/", "y  ", "?", "[xy]*", "[!x]*", ".*", r"\#n", "#n", r"\!m", "{y,q}", "c d", "["),
]


def test_random_rules_ignore_what_git_ignores(tmp_path):
    requires("git")
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, env=env, check=True)
    for name in FILES:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    for seed in range(100):
        chance = random.Random(seed)
        rules = {
            name: "".join(chance.choice(["", "", "!"]) + glob + "\n" for glob in chance.sample(GLOBS, count))
            for name, count in {".git/info/exclude": 1, ".gitignore": 4, "a/.gitignore": 2}.items()
        }
        for name, text in rules.items():
            (tmp_path / name).write_text(text)
        listed = subprocess.check_output(["git", "ls-files", "-oz", "--exclude-standard"], cwd=tmp_path, env=env)
        ignores = Ignores(tmp_path, tmp_path, IgnoreOptions())
        kept = {name for name in FILES if not ignores.hides(name)}

        assert kept == set(listed.decode().split("\0")) & set(FILES), rules
