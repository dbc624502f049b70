"""Git does all of its work or none, and what would make it run code waits for the user."""

from pathlib import Path

import pytest

from acp_server.features.shell.command import ShellOptions
from acp_server.features.shell.git.lines import read_git_line
from acp_server.policy.modes import Mode
from tests.support.requirements import requires
from tests.support.waiting import until

HOOK = "printf '#!/bin/sh\\n' > {0}/pre-commit && chmod +x {0}/pre-commit"


@pytest.fixture
def by_hand(project):
    requires("git")
    project.write("~/.gitconfig", "[user]\nname = n\nemail = n@example.com\n[init]\ndefaultBranch = main\n")

    async def by_hand(line):
        done = await project.run("sh", "-ec", line)
        assert not done.returncode, done.stderr
        return done.stdout.strip()

    return by_hand


@pytest.fixture
async def checkout(by_hand):
    await by_hand("git init -q; echo 1 > a; git add a; git commit -qm one")


@pytest.fixture
def open_subfolder(project, by_hand, open_desk):
    """The workspace is one folder of a repository, whose branch `topic` differs inside and outside it."""

    async def open_subfolder(top):
        project.root = top / "app"
        (project.root / ".agents").mkdir(parents=True)
        files = "top.txt app/a app/.agents/notes"
        await by_hand(
            f"cd {top}; git init -q; git config status.showUntrackedFiles no; echo 1 | tee {files}; git add {files};"
            f"git commit -qm one; git switch -qc topic; echo 2 | tee {files}; git commit -qam two; git switch -q main"
        )
        return await open_desk()

    return open_subfolder


@pytest.mark.parametrize(
    ("line", "reach", "only_git"),
    [
        ("git status | head", [], True),
        ("git add . && git commit -m \"$(cat <<'E'\nOne\nE\n)\"", ["STORE", "STORE"], True),
        ("git -c a.b=c -C sub switch topic; echo done", ["TREE"], True),
        ("GIT_EDITOR=true git rebase --continue", ["TREE"], True),
        ("GIT_EDITOR=./edit git rebase --continue", ["TREE"], False),
        ("git switch -c new", ["STORE"], True),
        ("git switch -c new main", ["TREE"], True),
        ("git reset --hard && make", ["TREE"], False),
        ("git stash list; git restore --staged a", ["STORE"], True),
        ("git unknown-alias > out", ["TREE"], False),
        ("bash -c 'git stash'", ["TREE"], False),
        ("gh pr checkout 1", ["TREE"], False),
        ("grep git notes.txt", [], True),
    ],
)
def test_what_a_line_does_with_git(line, reach, only_git):
    read = read_git_line(line, Path("/project"))

    assert ([use.effect.name for use in read.writes], read.only_git) == (reach, only_git)


async def test_git_commits_and_tracks_a_local_remote_without_a_question(desk, by_hand, checkout):
    await by_hand("git init -q --bare ~/origin.git; echo 2 > a")

    result = await desk.run(
        "git commit -qam two && git remote add origin ~/origin.git && git push -qu origin main"
        " && git switch -qc topic --track origin/main && git switch -q main && git branch -D topic"
    )

    assert "Exit code: 0" in result
    assert await by_hand("git -C ~/origin.git log --format=%s main") == "two\none"
    assert not desk.user.dialogs


async def test_in_sandboxed_mode_a_push_asks_even_if_the_remote_is_local(desk, by_hand, checkout):
    await by_hand("git init -q --bare ~/origin.git; git remote add origin ~/origin.git")
    desk.chat.agent.controls.mode = Mode.SANDBOXED

    assert "Exit code: 0" in await desk.run("git push -q origin main")
    assert desk.user.dialogs[0][0].title.startswith(f"May write {desk.project.home}/origin.git")


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
@pytest.mark.parametrize(
    ("line", "branch", "dialogs"),
    [("git switch -q topic", "topic", 0), ("git switch -q topic && touch a", "topic", 1), ("sh ~/switch", "main", 0)],
)
async def test_a_switch_from_a_subfolder_is_whole_or_refused(
    project, by_hand, open_subfolder, backend, line, branch, dialogs
):
    desk = await open_subfolder(project.scratch / "monorepo")
    desk.session.options = ShellOptions(sandbox=backend)
    project.write("~/switch", "git switch -q topic")

    result = await desk.run(line)

    assert await by_hand("git status --porcelain --branch") == f"## {branch}"
    assert len(desk.user.dialogs) == dialogs
    assert ("keeps the repository read-only" in result) is (branch == "main")


async def test_a_home_folder_of_dotfiles_is_opened_only_with_a_yes(project, by_hand, open_subfolder):
    desk = await open_subfolder(project.home)
    await by_hand(
        "git switch -q topic; mkdir -p ~/.gemini; echo 2 > ~/.gemini/GEMINI.md; git add ~/.gemini;"
        "git commit -qm three; git switch -q main; mkdir -p ~/.gemini; echo 1 > ~/.gemini/GEMINI.md;"
        "git add ~/.gemini; git commit -qm four"
    )

    await desk.run("git switch -q topic")

    [(card, _)] = desk.user.dialogs
    assert card.title == f"May write {project.home}, write {project.home}/.gemini: git switch -q topic"
    assert await by_hand("git status --porcelain --branch") == "## topic"


