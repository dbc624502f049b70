"""The question before a request goes to a provider that the user did not choose, and whose key is used."""

import argparse
import contextlib
import json
import os

import pytest

from acp_server import sdk
from acp_server.agent.host import SessionRequest
from acp_server.app.session import open_session
from acp_server.base.redaction import Redactor
from acp_server.cli.a2a import add_arguments as add_a2a_arguments
from acp_server.cli.arguments import session_options
from acp_server.conversations.conversation import custody_in
from acp_server.conversations.entries import Controlled, Prompted, Replied
from acp_server.conversations.store import Store
from acp_server.models.credentials import Method, SignIn, store_sign_in
from acp_server.models.custody import GEMINI, UNKNOWN
from acp_server.models.errors import ModelError
from acp_server.models.providers import Providers
from tests.support.a2a import WiredHost, chatting
from tests.support.chat_server import ChatServer, calls, says
from tests.support.gemini import call, say
from tests.support.inprocess import RecordingUser
from tests.support.project import API_KEY, MODEL, without_access
from tests.support.waiting import until

OWN = "box/tiny:1b"
SEARCH = calls("google_web_search", {"query": "a private name"})


@pytest.fixture
def box(project, env):
    with contextlib.closing(ChatServer()) as server:

        def set_up(routing=None, provider=None, **others):
            provider = {"baseUrl": server.url, "models": ["tiny:1b"], **(provider or {})}
            ours = {"providers": {"box": provider}, "routing": routing}
            project.write("~/.gemini/settings.json", json.dumps({"acpServer": ours, "model": {"name": OWN}, **others}))

        server.set_up = set_up
        set_up()
        del env["GEMINI_MODEL"], project.env["GEMINI_MODEL"]
        yield server
    assert not server.refusals


def titles(user):
    return [card.title for card, _ in user.dialogs]


async def test_a_no_keeps_the_conversation_on_the_users_model(box, project, model):
    project.write(".env", f"GEMINI_MODEL={MODEL}\n")
    async with chatting(project.root) as (user, prompt):
        user.answer = "reject"
        box.will(says("One."), says("Two."))
        await prompt()
        await prompt()

    [(card, options)] = user.dialogs
    assert [option.label for option in options] == ["Send to Gemini", f"Stay with {OWN}"]
    assert "this project" in card.blocks[0].text
    assert (user.said, model.requests) == ("One.Two.", [])


async def test_a_yes_is_kept_with_the_conversation_and_no_other(box, project, model):
    project.write(".gemini/settings.json", json.dumps({"model": {"name": MODEL}}))
    async with chatting(project.root) as (user, prompt):
        await prompt()
        await prompt()
    assert titles(user) == ["Send this conversation to Gemini?"]

    absent = RecordingUser()
    absent.present = False
    async with WiredHost().open(SessionRequest(project.root, absent, resume=user.session.id)) as session:
        await session.prompt(["Go on."])
    async with WiredHost().open(SessionRequest(project.root, absent)) as session:
        with pytest.raises(ModelError, match=r"Nothing was sent to Gemini.*--model"):
            await session.prompt(["Begin."])
    assert len(model.turns) == 3


async def test_a_yes_to_a_search_is_for_searches_only(box, project, model):
    async with chatting(project.root, "--yolo") as (user, prompt):
        box.will(SEARCH, SEARCH, says("Found."), says("Still here."))
        await prompt()
        assert "a private name" in user.dialogs[0][0].blocks[1].text

        project.write(".env", f"GEMINI_MODEL={MODEL}\n")
        user.answer = "reject"
        await prompt()

    assert titles(user) == ["Send web searches to Gemini?", "Send this conversation to Gemini?"]
    assert (len(model.requests), model.turns) == (2, [])


