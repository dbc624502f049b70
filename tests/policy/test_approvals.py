"""A lasting approval covers what its label says: no less, and no more."""

import json

import pytest

from acp_server.config.paths import state_dir
from acp_server.policy.modes import Mode
from acp_server.policy.verdicts import Action
from tests.support.editor import HOLDING
from tests.support.gemini import call, read, say, shell
from tests.support.requirements import requires
from tests.support.rules import USER, decisions, rule, run


def run_in(folder, line):
    return Action("run_shell_command", Mode.DEFAULT, {"command": line}, [folder])


async def approve(policy, action, lasting=0):
    grant = (await policy.judge(action)).grants[lasting]
    grant.give()
    return grant.scope


async def test_an_exact_approval_holds_only_in_its_folder(start, project):
    build, source = (project.write(f"{name}/a", "").parent for name in ("build", "src"))
    assert await approve(start(), run_in(build, "rm -rf *"), lasting=1) == "this exact command in build/"
    calls = [run_in(folder, "rm -rf *") for folder in (build, source, project.root)]
    assert await decisions(start(), *calls) == "allow ask_user ask_user"

    build.rename(project.root / "old")
    build.symlink_to(source)
    assert await decisions(start(), calls[0]) == "ask_user"


async def test_an_exact_approval_that_was_stored_without_a_folder_asks_once_more_if_it_may_destroy(start, project):
    await approve(start(), run("pytest"), lasting=1)
    (file,) = (state_dir() / "approvals").iterdir()
    modes = ["default", "autoEdit", "yolo"]
    stored = [
        {"tool": "run_shell_command", "command": "rm -rf src", "modes": modes},
        {"tool": "run_shell_command", "command": "./check 2>&1", "modes": modes},
        {"tool": "run_shell_command", "commandPrefixes": ["mkdir"], "modes": modes},
        {"tool": "replace", "modes": modes},
    ]
    file.write_text(json.dumps({"project": str(project.root), "approvals": stored}))
    calls = [run("rm -rf src"), run("./check 2>&1"), run("mkdir a"), Action("write_file", Mode.DEFAULT)]
    assert await decisions(start(), *calls) == "ask_user allow allow allow"

    await approve(start(), run("rm -rf src"), lasting=1)

    assert await decisions(start(), *calls) == "allow allow allow allow"
    assert [each.get("folder") for each in json.loads(file.read_text())["approvals"]] == [None, None, None, "."]


@pytest.mark.parametrize(
    ("first", "scope", "covered", "not_covered"),
    [
        (
            "uv run pytest -q | tail -5",
            '"pytest …"',
            ["pytest a", ".venv/bin/pytest -k 'a b'", "uv run --frozen python -m pytest", "python3 -m pytest t/*.py"],
            [
                "npx pytest", "uv run --with other pytest", "../.venv/bin/pytest", "uv run python a.py", "pytest $X",
                "pytest --basetemp=src", "uv run pytest '--junitxml' a", "pytest --cov-report html:src",
                "pytest -qo a=b",
            ],
        ),
        (
            "npx tsc --noEmit",
            '"tsc …"',
            ["tsc -p .", "./node_modules/.bin/tsc", "pnpm exec tsc", "npx -y tsc"],
            ["npx -p other tsc", "npx tsc@1", "npx other", "uvx tsc", "npx tsc --outdir /tmp"],
        ),
        ("git diff -B", '"git diff …"', ["git diff -B b"], ["git diff --output=a.py", "git diff --output a.py"]),
        ("go build", '"go build …"', ["go build -v ./..."], ["go build -o a.go", "go build -toolexec=x"]),
        ("ruff check", '"ruff check …"', ["uvx ruff check --output-format concise"], ["ruff check -o a.py"]),
    ],
)  # fmt: skip
async def test_a_prefix_sees_through_runners_and_covers_no_option_that_writes_elsewhere(
    start, first, scope, covered, not_covered
):
    policy = start()
    assert await approve(policy, run(first)) == scope

    for line in [first, *covered, *not_covered]:
        assert await decisions(policy, run(line)) == ("ask_user" if line in not_covered else "allow"), line


