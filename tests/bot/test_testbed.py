"""The Brain's shell, through the real process and real bubblewrap."""

import os
import socket
import subprocess
import sys

import psutil
import pytest

from tests.bot.forge import Forge, git
from tests.bot.github_stand_in import TOKEN, GitHubStandIn
from tests.support.gemini import call, read, replace, say
from tests.support.project import API_KEY
from tests.support.requirements import requires
from tests.support.waiting import until

pytestmark = pytest.mark.slow


def run(line):
    return call("run_command", command=line)


@pytest.fixture
def brain(project, run_cli):
    async def brain():
        result = await run_cli("bot", "brain", "--enable-prs", "--out", project.scratch / "result")
        assert result.returncode == 0, result.stderr
        return result.stdout

    with GitHubStandIn() as github:
        Forge(project, github)
        project.env |= github.environment
        yield brain


def results(model):
    return [turn.results[0] for turn in model.turns[1:]]


@pytest.mark.parametrize("home_holds_the_checkout", [False, True])
async def test_it_sees_the_tests_fail_mends_the_code_and_sees_them_pass(brain, project, model, home_holds_the_checkout):
    requires("bwrap")
    if home_holds_the_checkout:  # as on GitHub's runners
        project.env["HOME"] = str(project.scratch)
    project.write("src/prices.py", "TOTAL = 41\n")
    project.write("test_prices.py", "import prices, installed\nassert prices.TOTAL == installed.ANSWER\n")
    git(project.root, "add", ".")
    git(project.root, "commit", "-qm", "Add prices")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.path(".venv")], check=True)
    [packages] = project.root.glob(".venv/lib/*/site-packages")
    project.write(packages / "installed.py", "ANSWER = 42\n")
    project.write(packages / "editable.pth", f"{project.path('src')}\n")
    test = run(".venv/bin/python test_prices.py && git status --short && pytest --version")
    model.will(test, read("src/prices.py"), replace("src/prices.py", "41", "42"), test, say("Done."))

    await brain()

    failed, _, _, passed = results(model)
    assert failed.startswith("Exit code: 1.")
    assert "AssertionError" in failed
    assert passed.startswith("Exit code: 0.")
    assert " M src/prices.py" in passed
    assert project.path("src/prices.py").read_text() == "TOTAL = 41\n"


async def test_tokens_credentials_and_the_network_are_out_of_reach(brain, project, model):
    requires("bwrap")
    names = ("~/.netrc", "~/.npmrc", "~/.ssh/id_rsa", "~/.cargo/credentials.toml", "~/notes", ".env", "../tmp/job")
    files = " ".join(str(project.write(name, "marker-of-a-file\n")) for name in names)
    git(project.root, "config", "http.extraHeader", "marker-of-a-header")
    project.env |= {"DEPLOY_WORD": "marker-of-a-variable", "GEMINI_SANDBOX": "false"}
    project.env["PATH"] += os.pathsep + str(project.write("~/.cargo/bin/tool", "a program").parent)
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket(socket.AF_UNIX) as local:
        local.bind(address := str(project.path("~/service.sock")))
        local.listen()
        model.will(
            run(f"cat ~/.cargo/bin/tool {files} .git/config"),
            run("env; cat /proc/[0-9]*/environ | tr '\\0' '\\n'"),
            run(f": > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"),
            run(f"""python -c 'import socket; socket.socket(socket.AF_UNIX).connect("{address}")'"""),
            say("Done."),
        )

        await brain()

    shown, variables, over_tcp, over_a_socket = results(model)
    assert "a program" in shown
    assert "PATH=" in variables
    # A token would be masked on its way to the model, so its variable's name is looked for too.
    for secret in ("marker-of", TOKEN, API_KEY, "_TOKEN", "_API_KEY"):
        assert secret not in shown + variables
    assert "Connection refused" in over_tcp
    assert "FileNotFoundError" in over_a_socket


async def test_nothing_that_a_command_does_outlasts_it(brain, project, model):
    requires("bwrap")
    nap = f"600.{os.getpid()}"
    model.will(
        run(f"rm README.md && git config core.fsmonitor x && touch ~/made /tmp/made-{nap} && (setsid sleep {nap} &)"),
        run("ls README.md && ! git config core.fsmonitor && ! ls ~/made && seq 100000"),
        say("Done."),
    )

    await brain()

    changed, looked = results(model)
    assert changed.startswith("Exit code: 0.")
    assert looked.startswith("Exit code: 0. The first 5")
    assert "\n100000\n" in looked
    assert project.path("README.md").exists()
    assert not project.path("~/made").exists()
    assert not os.path.exists(f"/tmp/made-{nap}")
    assert not list((project.scratch / "tmp").iterdir())
    await until(lambda: all(each.info["cmdline"] != ["sleep", nap] for each in psutil.process_iter(["cmdline"])))


async def test_without_bubblewrap_there_is_no_shell(brain, project, model):
    broken = project.write("~/bin/bwrap", "#!/bin/sh\necho 'setting up uid map: Permission denied'; exit 1\n")
    broken.chmod(0o755)
    project.env["PATH"] = f"{broken.parent}{os.pathsep}{project.env['PATH']}"
    model.will(run(f"touch {project.home}/made"), say("Done."))

    log = await brain()

    assert "run_command" not in model.turns[0].tools
    assert not project.path("~/made").exists()
    assert all(words in log for words in ("cannot test its change", "uid map"))
    assert "GEMINI_SANDBOX=false" not in log
