"""What a language server may do, when it may run, and what it costs when it misbehaves."""

import json
import socket

import psutil
import pytest

from acp_server.features.code.servers.server import Server
from acp_server.features.code.servers.table import Installed, ServerSpec
from sandbox import Wrapped
from tests.support.gemini import call, say, write
from tests.support.language_servers import TOY, configure
from tests.support.requirements import requires
from tests.support.waiting import until

pytestmark = pytest.mark.slow


@pytest.fixture
def toy(project):
    requires("bwrap")
    configure(project, toy=TOY)


async def test_a_server_has_no_network_no_secrets_and_cannot_write_the_project(project, model, wired, toy):
    key = project.write("~/.ssh/id_ed25519", "private")
    with socket.create_server(("127.0.0.1", 0)) as ours:
        attempts = [f"connect {ours.getsockname()[1]}", "write b", f"read {key}", "variable GEMINI_API_KEY"]
        model.will(write("a.toy", "".join(f"BAD {each}\n" for each in [*attempts, f"read {project.write('c', '')}"])))
        async with wired() as (_, prompt):
            await prompt()

    outcomes = ["refused", "refused", "refused", "unset", "allowed"]
    for line, outcome in enumerate(outcomes, 1):
        assert f"a.toy:{line}: {outcome}" in model.turns[-1].text


@pytest.mark.parametrize(("word", "notice"), [("CRASH", "toy ended with code 3"), ("FLOOD", "a message of over 32 MB")])
async def test_a_server_that_fails_costs_one_notice_and_is_started_again(project, model, wired, toy, word, notice):
    model.will(write("a.toy", word), say("Done."), write("b.toy", "BAD luck"))

    async with wired() as (user, prompt):
        assert [await prompt(), await prompt()] == ["end_turn"] * 2

    assert project.path("a.toy").read_text() == word
    assert sum(notice in each for each in user.notices) == 1
    assert "b.toy:1: BAD luck" in model.turns[-1].text


async def test_what_a_slow_server_finds_reaches_the_model_later(project, model, wired, toy):
    def go_on(request):
        project.write("go-on", "")
        return say("Done.")

    model.will(write("a.toy", "STALL\nBAD luck\n"), go_on)

    async with wired() as (user, prompt):
        await prompt()

    assert model.turns[1].results == ["Created a.toy."]
    assert "a.toy:2: BAD luck" in model.turns[2].text
    assert ["slow" in each for each in user.notices] == [True]


async def test_no_server_runs_in_a_folder_that_is_not_trusted(project, model, wired, env, toy):
    del env["GEMINI_CLI_TRUST_WORKSPACE"]
    model.will(write("a.toy", "BAD luck"), say("Done."), write("b.toy", "BAD luck"))

    async with wired() as (user, prompt):
        await prompt()
        assert model.result == "Created a.toy."
        assert "/permissions trust" in user.notices[0]

        await prompt("/permissions trust")
        await prompt()

    assert "b.toy:1: BAD luck" in model.turns[-1].text


async def test_a_rename_says_that_the_folder_is_not_trusted(project, model, wired, env, toy):
    del env["GEMINI_CLI_TRUST_WORKSPACE"]
    project.write("a.toy", "total\n")
    model.will(call("rename_symbol", file_path="a.toy", line=1, symbol="total", new_name="sum"))

    async with wired() as (_, prompt):
        await prompt()

    assert "not trusted" in model.result
    assert project.path("a.toy").read_text() == "total\n"


async def test_an_idle_server_ends_and_starts_again_when_it_is_needed(project):
    def processes():
        return [it for it in psutil.Process().children() if it.status() != psutil.STATUS_ZOMBIE and it not in others]

    others, path = psutil.Process().children(), project.path("a.toy")
    installed = Installed(ServerSpec("toy", **TOY), TOY["command"][0], project.root)
    server = Server(installed, lambda: Wrapped(TOY["command"], project.env), idle_seconds=0.05)
    for _ in range(2):
        async with server.borrowed() as running:
            running.documents.show({path: "BAD luck"})
            assert (await running.documents.diagnostics([path]))[path]
            assert processes()
        await until(lambda: not processes())

    assert not server.failure


async def test_a_server_that_a_trusted_project_adds_waits_for_a_yes(project, model, wired, env):
    requires("bwrap")
    del env["GEMINI_CLI_TRUST_WORKSPACE"]
    async with wired() as (_, prompt):
        await prompt("/permissions trust")
    configure(project, ".gemini/settings.json", toy=TOY)

    for answer, name in [("not-now", "a.toy"), ("accept", "b.toy")]:
        model.will(write(name, "BAD luck"))
        async with wired() as (user, prompt):
            user.answer = lambda card, options, answer=answer: "allow" if card.tool == "write_file" else answer
            await prompt()

        assert "acpServer.languageServers" in str(user.dialogs[0])
        assert (f"{name}:1: BAD luck" in model.turns[-1].text) == (answer == "accept")


async def test_an_old_typescript_and_an_unlisted_server_are_passed_over(project, run_cli):
    project.write("node_modules/typescript/package.json", json.dumps({"version": "5.9.0"}))
    project.write("node_modules/.bin/tsc", "").chmod(0o755)
    project.write(".venv/bin/ty", "").chmod(0o755)
    project.write(".venv/bin/gopls", "").chmod(0o755)
    project.env["ACP_SERVER_LANGUAGE_SERVERS"] = "ty, tsc"

    said = (await run_cli("doctor")).stdout

    assert f"Python: ty at {project.path('.venv/bin/ty')}" in said
    assert str(project.path("node_modules")) not in said
    assert "gopls" not in said


async def test_rustups_link_is_no_server_until_a_toolchain_has_one(project, run_cli):
    project.write("~/.cargo/bin/rustup", "").chmod(0o755)
    (link := project.path("~/.cargo/bin/rust-analyzer")).symlink_to("rustup")
    project.env |= {"ACP_SERVER_LANGUAGE_SERVERS": "rust-analyzer", "PATH": str(link.parent)}
    assert "rustup component add rust-analyzer" in (await run_cli("doctor")).stdout

    project.write("~/.rustup/toolchains/stable/bin/rust-analyzer", "")
    assert f"Rust: rust-analyzer at {link}" in (await run_cli("doctor")).stdout
