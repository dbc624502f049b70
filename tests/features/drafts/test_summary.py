"""The summary never says that a check passed unless its own exit code said so."""

import pytest

from acp_server.features.drafts.checks import checked
from tests.support.gemini import shell, write


@pytest.mark.parametrize(
    ("line", "passed"),
    [
        ("pytest -q", True),
        ("cd web && npm test -- -t 'a|b;' 2>&1 && echo ok;", True),
        ("python gen.py; python -m pytest &> log", True),
        ("set -o pipefail; pytest | tail", True),
        ("pytest 2>&1 | tail -5", None),
        ("npx tsc || true", None),
        ("cargo test; echo $?", None),
        ("make\nls", None),
    ],
)
def test_an_exit_code_counts_only_if_it_is_the_checks(line, passed):
    entry = checked(line, failed=False)
    assert (entry.is_check, entry.passed) == (True, passed)


@pytest.mark.parametrize(
    "line", ["rm test_a.py", "mkdir tests && sed -i s/a/b/ tests/a", "cat > test_a.py <<E\npytest\nE", "npm i -D jest"]
)
def test_to_name_a_test_is_not_to_run_it(line):
    assert not checked(line, failed=False).is_check


@pytest.mark.slow
async def test_a_failed_check_is_not_hidden_by_a_later_command(drafting, turn):
    editor = await drafting()
    await turn(editor, write("test.sh", "exit 1\n"), shell("sh test.sh"), shell("cp test.sh test2.sh"))
    assert "The last check, `sh test.sh`, failed, but the draft has changed since." in editor.said

    await turn(editor, shell("sh test.sh | tail"), shell("git commit -m x"))
    assert "`sh test.sh | tail`, ran with its exit code hidden, and the draft" in editor.said

    await editor.prompt("/diff")
    assert "What commands changed stays" not in editor.said
