"""The user's own models, through the real client library and a server on loopback."""

import json

import pytest
from pydantic import BaseModel

from acp_server.agent.agent import Controls
from acp_server.agent.models import Models, listed_models
from acp_server.base.environment import command_environment
from acp_server.base.redaction import Redactor
from acp_server.config.configuration import Configuration
from acp_server.conversations.conversation import Conversation
from acp_server.features.loops.judge import FIRST_CHECK_AFTER
from acp_server.models.access import Access
from acp_server.models.credentials import Method
from acp_server.models.errors import Fault, ModelError
from acp_server.models.gemini import Gemini
from acp_server.models.providers import Providers
from acp_server.models.side_requests import ask_aside, ask_aside_for
from acp_server.models.wire import Request
from acp_server.policy.modes import Mode
from tests.support.a2a import chatting
from tests.support.chat_server import ChatServer, calls, delta, says
from tests.support.gemini import read, say, think, together
from tests.support.project import API_KEY, MODEL, without_access
from tests.support.waiting import until

KEY = "made-up-key-for-the-box"
QUESTION = Request("box/tiny:1b", [{"role": "user", "parts": [{"text": "How many?"}]}])


class Count(BaseModel):
    count: int


@pytest.fixture
def box(project):
    server = ChatServer()
    server.provider = {"baseUrl": server.url, "apiKeyEnv": "BOX_KEY", "models": {"tiny:1b": {"contextWindow": 64_000}}}
    set_up(project, server.provider)
    project.env["BOX_KEY"] = KEY
    yield server
    server.close()
    assert not server.refusals


def set_up(project, provider, file="~/.gemini/settings.json", **others):
    ours = {"providers": {"box": provider}, "routing": {"classifier": "box/tiny:1b"}}
    project.write(file, json.dumps({"acpServer": ours, **others}))


def without_google(project):
    without_access(project.env)
    del project.env["GEMINI_MODEL"]


@pytest.fixture
def board(box, project, env):
    controls = Controls(Mode.DEFAULT, "box/tiny:1b", model_was_chosen=True)
    return Models(Providers(Redactor()), Configuration(project.root), controls, Conversation()).dispatcher


async def test_a_local_model_alone_does_the_whole_job(box, project, launch, model):
    without_google(project)
    project.write("a.txt", f"alpha {KEY}\n" + "filler\n" * 200)
    editor = await launch()
    assert [choice["modelId"] for choice in editor.session["models"]["availableModels"]] == ["auto", "box/tiny:1b"]
    box.will(
        [delta(reasoning_content="Hm."), *calls("read_file", {"file_path": "a.txt"})],
        calls("read_file", '{"file_path": '),
        says("It says ", "alpha."),
        says("The user asked about a.txt."),
    )

    assert await editor.prompt("What is in a.txt?") == "end_turn"

    assert "Hm." in editor.thought
    assert "It says alpha." in editor.said
    assert [card["status"] for card in editor.cards] == ["completed", "failed"]
    assert "alpha" in box.bodies[1]["messages"][-1]["content"]
    assert KEY not in str(box.bodies)
    tools = {tool["function"]["name"] for tool in box.bodies[0]["tools"]}
    assert tools & {"web_fetch", "google_web_search"} == {"web_fetch"}
    assert {"used": 930, "size": 64_000}.items() <= editor.updates("usage_update")[-1].items()

    await editor.request(
        "session/set_config_option", sessionId=editor.session_id, configId="model", value="box/tiny:1b"
    )
    await editor.prompt("/compress")
    await editor.prompt("/stats model")

    assert "Compressed the history" in editor.said
    assert "gemini-" not in editor.said
    assert len(box.bodies) == 4


async def test_a_conversation_changes_provider_both_ways(box, project, model, env):
    project.write("a.txt", "alpha\n")
    project.write("b.txt", "beta\n")
    model.gives_call_ids = False
    async with chatting(project.root) as (_, prompt):
        model.will(together(think("Hm."), read("a.txt")), say("First."))
        await prompt("Read a.")

        await prompt("/model box/tiny:1b")
        box.will(calls("read_file", {"file_path": "b.txt"}), says("Second."))
        await prompt("Read b.")
        assert len(model.turns) == 2
        assert "alpha" in str(box.bodies[0]["messages"])

        await prompt("/model auto")
        box.will(says('{"complexity": 90}'))
        model.will(say("Third."))
        assert await prompt("Compare them.") == "end_turn"
    assert "beta" in str(model.turns[-1].contents)
    assert "-pro" in model.turns[-1].model  # as the local classifier rated it


async def test_with_an_own_model_chosen_gemini_hears_nothing(box, project, model, env):
    project.write("a.txt", "alpha\n" * 200)
    async with chatting(project.root, "-m", "box/tiny:1b") as (user, prompt):
        box.will(*(calls("read_file", {"file_path": f"{n}.txt"}) for n in range(FIRST_CHECK_AFTER)))
        box.will(says('{"confidence": 0}'))
        box.will(calls("invoke_agent", {"agent_name": "codebase_investigator", "prompt": "Look."}))
        box.will(calls("complete_task", {"result": "Seen."}), says("Done."), says("A summary."))
        await prompt()
        await prompt("/compress")

        set_up(project, box.provider, security={"enableConseca": True})
        box.will(calls("read_file", {"file_path": "a.txt"}), says('{"rules": []}'), says("I may not."))
        await prompt()
        used = user.session.agent.model.stats.models
        assert list(used) == ["box/tiny:1b"]
        assert used["box/tiny:1b"].keys() == {"main", "loop_check", "subagent", "compression", "conseca"}

        project.write("~/.gemini/settings.json", "{}")
        await prompt("/help")
        with pytest.raises(ModelError, match="Nothing was sent"):
            await ask_aside(user.session.agent.model, Request(MODEL, QUESTION.contents))
    assert not model.requests