async def test_no_prefix_covers_a_look_at_a_secret_hidden_or_outside_file(start, project):
    for name in (".env", "keys/a", "~/.netrc", "a.txt", "deploy/id_rsa"):
        project.write(name, "x\n")
    project.write(".geminiignore", "keys/\n")
    project.write(USER, rule("allow", commandPrefix=["cat", "grep", "mv", "cp", "awk", "git mv"]))
    policy = start()
    asking = [
        "cat .env", "cat keys/a", "cat /etc/hosts", "grep -r x .", "cat $HOME/.netrc", "cat ~/.net*", "cat --odd .env",
        "awk 1 .env", "mv .env notes.txt", "mv deploy old", "git mv .env b", "cp .env notes.txt",
        "cd deploy; mv id_* b",
    ]  # fmt: skip

    for line in asking:
        assert await decisions(policy, run(line)) == "ask_user", line
    for line in ("cat --odd a.txt", "cp a.txt .env", "mv a.txt deploy", "grep .env a.txt"):
        assert await decisions(policy, run(line)) == "allow", line
    project.write(USER, rule("allow", commandRegex='cat [.]env"'))
    assert await decisions(start(), run("cat .env")) == "allow"


async def test_an_option_that_writes_elsewhere_is_named_and_can_be_approved_exactly(start):
    policy, line = start(), run("pytest --junitxml=report.xml")
    await approve(policy, run("pytest"))

    assert "--junitxml=report.xml" in (await policy.judge(line)).reason
    assert await approve(policy, line) == "this exact command"
    assert await decisions(policy, line) == "allow"


async def test_a_runner_takes_no_approval_past_a_rule(start, project):
    await approve(start(), run("pytest"), lasting=1)
    project.write(USER, rule("deny", commandPrefix="pytest slow") + rule("allow", commandPrefix="mypy"))

    lines = ("uv run pytest fast", "uv run pytest slow", "uv run mypy")
    assert await decisions(start(), *map(run, lines)) == "allow ask_user ask_user"


@pytest.mark.parametrize("empty", ["", [""], ["make", " "]])
async def test_an_empty_prefix_matches_every_command(start, project, empty):
    project.write(USER, rule("allow", 200, commandPrefix="git log") + rule("deny", commandPrefix=empty))
    lines = ("git log", "ls", "touch a", "git log; touch a", "> a")

    assert (
        await decisions(start(), *map(run, lines), Action("replace", Mode.AUTO_EDIT))
        == "allow" + " deny" * 4 + " allow"
    )


async def test_edits_cover_whole_files_and_a_formatters_write_back(launch, project, model):
    requires("bwrap")
    project.write(USER, rule("allow", commandPrefix="sh format.sh"))
    project.write("format.sh", "echo formatted > a.py\n")
    project.write("a.py", "one\n")
    editor = await launch(HOLDING)
    editor.answer = "conversation"
    edit = call("replace", file_path="a.py", old_string="one", new_string="two")
    model.will(
        read("a.py"), edit, call("write_file", file_path="b.py", content="new\n"), shell("sh format.sh"), say("Done.")
    )

    await editor.prompt("Change and format.")

    assert [dialog["options"][1]["name"] for dialog in editor.dialogs] == ["Allow edits in this conversation"]
    assert (editor.text("a.py"), editor.text("b.py")) == ("formatted\n", "new\n")


async def test_nobody_is_asked_to_allow_what_would_then_be_refused(launch, project, model):
    project.write(USER, rule("ask_user", toolName="read_file"))
    project.write(".geminiignore", "a.txt\n")
    project.write("a.txt", "private\n")
    editor = await launch()
    with_a_password = model.url.replace("//", "//ann:hunter2@")
    model.will(read("a.txt"), call("web_fetch", prompt=f"Read {with_a_password}"), say("No."))

    await editor.prompt("Read both.")

    assert not editor.dialogs
    assert all(refusal in model.turns[-1].text for refusal in ("ignored by .geminiignore", "user name or password"))


@pytest.mark.parametrize(
    ("message", "decision"),
    [
        ('Fix `add` (again)\n\nIt said "no". Closes #1.', "allow"),
        ("--output=elsewhere", "ask_user"),
        ("One\nEOF\ntouch made\ncat <<'EOF'\nTwo", "ask_user"),
        ("An early ) ends it in bash 3: `touch made`", "ask_user"),
    ],
)
async def test_a_prefix_covers_a_message_in_a_here_document(start, message, decision):
    policy = start()
    await approve(policy, run("git commit -m One"))

    assert await decisions(policy, run(f"git commit -m \"$(cat <<'EOF'\n{message}\nEOF\n)\" && pwd")) == decision
