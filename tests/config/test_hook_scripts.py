import pytest

from acp_server.config.hook_scripts import hook_scripts
from tests.support.hooks import group


@pytest.mark.parametrize(
    ("line", "scripts"),
    [
        ('"${GEMINI_PROJECT_DIR}/a.py" b.py', ["a.py"]),
        ("A=1 python3 -u a.py b.py 2>&1 | tee log", ["a.py"]),
        ("ruff check a.py; /usr/bin/true > ./log", []),
        ("uv run a.py &&\nnpx tsx b.py", ["a.py", "b.py"]),
        ("bash -c 'cd sub && ./c.sh'", ["sub/c.sh"]),
        ("./a.py 'open", ["a.py"]),
        ("node dist/not-built-yet.js a.py || true", ["dist/not-built-yet.js"]),
        ("node -r dotenv/config.js a.py b.py", ["a.py", "dotenv/config.js"]),
        ("python -m linter --strict", []),
    ],
)
def test_a_hooks_scripts_are_the_files_that_it_runs(tmp_path, line, scripts):
    root = tmp_path / "my project"
    root.mkdir()
    for name in ("a.py", "b.py", "log"):
        (root / name).touch()
    assert hook_scripts(root, {"hooks.AfterTool": (group(line), 7)}) == [root / name for name in scripts]
