"""Where the log meets compaction, checkpoints and the commands, with every part wired as the server wires it."""

import argparse
import contextlib
import json
import os
import re
import time
from pathlib import Path

import pytest

from acp_server.agent.host import SessionRequest
from acp_server.app.session import open_session
from acp_server.base.errors import ExplainedError
from acp_server.base.redaction import Redactor
from acp_server.cli import sessions
from acp_server.cli.arguments import agent_parser, session_options
from acp_server.conversations.conversation import Conversation
from acp_server.conversations.entries import Prompted, Titled
from acp_server.conversations.store import Store
from acp_server.models.access import NoAccessError
from acp_server.models.credentials import Method, SignIn, credentials_path, store_sign_in
from acp_server.models.providers import Providers
from acp_server.policy.modes import Mode
from tests.support.buffers import Buffers
from tests.support.desk import Files
from tests.support.gemini import call, fail, read, say, shell, write
from tests.support.inprocess import RecordingUser
from tests.support.manners import HOLDING
from tests.support.project import API_KEY
from tests.support.waiting import until

MASKING = {"outputMasking": {"protectionThresholdTokens": 500, "minPrunableThresholdTokens": 500}}


@pytest.fixture
def opened(project, env):
    @contextlib.asynccontextmanager
    async def opened(resume=None, files=None, **settings):
        project.write("~/.gemini/settings.json", json.dumps(settings))
        redactor, flags = Redactor(), session_options(agent_parser().parse_args(["--acp", "--yolo", "--no-sandbox"]))
        opening = SessionRequest(project.root, RecordingUser(), files, resume=resume)
        async with open_session(opening, flags, Providers(redactor), redactor) as session:
            session.start()
            yield session

    return opened


async def answer(session, text, choice="allow"):
    user = session.agent.user
    user.answer, before = choice, len(user.said)
    await session.prompt([text])
    return user.said[before:]


def files_named_in(request):
    return {Path(name) for name in re.findall(r"is in (/[^\s\]]+)", request.text)}


async def test_unsaved_text_in_a_conversations_files_is_found_after_a_restart(opened, project, model):
    files = Files(Buffers(HOLDING, project.root))
    saved = [project.write(name, "apples\n") for name in ("read.txt", "named.txt", "sub/counted.txt")]
    async with opened(files=files) as session:
        commands = shell("wc counted.txt", dir_path="sub"), shell("wc *", dir_path="no\0folder")
        model.will(read("read.txt"), write("new.txt", "figs\n"), *commands)
        await answer(session, "Look at @named.txt.")
    for path in saved:
        files.buffers.type(path, "figs\n")

    for resume, prompt in ((session.id, "/stats"), (None, f"/resume {session.id}")):
        async with opened(resume, files) as later:
            await answer(later, prompt)
            model.will(call("grep_search", pattern="figs"))
            await answer(later, "Find the figs.")
        assert model.result.startswith("4 matches in 4 files")


async def test_a_shortened_history_is_the_same_after_a_load_a_fork_and_a_resume(opened, project, model):
    project.write("a.txt", f"{API_KEY}\n" + "apples and pears\n" * 300)
    settings = {"experimental": {"contextManagement": True}, "contextManagement": {"tools": MASKING}}
    async with opened(**settings) as session:
        model.will(read("a.txt"))
        await answer(session, "First.")
        model.aside(say("They like fruit."))
        assert "Compressed" in await answer(session, "/compress")
        assert "| compression | 1" in await answer(session, "/stats")
        model.will(shell("seq 20000"), read("a.txt"), read("a.txt", start_line=2), call("list_directory", dir_path="."))
        await answer(session, "Second.")
        await answer(session, "/chat save here")
        fork = Store().fork(session.id, project.root)
        twin = Conversation(entries=Store().read(session.id))
        assert twin.history.tokens < 4000  # a key in a result does not undo its masking
        await answer(session, "Third.")
        live = model.turns[-1]
        await answer(session, "/rewind 3", "conversation")
    assert len(files_named_in(live)) > 2
    assert all(path.exists() for path in files_named_in(live))

    async with opened(session.id, **settings) as loaded:
        await answer(loaded, "Third.")
    assert model.turns[-1].data == live.data

    Store().delete(session.id)
    assert not any(path.exists() for path in files_named_in(live))
    for resume, commands in ((fork, []), (None, ["/chat resume here"])):
        async with opened(resume) as copy:
            for text in (*commands, "Third."):
                await answer(copy, text)
        assert model.turns[-1].text == live.text.replace(session.id, copy.id)
        assert all(path.exists() for path in files_named_in(model.turns[-1]))