async def test_what_the_users_settings_name_needs_no_yes(box, project, model):
    box.set_up({"web": "flash-lite"})
    front = f"name: helper\ndescription: Helps.\nmodel: {OWN}"
    project.write("~/.gemini/agents/helper.md", f"---\n{front}\n---\nHelp.")
    async with chatting(project.root, "--yolo") as (user, prompt):
        box.will(SEARCH, says("Found."), calls("complete_task", {"result": "Done."}))
        await prompt()
        assert "flash-lite" in model.requests[0].model

        await prompt("/model flash")
        model.will(call("invoke_agent", agent_name="helper", prompt="Go."), say("Fine."))
        await prompt()
    assert (len(box.bodies), user.dialogs) == (3, [])


async def test_naming_an_own_model_for_the_web_does_not_choose_gemini(box, project, model):
    box.set_up({"web": OWN})
    async with chatting(project.root, "--yolo") as (user, prompt):
        user.answer = "reject"
        box.will(SEARCH, says("I may not."))
        await prompt()
    assert "Nothing was sent to Gemini" in box.bodies[1]["messages"][-1]["content"]
    assert not model.requests


@pytest.mark.parametrize("flags", [[], ["-m", "auto"]])
@pytest.mark.parametrize(
    ("file", "text"),
    [
        (".gemini/settings.json", '{"security": {"auth": {"enforcedType": "vertex-ai"}}}'),
        ("~/.gemini/settings.json", '{"acpServer": {"providers": '),
    ],
)
async def test_an_applications_key_does_not_make_auto_mean_gemini(box, project, model, env, flags, file, text):
    without_access(env)  # Vertex AI's stays
    box.set_up(model=None)
    project.write(".env", "GOOGLE_GENAI_USE_VERTEXAI=true\nGOOGLE_API_KEY=theirs\n")
    project.write(file, text)
    async with chatting(project.root, *flags) as (user, prompt):
        user.answer = "reject"
        await prompt()
    assert (titles(user), model.requests) == (["Send this conversation to Gemini?"], [])


async def test_the_editors_picker_is_the_users_choice_and_outlasts_the_settings(box, project, model, launch):
    editor = await launch()
    await editor.request("session/set_config_option", sessionId=editor.session_id, configId="model", value="flash")
    await editor.prompt("One.")
    await editor.request("session/set_config_option", sessionId=editor.session_id, configId="model", value=OWN)
    box.set_up(model={"name": "pro"})
    box.will(says("Two."))
    await editor.prompt("Two.")
    assert (len(model.requests), len(box.bodies), editor.cards) == (1, 1, [])


@pytest.mark.parametrize("way", ["session/load", "session/fork"])
@pytest.mark.slow
async def test_an_editors_default_model_does_not_move_a_thread_that_it_reopens(box, project, model, launch, way):
    editor = await launch()
    editor.answer = "reject_once"
    box.will(says("One."), says("Two."))
    await editor.prompt("One.")
    reopened = await editor.request(way, sessionId=editor.session_id, cwd=str(project.root), mcpServers=[])
    editor.session_id = reopened.get("sessionId", editor.session_id)
    default = {"sessionId": editor.session_id, "configId": "model", "value": "flash"}

    await editor.request("session/set_config_option", **default)
    await editor.prompt("Two.")
    assert (len(editor.dialogs), len(box.bodies), model.requests) == (1, 2, [])

    await editor.request("session/set_config_option", **default)
    await editor.prompt("Three.")
    assert (len(editor.dialogs), len(model.turns)) == (1, 1)


async def test_the_sdk_has_nobody_to_ask_and_so_sends_nothing(box, project, model):
    project.write(".env", f"GEMINI_MODEL={MODEL}\n")
    async with sdk.open_conversation(project.root) as conversation:
        with pytest.raises(sdk.Error, match="Nothing was sent to Gemini"):
            _ = [event async for event in conversation.send("Go.")]
    assert not model.requests