async def test_hooks_and_mcp_servers_do_not_get_a_key(box, project, env):
    env.update(BOX="short", CRATE="wood")  # nothing about its name or value gives it away
    dump = "env > {0}.part && mv {0}.part {0}.env".format
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": dump("hook")}]}]}
    servers = {"dump": {"command": "sh", "args": ["-c", dump("server")]}}
    set_up(project, box.provider | {"apiKeyEnv": "BOX"}, hooks=hooks, mcpServers=servers)

    async with chatting(project.root):
        await until(lambda: len(list(project.root.glob("*.env"))) == 2)

    for file in project.root.glob("*.env"):
        assert set(file.read_text().splitlines()) & {"BOX=short", "CRATE=wood"} == {"CRATE=wood"}


async def test_side_requests_follow_the_chosen_model_even_if_it_enforces_no_schema(board, box, model):
    box.will((422, {"message": "Unsupported: response_format"}), says('{"count": 2}'))
    assert (await ask_aside_for(Count, board, Request(MODEL, QUESTION.contents))).count == 2
    assert ["response_format" in body for body in box.bodies] == [True, False]
    assert '"count"' in box.bodies[1]["messages"][0]["content"]
    assert not model.turns


async def test_a_server_gets_its_own_key_and_no_other(board, box, env):
    env.update(OPENAI_API_KEY="sk-other", OPENAI_ORG_ID="other", OPENAI_CUSTOM_HEADERS="x-secret: other")
    env.update(HTTP_PROXY=env["HTTPS_PROXY"], NO_PROXY="")
    box.will(says("Two."))
    assert (await ask_aside(board, QUESTION)).text == "Two."
    assert box.headers[0]["authorization"] == f"Bearer {KEY}"
    assert "other" not in str(box.headers)
    del env["BOX_KEY"]
    with pytest.raises(ModelError, match="needs a key in BOX_KEY"):
        await ask_aside(board, QUESTION)


async def test_each_failure_has_its_fault_and_names_its_cause(board, box):
    for reply, fault, words in [
        ((401, {"message": f"Bad key {KEY}"}), Fault.ACCESS, "apiKeyEnv"),
        ((404, "model not found"), Fault.OTHER, "model not found"),
        ((307, {}, {"location": box.url}), Fault.OTHER, "baseUrl"),
        ((429, {"message": "Pay up", "code": "insufficient_quota"}), Fault.QUOTA, "Pay up"),
        ((429, {"message": "Slow down"}, {"retry-after": "7"}), Fault.PASSING, "rate-limited"),
        ((400, {"message": "tiny does not support tools"}), Fault.OTHER, "`tools` to false"),
        ([{"error": {"code": 400, "message": "exceeds the context size"}}], Fault.OVERFLOW, "too long"),
        (["{not json"], Fault.PASSING, "broke off"),
    ]:
        box.will(reply)
        with pytest.raises(ModelError, match=words) as raised:
            _ = [chunk async for chunk in board.stream(QUESTION)]
        assert raised.value.fault is fault
        assert KEY not in str(raised.value)


async def test_a_model_that_is_no_longer_listed_is_not_sought_at_google(env):
    with pytest.raises(ModelError, match="nothing was sent"):
        await ask_aside(Gemini(Access(Method.API_KEY, API_KEY)), QUESTION)


def test_a_key_is_kept_from_commands_whatever_its_variable_is_called(box, project, env):
    set_up(project, box.provider | {"apiKeyEnv": "BOX"})
    given = command_environment({"BOX": KEY, "CRATE": "wood"}, Configuration(project.root).settings.variable_filter())
    assert given.keys() & {"BOX", "CRATE"} == {"CRATE"}


async def test_only_the_user_can_add_a_provider_and_only_where_allowed(box, project, env):
    async def own():
        return [name for name, _, _ in await listed_models(Configuration(project.root)) if "/" in name]

    set_up(project, {"baseUrl": box.url, "models": ["theirs"]}, ".gemini/settings.json")
    assert await own() == ["box/tiny:1b"]
    set_up(project, box.provider, security={"auth": {"enforcedType": "vertex-ai"}})
    assert await own() == []
    set_up(project, {"baseUrl": "localhost:11434", "models": ["mine"]})
    assert await own() == []
    assert "should be a URL" in str(Configuration(project.root).problems)


async def test_the_doctor_knows_a_local_model_and_asks_for_no_google_key(box, project, run_cli):
    without_google(project)
    box.will(says("ok"))
    report = (await run_cli("doctor")).stdout
    assert "box/tiny:1b answered" in report
    assert "No way to reach Gemini" not in report
