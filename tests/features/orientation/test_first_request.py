"""The first request says where we are, once, and git runs nothing of the repository's for it."""

import json
import subprocess

import pytest

from acp_server.features.orientation import survey
from acp_server.features.orientation.plugin import HEADING
from acp_server.workspace.workspace import Workspace


def git(root, *words):
    subprocess.run(["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *words], cwd=root, check=True)


@pytest.fixture
def repository(project):
    for name in ("ledger/a.py", "out/b.txt", "payroll.csv", "board.md", ".env"):
        project.write(name, "x = 1\n")
    project.write(".gitignore", "out/\n")
    project.write(".geminiignore", "payroll.csv\n")
    git(project.root, "init", "-qb", "fix-rounding")
    git(project.root, "add", "ledger")
    git(project.root, "commit", "-qm", "First")
    project.write("ledger/a.py", "x = 2\n")
    return project.root


async def test_it_is_said_once_briefly_and_without_what_is_off_limits(repository, launch, project, model):
    rule = "[[rule]]\ntoolName = 'read_file'\nargsPattern = 'board'\ndecision = 'deny'\npriority = 500\n"
    (project.home / ".gemini/policies").mkdir(parents=True, exist_ok=True)
    (project.home / ".gemini/policies/a.toml").write_text(rule)
    for number in range(300):
        project.write(f"page-{number}.md", "")
    editor = await launch()

    await editor.prompt("One")
    await editor.prompt("Two")

    first, second = model.turns
    notice = first.contents[0]["parts"][-1]["text"]
    assert "Branch: fix-rounding" in notice
    assert "Top level: ledger/, page-0.md" in notice
    assert len(notice) < 1000
    assert [name for name in ("out/", "payroll", "board", ".env") if name in notice] == []
    assert second.contents[0] == first.contents[0]
    assert json.dumps(second.body).count(HEADING) == 1


def test_the_status_is_that_of_the_sessions_folder(repository):
    def listed(root):
        found = survey.changes(Workspace(root, None))
        return [f"{item.state} {item.path.relative_to(root).as_posix()}" for item in found.items]

    assert listed(repository) == [" M ledger/a.py", "?? .geminiignore", "?? .gitignore", "?? board.md"]
    assert listed(repository / "ledger") == [" M a.py"]


@pytest.mark.parametrize("key", ["filter.own.clean", "core.fsmonitor"])
def test_no_program_of_the_repositorys_runs(repository, project, key):
    project.write(".gitattributes", "*.py filter=own\n")
    git(repository, "config", key, "touch ran")

    assert survey.changes(Workspace(repository, None)) is None
    assert survey.branch(Workspace(repository, None)) == "fix-rounding"
    assert not (repository / "ran").exists()