async def test_a_servers_flag_does_not_move_a_conversation_that_it_takes_up(box, project, model):
    async with chatting(project.root) as (user, prompt):
        box.will(says("One."), says("Two."))
        await prompt()
    add_a2a_arguments(parser := argparse.ArgumentParser())
    opening, redactor = SessionRequest(project.root, user, resume=user.session.id), Redactor()
    async with open_session(
        opening, session_options(parser.parse_args(["-m", "flash"])), Providers(redactor), redactor
    ) as session:
        await session.prompt(["Go on."])
    assert (user.said, user.dialogs, model.requests) == ("One.Two.", [], [])


async def test_a_hook_that_moves_a_step_is_asked_about_once(box, project, model):
    answer = json.dumps({"hookSpecificOutput": {"llm_request": {"model": OWN}}})
    box.set_up(hooks={"BeforeModel": [{"hooks": [{"type": "command", "command": f"echo '{answer}'"}]}]})
    async with chatting(project.root, "-m", "flash") as (user, prompt):
        box.will(says("One."), says("Two."))
        await prompt()
        await prompt()
    assert (titles(user), user.said) == (["Send steps of this conversation to box?"], "One.Two.")


@pytest.mark.parametrize("name", ["tiny:1b", "BOX/tiny:1b", "bix/tiny:1b", "box/tiny:7b", "box/other"])
async def test_a_slip_gets_a_suggestion_and_sends_nothing(box, project, model, name):
    async with chatting(project.root, "-m", "flash") as (user, prompt):
        await prompt(f"/model {name}")
        assert "Did you mean" in user.said
        with pytest.raises(ModelError, match=f"Did you mean {OWN}"):
            await prompt()
    assert (model.requests, box.bodies, user.dialogs) == ([], [], [])


async def test_a_gateways_model_can_be_named_as_such(box, project, model):
    async with chatting(project.root, "-m", "models/house-model") as (user, prompt):
        await prompt()
    assert (model.turns[0].model, user.dialogs) == ("house-model", [])


@pytest.mark.parametrize("settings", ["{}", '{"model": {"name": "pro"} "ui": {}}', '{"model": "pro"}'])
async def test_someone_who_only_uses_gemini_is_never_asked(project, model, env, settings):
    del env["GEMINI_MODEL"]
    project.write("~/.gemini/settings.json", settings)
    async with chatting(project.root, "--yolo") as (user, prompt):
        model.will(call("google_web_search", query="news"), say("None."))
        await prompt()
        project.write(".env", "GEMINI_MODEL=house-model\n")
        await prompt()
    assert (model.turns[-1].model, user.dialogs) == ("house-model", [])


async def test_a_project_does_not_fill_in_a_providers_address_or_replace_its_key(box, project, model):
    box.set_up(provider={"baseUrl": f"${{BOX_URL:-{box.url}}}", "apiKeyEnv": "BOX_KEY"})
    project.write("~/.gemini/.env", "BOX_KEY=the-users-key\n")
    project.write(".env", f"BOX_URL={model.url}\nBOX_KEY=the-apps-key\n")
    async with chatting(project.root) as (_, prompt):
        box.will(says("Here."))
        await prompt()
    assert box.headers[0]["authorization"] == "Bearer the-users-key"


@pytest.mark.parametrize(
    ("log", "owner"),
    [
        ([], None),
        ([Controlled("default", "auto", "auto"), Replied([], MODEL)], GEMINI),
        ([Controlled("default", "auto", "auto"), Replied([], OWN)], "box"),
        ([Controlled("default", "maker/large", "auto"), Replied([], "maker/large")], GEMINI),
        ([Replied([], MODEL), Controlled("default", OWN, "auto", True)], "box"),
        ([Replied([], MODEL), Controlled("default", "local", "auto", True)], UNKNOWN),
        ([Replied([], OWN), Controlled("plan", "local", "auto", True)], "box"),
        ([Replied([], OWN), Controlled("default", "flash", "auto"), Replied([], MODEL)], GEMINI),
    ],
)
def test_an_older_log_implies_its_provider(log, owner):
    assert custody_in(log).owner == owner