async def test_checkpoints_follow_a_fork_hold_only_what_changed_and_go_with_a_delete(opened, project, model):
    project.write("untouched", "big")
    project.write("a.txt", "old")
    checkpoints = Store().checkpoints("any").parent
    async with opened() as session:
        model.will(write("b.txt", "mine"), shell("echo new > a.txt"))
        await answer(session, "Change.")
        await answer(session, "/rewind 1", "both")
    assert len(list(Store().checkpoints(session.id).iterdir())) == 2

    fork = Store().fork(session.id, project.root)
    Store().delete(session.id)
    async with opened(fork) as copy:
        await answer(copy, "/rewind undo", "both")
        assert [project.path(name).read_text() for name in ("a.txt", "b.txt")] == ["new\n", "mine"]
        await answer(copy, "/rewind 1", "both")
    assert (project.path("a.txt").read_text(), project.path("b.txt").exists()) == ("old", False)
    Store().delete(fork)
    assert not [path for path in checkpoints.rglob("*") if path.is_file()]


async def test_the_model_knows_of_plan_mode_after_a_summary_and_of_its_end_after_a_load(opened, model):
    async with opened(model={"compressionThreshold": 0.02}) as session:
        session.agent.controls.choose_mode(Mode.PLAN)
        model.will(say(" ".join(map(str, range(25_000)))))
        await answer(session, "Plan it.")
        model.aside(say("A plan."))
        await answer(session, "More.")
    assert "A plan." in model.turns[-1].text
    assert "Plan mode is on" in model.turns[-1].text.partition("More.")[2]
    async with opened(session.id) as loaded:
        loaded.agent.controls.choose_mode(Mode.DEFAULT)
        await answer(loaded, "Do it.")
    assert "Plan mode is off" in model.turns[-1].text


async def test_a_repeated_command_is_a_loop_though_its_output_goes_to_a_new_file_each_time(opened, model):
    async with opened() as session:
        model.will(*[shell("seq 9000")] * 5)
        await answer(session, "Count.")
    assert len(files_named_in(model.turns[-1])) == 5
    assert any("looks like a loop" in notice for notice in session.agent.user.notices)


async def test_an_outage_falls_back_and_the_thinking_level_goes_along(opened, model):
    async with opened(general={"maxAttempts": 1}) as session:
        session.agent.controls.thinking = "low"
        await answer(session, "/model pro")
        model.will(fail(503, "UNAVAILABLE", "The quota service is down."))
        await answer(session, "Hello.")
    assert ["pro" in turn.model for turn in model.turns] == [True, False]
    assert {turn.body["generationConfig"]["thinkingConfig"]["thinkingLevel"] for turn in model.turns} == {"low"}
    assert "is unavailable, so" in session.agent.user.notices[-1]


async def test_auth_switches_method_and_signs_out_only_when_confirmed(opened, model):
    store_sign_in(SignIn(method=Method.VERTEX, api_key="a-made-up-vertex-key"))
    async with opened() as session:
        assert "Vertex AI" in await answer(session, "/auth login Vertex")
        await answer(session, "Hello.")
        assert model.turns[-1].headers["x-goog-api-key"] == "a-made-up-vertex-key"
        assert "takes no key" in await answer(session, "/auth login AIza-typed")
        await answer(session, "/auth logout", "reject")
        assert credentials_path().exists()
        await answer(session, "/auth logout")
        assert not credentials_path().exists()
        with pytest.raises(NoAccessError):
            await answer(session, "Hello?")
        assert "a gateway" in await answer(session, "/auth login")
        assert await answer(session, "Hello.") == "Done."


def stored(name, root, days_ago=0):
    Store().write(name, root, [Prompted(["Hi."], [{"text": "Hi."}]), Titled(f"About {name}")])
    os.utime(Store().path(name), (time.time() - days_ago * 86_400,) * 2)


async def test_retention_deletes_this_folders_old_conversations_but_no_open_one(opened, project):
    for name, root, days in (("open", project.root, 40), ("old", project.root, 50), ("new", project.root, 2)):
        stored(name, root, days)
    stored("elsewhere", project.home, 60)
    async with opened("open", general={"sessionRetention": {"maxAge": "30d"}}):
        await until(lambda: not Store().has("old"))
    assert {listing.id for listing in Store().listings()} == {"open", "new", "elsewhere"}


def test_sessions_are_listed_and_deleted_from_a_terminal(project, env, monkeypatch, capsys):
    def run(*words):
        parser = argparse.ArgumentParser()
        sessions.add_arguments(parser)
        assert sessions.run(parser.parse_args(words)) == 0
        return capsys.readouterr().out

    monkeypatch.chdir(project.root)
    stored("here", project.root)
    stored("there", Path("/", *["a long name"] * 200))
    assert re.fullmatch(r"here  [\d: -]+  About here\n", run("list"))
    assert "About there" in run("list", "--all")
    with pytest.raises(ExplainedError, match="no conversation 'typo'"):
        run("delete", "here", "typo")
    assert run("delete", "here") == "Deleted here.\n"
    assert run() == ""
