"""A dialog says what a command destroys that no checkpoint holds, and says nothing of the rest."""

import shutil
import subprocess

import pytest

from acp_server.features.rewind.losses import warning

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")

SETUP = """
git init -q -b main; git config user.name T; git config user.email t@example.com
mkdir -p src/__pycache__ build 'my app/node_modules' vendor/lib; printf 'build/\\n.env\\n*.db\\n' > .gitignore
touch src/a.py src/__pycache__/a.pyc build/out .env draft 'my app/node_modules/i.js' ../notes; truncate -s 2M dev.db
git add .gitignore src/a.py; git commit -qm one; git branch merged; git commit -qm two --allow-empty
git switch -qc topic; git commit -qm three --allow-empty; git branch twin; git switch -qc lone
git commit -qm four --allow-empty; git switch -q main; echo 1 > src/a.py; git stash -q
git -C vendor/lib init -q; ln -s build link; touch .git/some.lock
git worktree add -q ../second; git -C ../second commit -qm five --allow-empty
"""


@pytest.fixture(scope="module")
def said_of(tmp_path_factory):
    root = tmp_path_factory.mktemp("losses").resolve() / "project"
    root.mkdir()
    subprocess.run(["bash", "-ec", SETUP], cwd=root, check=True)
    return lambda line: warning(line, root, [root], lambda path: path.name)


@pytest.mark.parametrize(
    ("line", "loss"),
    [
        ("rm -rf .git", "`.git` (a repository's history)"),
        ("rm -r vendor", "`.git` (a repository's history)"),
        ("rm -rf *", "`build` (an ignored folder)"),
        ("rm -rf {dist,build}", "`build`"),
        ("rm -rf link/", "`build`"),
        ("rm -rf -- 'my app'", "`node_modules`"),
        ("make && cd build && /bin/rm out", "`out` (an ignored folder)"),
        ("(cd src; make); rm -r build", "`build`"),
        ("sudo sh -c 'rm -r \"$PWD/build\"'", "`build`"),
        ("rm dev.db", "`dev.db` (a large file)"),
        ("rm ../notes", "`notes` (outside the project)"),
        ("mv draft ../notes", "`notes` (outside the project)"),
        ("find . -name node_modules -prune -exec rm -r {} +", "`node_modules`"),
        ("find build -delete", "`build`"),
        ("git clean -fdx", "`build`"),
        ("git clean -fdX", "`dev.db`"),
        ("git -C vendor clean -ffd", "`.git`"),
        ("git branch -D lone", "1 commit that only `lone` holds"),
        ("git branch --delete --force lone topic twin", "2 commits that only `lone` holds"),
        ("git checkout -B lone main", "only `lone`"),
        ("git branch -f lone", "only `lone`"),
        ("git -C ../second reset --hard HEAD~1", "1 commit that only `second` holds"),
        ("git update-ref -d refs/heads/lone", "only `lone`"),
        ("git stash drop", "a stash"),
        ("git stash clear", "every stash"),
        ("git push --force-with-lease", "the remote"),
        ("git push origin :topic", "the remote"),
        ("git reflog expire --expire=now --all", "no branch holds"),
    ],
)
def test_a_loss_is_named(said_of, line, loss):
    assert loss in said_of(line)


@pytest.mark.parametrize(
    "line",
    [
        "rm -rf src .env draft",
        "rm -rf dist ../nothing",
        "rm link .git/some.lock",
        "rm -rf '*'",
        "echo rm -rf build",
        "mv build old; mv draft ..; cp draft build/out",
        "find . -name '*.pyc' -delete",
        "find . -name __pycache__ -exec rm -r {} +",
        "git clean -fd",
        "git clean -ndx",
        "git clean -fdx src",
        "git clean -fdx -e build -e '*.db' -e node_modules",
        "git branch -D merged; git branch -D twin; git branch -d lone; git branch -M main",
        "git reset --hard; git reset --soft HEAD~1; git reset --hard HEAD~1",
        "git stash pop; git push -u origin main; git gc; git commit -m 'rm -rf .git'; git",
    ],
)
def test_what_a_checkpoint_or_git_still_holds_is_no_loss(said_of, line):
    assert said_of(line) == ""