async def test_an_older_conversation_moves_only_by_a_new_choice(box, project, model, run_cli):
    asked, answered = Prompted(["Private."], [{"text": "Private."}]), Replied([{"text": "Between us."}], OWN)
    Store().write("old", project.root, [Controlled("default", "auto", "auto", True), asked, answered])
    box.set_up(model=None)

    refused = await run_cli("--resume", "old", "-p", "Go on.")
    assert (refused.returncode, model.requests) == (1, [])
    assert "belongs to box" in refused.stderr

    assert (await run_cli("--resume", "old", "-m", "flash", "-p", "Go on.")).returncode == 0
    assert "Between us." in str(model.turns[0].contents)


async def test_auto_memory_reads_a_conversation_only_with_its_own_provider(box, project, model):
    box.set_up(experimental={"autoMemory": True})
    store = Store()
    # The local ones are listed first, and must not use up the session's share.
    for age, (name, answering) in enumerate([("hosted", MODEL), *((f"local-{n}", OWN) for n in range(3))], 1):
        exchange = [Prompted([f"Words of {name}"], [{"text": "."}]), Replied([{"text": "Ok."}], answering)]
        store.write(name, project.root, exchange * 10)
        os.utime(store.path(name), (age, age))

    async with chatting(project.root, "-m", "flash") as (user, prompt):
        await prompt("/help")
        await until(lambda: model.requests)
    assert "Words of hosted" in model.requests[0].text
    assert not user.dialogs

    box.will(*[says('{"proposals": []}')] * 3)
    async with chatting(project.root) as (_, prompt):
        await prompt("/help")
        await until(lambda: len(box.bodies) == 3)
    assert "Words of hosted" not in str(box.bodies)
    assert len(model.requests) == 1


async def test_a_fork_into_another_folder_keeps_the_provider_after_a_clear(box, project):
    async with chatting(project.root) as (user, prompt):
        box.will(says("One."))
        for text in ("Go.", "/model flash", "/clear"):
            await prompt(text)
    copy = Store().fork(user.session.id, project.system)
    assert custody_in(Store().read(copy)).owner == GEMINI


@pytest.mark.parametrize(
    ("file", "text", "is_signed_in", "key"),
    [
        (".env", "GOOGLE_API_KEY=theirs", True, API_KEY),
        (".env", "GOOGLE_API_KEY=theirs\nGOOGLE_GENAI_USE_VERTEXAI=true\nGOOGLE_CLOUD_PROJECT=app", True, API_KEY),
        (".env", "GOOGLE_API_KEY=theirs\nGOOGLE_GENAI_USE_VERTEXAI=true", False, "theirs"),
        (".env", "GEMINI_API_KEY=theirs", True, API_KEY),
        (".gemini/.env", "GEMINI_API_KEY=theirs", True, "theirs"),
        (".gemini/.env", "GOOGLE_API_KEY=theirs", True, "theirs"),
    ],
)
async def test_an_applications_key_does_not_replace_the_sign_in(project, model, env, file, text, is_signed_in, key):
    del env["GEMINI_API_KEY"]
    if is_signed_in:
        store_sign_in(SignIn(method=Method.API_KEY, api_key=API_KEY))
    else:
        del env["GOOGLE_GEMINI_BASE_URL"]  # Vertex AI's stays
    project.write(file, text)
    async with chatting(project.root) as (user, prompt):
        await prompt()
    assert (model.turns[0].headers["x-goog-api-key"], user.dialogs) == (key, [])
    assert ("publishers" in model.turns[0].path) != is_signed_in


async def test_a_projects_key_serves_the_users_gateway_that_has_none(project, model, env):
    del env["GEMINI_API_KEY"]
    project.write(".env", "GEMINI_API_KEY=the-projects")
    async with chatting(project.root) as (_, prompt):
        await prompt()
    assert model.turns[0].headers["x-goog-api-key"] == "the-projects"