async def test_a_worktree_beside_the_project_asks_for_its_folder_and_can_then_commit(desk, by_hand, checkout):
    await by_hand("mkdir ~/trees")

    await desk.run("git worktree add -q -b fix ~/trees/fix")
    await desk.run("cd ~/trees/fix && git rm -q a && git commit -qm two")

    home = desk.project.home
    assert [card.title.partition(":")[0] for card, _ in desk.user.dialogs] == [
        f"May write {home}/trees/fix",
        f"May write {home}/trees/fix",
    ]
    assert await by_hand("git -C ~/trees/fix status --porcelain; git log -1 --format=%s fix") == "two"


async def test_a_pointer_to_somebody_elses_repository_opens_nothing_unasked(desk, by_hand):
    await by_hand("git init -q ~/other; echo \"gitdir: $HOME/other/.git\" > .git; echo 'git config a.b c' > script")
    desk.user.answer = "reject"

    await desk.run("git config a.b c")
    await desk.run("sh script")

    assert "b = c" not in desk.project.path("~/other/.git/config").read_text()


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
@pytest.mark.parametrize("answer", ["accept", "reject"])
async def test_hooks_and_config_that_runs_code_need_a_yes(desk, by_hand, checkout, backend, answer):
    desk.session.options = ShellOptions(sandbox=backend)
    old = desk.project.write(".git/hooks/pre-push", "mine")
    desk.project.write(
        "setup", f"{HOOK.format('.git/hooks')}; echo theirs > {old}; git config core.pager x; git config pull.rebase 1"
    )
    desk.user.answer = answer

    result = await desk.run("sh setup")

    accepted = answer == "accept"
    assert desk.project.path(".git/hooks/pre-commit").exists() is accepted
    assert old.read_text() == ("theirs\n" if accepted else "mine")
    assert await by_hand("git config core.pager || :; git config pull.rebase") == ("x\n1" if accepted else "1")
    assert ("was put back" in result) is not accepted
    assert len(desk.user.dialogs) == 1


@pytest.mark.parametrize(
    ("line", "planted"),
    [
        (f"git init -q new && {HOOK.format('new/.git/hooks')}", "new/.git/hooks/pre-commit"),
        (f"mkdir h && {HOOK.format('h')} && rm -r .git/hooks && ln -s ../h .git/hooks", ".git/hooks/pre-commit"),
        ("cp -r .git other && echo ../other > .git/commondir", ".git/commondir"),
        (HOOK.format("a/b/.git/hooks"), "a/b/.git/hooks/pre-commit"),
    ],
)
async def test_other_ways_to_plant_a_hook_are_put_back(desk, by_hand, line, planted):
    await by_hand("git init -q; git init -q a/b")
    desk.user.answer = "reject"

    assert "was put back" in await desk.run(line)
    assert not desk.project.path(planted).exists()


async def test_tracked_hooks_follow_git_and_nothing_else(desk, by_hand, checkout):
    await by_hand(
        f"mkdir hooks; {HOOK.format('hooks')}; git config core.hooksPath hooks; git add .; git commit -qm two;"
        "git switch -qc topic; echo : >> hooks/pre-commit; git commit -qam three"
    )
    desk.user.answer = "reject"

    await desk.run("git switch -q main && touch a && cp -r . ~/.cache/copy && git clone -q . clone && rm -rf clone")
    assert not desk.user.dialogs
    assert "was put back" in await desk.run("echo false >> hooks/pre-commit")
    assert await by_hand("git status --porcelain") == ""


async def test_a_grant_for_the_config_is_the_yes(desk, by_hand, checkout):
    await desk.run("git config core.hooksPath h", additional_permissions={"fileSystem": {"write": [".git/config"]}})

    assert await by_hand("git config core.hooksPath") == "h"
    assert len(desk.user.dialogs) == 1


@pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
async def test_a_job_cannot_leave_a_hook_either(desk, checkout, backend):
    desk.session.options = ShellOptions(sandbox=backend)
    desk.user.answer = "reject"
    wait = "until [ -e go ]; do sleep 0.01; done"

    await desk.run(f"{wait}; {HOOK.format('.git/hooks')}; touch tried; sleep 60", is_background=True)
    desk.project.write("go", "")
    await until(desk.project.path("tried").exists)
    await desk.run("true")

    assert not desk.project.path(".git/hooks/pre-commit").exists()


@pytest.mark.parametrize(
    "line", [r"printf '[core]\npager = x\n[broken' >> .git/config", "git config core.worktree ~/elsewhere"]
)
async def test_config_that_git_cannot_read_or_that_moves_the_work_tree_is_put_back(desk, project, checkout, line):
    before = project.path(".git/config").read_text()
    desk.user.answer = "reject"

    assert "put back" in await desk.run(line)
    assert project.path(".git/config").read_text() == before


async def test_a_switch_that_is_named_like_a_program_needs_no_yes(desk, by_hand, checkout):
    await desk.run("git config color.pager true && git config pager.branch true")

    assert not desk.user.dialogs
    assert await by_hand("git config pager.branch") == "true"
