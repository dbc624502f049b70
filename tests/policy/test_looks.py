"""Commands that only look run unasked, where the file tools could look too."""

import dataclasses
import os
import subprocess

import pytest

from acp_server.policy.modes import Mode
from acp_server.policy.verdicts import Action
from tests.support.rules import USER, decisions, rule, run


def sh(folder, line):
    identity = {f"GIT_{who}_{what}": "a@example.com" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    subprocess.run(["sh", "-ec", line], cwd=folder, env=os.environ | identity, check=True, capture_output=True)


@pytest.fixture
def repository(project, env):
    del env["GEMINI_CLI_TRUST_WORKSPACE"]
    files = {"a.py": "one = 1\n", "src/b.py": "two = 2\n", ".gitignore": ".env\n", ".env.example": "PASSWORD=\n"}
    for name, text in files.items():
        project.write(name, text)
    sh(project.root, "git init -q; git add .; git commit -qm first; echo 'three = 3' >> a.py")
    project.write(".env", "PASSWORD=hunter2\n")
    return project


async def asked(policy, lines):
    return [line for line in lines if await decisions(policy, run(line)) != "allow"]


async def assert_all_ask(policy, reasons):
    for line, reason in reasons.items():
        verdict = await policy.judge(run(line))
        assert (verdict.decision, reason in verdict.reason) == ("ask_user", True), (line, verdict.reason)


async def test_everyday_looks_run_unasked(start, repository):
    lines = f"""
        ls -la
        cat a.py src/*.py | sort | uniq -c | head -5
        wc -l < a.py
        cat {repository.root}/a.py .env.example missing.txt
        ls -l .env
        cd src && cat ../a.py b.py
        (cd src; ls); ls src
        sed -n '/one/,$p' a.py
        grep -rn 'one' .
        grep -rn --include=*.py PASSWORD
        grep -n /etc/passwd a.py
        find . -name '*.py' -not -path '/tmp/*' 2>/dev/null
        git status --short && git diff && git diff --stat HEAD
        git -C src log --oneline --graph -3 -p -- b.py
        git show
        git show HEAD:a.py
        git diff -U1 HEAD -- '*.py' src/*.py
        git grep -n one
        git grep nowhere -- src
        git blame -L 1,1 a.py
        git branch -a; git remote -v
    """
    assert await asked(start(), [line.strip() for line in lines.strip().splitlines()]) == []


async def test_a_look_outside_the_workspace_asks(start, repository):
    private = repository.write("~/private/notes.txt", "mine\n")
    (repository.root / "link.txt").symlink_to(private)
    (repository.root / "src/out").symlink_to(private.parent)
    lines = [
        "ls ..", "cat ~/private/notes.txt", f"head -1 {private}", "cat link.txt", "cat *.txt", "cat src/*/*",
        "cat src/out/../private/notes.txt", f"wc < {private}", "cd .. && ls", "cd src/out; ls", "echo /etc/*",
        "cd src | cat ../a.py", "cd missing; cat ../a.py", "cd src && ls & cat ../a.py", "grep -R mine src",
        f"grep -f {private} a.py", f"grep --file={private} a.py", f"grep -e mine {private}", "git -C .. status",
        f"git diff a.py {private}", "find / -name a", "diff -r . src", "cat /proc/self/environ",
    ]  # fmt: skip

    await assert_all_ask(start(), dict.fromkeys(lines, "It "))
    assert await asked(start(), ["grep -r mine src"]) == []  # it follows no link
    assert await asked(start("--include-directories", str(private.parent)), ["cat link.txt"]) == []


async def test_what_cannot_be_known_beforehand_asks(start, repository):
    repository.write("-oa.py", "")
    lines = [
        "cat $FILE", 'echo "$TOKEN"', "cat $(echo a.py)", "cat {a,b}.py", "cat [a].py", "ls .*", "cat <<< $TOKEN",
        "cd; ls", "cd -; ls", "ls ~root", "sort *.py", "for i in 1 2; do cd src; cd ..; cd ..; done", "tail -f a.py",
        "ls --frobnicate", "jq -n env", "jq -n '$ENV.TOKEN'", "ls > list",
    ]  # fmt: skip
    assert await asked(start(), lines) == lines


async def test_secrets_ask(start, repository):
    repository.write("certs/public.pem", "-----BEGIN CERTIFICATE-----\n")
    repository.write("certs/server.pem", "-----BEGIN PRIVATE KEY-----\n")
    (repository.root / "settings").symlink_to(".env")
    sh(repository.root, "git remote add origin https://me:token@example.invalid/a; git add -f .env")
    lines = [
        "cat .env", "cat settings", "sort < .env", "cat .e*", "cd src && head ../.env", "cat certs/*", "git remote -v",
        "grep -ri password .", "grep -rv zzz", "git diff --cached", "git show :.env", "git grep PASSWORD",
    ]  # fmt: skip

    await assert_all_ask(start(), dict.fromkeys(lines, "secrets"))
    assert await asked(start(), ["cat certs/public.pem", "git diff", "git diff --cached --stat"]) == []


@pytest.mark.parametrize(
    ("file", "text", "reason"),
    [
        (".geminiignore", "src/\n", ".geminiignore"),
        (USER, rule("deny", toolName="read_file", argsPattern=r'"file_path":"src/'), "a rule"),
    ],
)
async def test_what_the_file_tools_keep_back_asks(start, repository, file, text, reason):
    repository.write(file, text)
    lines = [
        "cat src/b.py",
        "cat */b.py",
        "grep -r two .",
        "rg two",
        "git show",
        "git log -p",
        "git show HEAD:src/b.py",
    ]

    await assert_all_ask(start(), dict.fromkeys([*lines, "git grep two HEAD", "git blame src/b.py"], reason))
    assert await asked(start(), ["cat a.py", "git diff", "git log", "grep -r --exclude-dir=src two ."]) == []


async def test_in_a_subfolder_of_a_repository_git_shows_no_text_from_outside(start, project, env):
    project.write("a.py", "1\n")
    project.write("../beside.py", "1\n")
    sh(project.root, "git init -q ..; git add a.py ../beside.py; git commit -qm first; echo 2 > a.py")
    assert await asked(start(), ["git status", "git log", "git diff", "git show ."]) == []

    project.write("../beside.py", "2\n")
    await assert_all_ask(start(), dict.fromkeys(["git diff", "git show", "git show HEAD:beside.py"], "outside"))


@pytest.mark.parametrize(
    "setup",
    [
        "git config core.fsmonitor 'touch ran'",
        "git config diff.external 'touch ran'",
        "git config diff.x.textconv 'touch ran'",
        "git config filter.x.clean 'touch ran'",
        "git config core.pager 'touch ran'",
        "git config gpg.program 'touch ran'",
        "git config remote.origin.promisor true",
        "git config -f .git/more core.fsmonitor 'touch ran'; git config include.path more",
        "git config extensions.worktreeConfig true; git config --worktree core.fsmonitor 'touch ran'",
        "mkdir h; echo 'touch ran' > h/post-index-change; chmod +x h/*; git config core.hooksPath h",
        "git clone -q . inner; git add inner; git -C inner config core.fsmonitor 'touch ../ran'",
    ],
)
async def test_an_untrusted_repository_gets_nothing_run(start, repository, setup):
    repository.write(".gitattributes", "* diff=x filter=x\n")
    sh(repository.root, setup)
    (repository.root / "ran").unlink(missing_ok=True)

    await assert_all_ask(start(), dict.fromkeys(["git status", "cd src && git diff"], "not trusted"))
    assert await asked(start("--skip-trust"), ["git status", "git diff"]) == []
    assert not (repository.root / "ran").exists()


async def test_ordinary_git_config_needs_no_trust(start, repository):
    sh(repository.root, "git config core.hooksPath .husky/_; git config alias.l '!ls'; git worktree add -q tree")
    sh(repository.root, "git config --global core.pager less")
    assert await asked(start(), ["git status", "git -C tree diff"]) == []


async def test_a_bare_repository_that_came_with_a_trusted_one_asks(start, repository):
    sh(repository.root, "git clone -q --bare . b; git -C b config core.fsmonitor 'touch ran'")
    assert await asked(start("--skip-trust"), ["git -C b log"]) == ["git -C b log"]

    sh(repository.root, "git -C b config core.bare false; git -C b config core.worktree ..")
    assert await asked(start("--skip-trust"), ["cd b && git status"]) == ["cd b && git status"]


async def test_a_program_of_the_workspace_is_no_look(start, project, monkeypatch):
    project.write("bin/ls", "#!/bin/sh\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"bin:{os.environ['PATH']}")
    await assert_all_ask(start(), {"ls": "a file of the workspace"})


async def test_a_users_rule_wins(start, project):
    project.write(USER, rule("ask_user", 0, commandPrefix="ls") + rule("deny", 0, commandPrefix="cat"))
    assert await decisions(start(), run("ls"), run("pwd | cat"), run("pwd")) == "ask_user deny allow"

    project.write(USER, rule("ask_user", 0, toolName="run_shell_command", onlyLooks=True))
    assert await decisions(start(), run("pwd")) == "ask_user"

    project.write(USER, rule("allow", commandPrefix="make") + rule("deny", toolName="read_file"))
    assert await decisions(start(), run("make | tail -3"), run("cat a")) == "allow ask_user"


async def test_looks_run_for_subagents_and_with_nobody_to_ask_and_in_plan_mode_only_by_a_rule(start, project):
    assert await decisions(start(interactive=False), dataclasses.replace(run("ls"), subagent="scout")) == "allow"
    assert start().hides(Action("run_shell_command", Mode.PLAN))

    project.write(USER, rule("allow", toolName="run_shell_command", onlyLooks=True, modes=["plan"]))
    assert await decisions(start(), run("ls", Mode.PLAN), run("ls > a", Mode.PLAN)) == "allow deny"
