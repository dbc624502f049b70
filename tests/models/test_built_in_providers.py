"""The providers that need no settings: whose key and address they use, and when."""

import contextlib
import json
import typing

import pytest
from openai.types.shared import ChatModel

from acp_server.acp.handshake import PROVIDER_METHODS
from acp_server.agent.agent import Controls
from acp_server.agent.models import Models, listed_models
from acp_server.agent.options import SessionOptions
from acp_server.app.host import LocalHost
from acp_server.base.environment import command_environment
from acp_server.base.redaction import Redactor
from acp_server.config.configuration import Configuration
from acp_server.conversations.conversation import Conversation
from acp_server.models.access import EditorSignIn, NoAccessError
from acp_server.models.built_in import built_in_providers, model_settings
from acp_server.models.catalog import resolve_model
from acp_server.models.credentials import Method, SignIn, load_sign_in, store_provider_key, store_sign_in
from acp_server.models.errors import ModelError
from acp_server.models.providers import Providers
from acp_server.models.side_requests import ask_aside
from acp_server.models.wire import COMPRESSION, LOOP_CHECK, Request
from acp_server.policy.modes import Mode
from tests.support import anthropic
from tests.support.a2a import chatting
from tests.support.chat_server import ChatServer, OllamaServer, calls, delta, says
from tests.support.editor import ZED
from tests.support.gemini import say
from tests.support.project import without_access
from tests.support.responses_server import ResponsesServer, function_call, message
from tests.support.waiting import until

MINE, THEIRS = "made-up-key-of-the-user", "made-up-key-of-the-project"
ROUTED = "openrouter/maker/large"
OPENAI, OPENROUTER = built_in_providers()["openai"], built_in_providers()["openrouter"]


@contextlib.contextmanager
def serving(server):
    with contextlib.closing(server):
        yield server
    assert not server.refusals


@pytest.fixture
def router(project, env):
    """OpenRouter, with the user's key for it."""
    with serving(ChatServer()) as server:
        for variables in (env, project.env):
            variables.update(OPENROUTER_BASE_URL=server.url, OPENROUTER_API_KEY=MINE)
            del variables["GEMINI_MODEL"]
        yield server


@pytest.fixture
def elsewhere():
    with serving(ChatServer()) as server:
        yield server


def without_gemini(*environments):
    without_access(*environments)
    for variables in environments:
        variables.pop("GEMINI_MODEL", None)


def move_to_users_file(project, env, *names):
    """A project's file can only compete with the user's: the process's variables win over both."""
    project.write("~/.gemini/.env", "".join(f"{name}={env.pop(name)}\n" for name in names))


def keys(server):
    return [headers.get("authorization") for headers in server.headers]


def models_of(server):
    return [body["model"] for body in server.bodies]


def titles(user):
    return [card.title for card, _ in user.dialogs]


@pytest.mark.slow
def test_the_offered_ids_are_the_sdks_own_and_have_known_windows():
    from anthropic.types import Model

    known = {"openai": typing.get_args(ChatModel), "anthropic": typing.get_args(typing.get_args(Model)[0])}
    for name, ids in known.items():
        provider = built_in_providers()[name]
        assert {*provider.offered, provider.cheap_model} <= set(ids)
        assert all(model_settings(name, model).context_window > 200_000 for model in provider.offered)
    assert set(PROVIDER_METHODS.values()) == {name for name, each in built_in_providers().items() if not each.is_local}


@pytest.mark.parametrize(
    ("model", "window"),
    [
        ("openai/gpt-5.4-mini-2026-03-17", 272_000),
        ("openai/not-yet-made", 128_000),
        ("openrouter/anthropic/claude-sonnet-4.6", 1_000_000),
        ("ollama/gpt-5-look-alike", 32_768),
    ],
)
def test_a_window_follows_from_the_id(model, window):
    assert model_settings(*model.split("/", 1)).context_window == window


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        (":8000", "http://127.0.0.1:8000/v1"),
        ("box.example", "http://box.example:11434/v1"),
        ("::1", "http://[::1]:11434/v1"),
        ("[::]:9", "http://[::1]:9/v1"),
        ("https://box.example/llm/", "https://box.example/llm/v1"),
        ("http://box.example:11434/v1", "http://box.example:11434/v1"),
    ],
)
def test_ollamas_host_is_read_as_ollama_reads_it(host, url):
    assert built_in_providers()["ollama"].url_for(host) == url


async def test_a_key_that_is_merely_present_moves_nothing(router, project, env, model):
    env["GEMINI_MODEL"] = "a-name-of-the-gateway"
    async with chatting(project.root) as (user, prompt):
        model.will(say("From Gemini."))
        await prompt()
        await prompt(f"/model {ROUTED}")
        router.will(says("From the router."))
        await prompt()

    assert (user.dialogs, len(model.turns), models_of(router)) == ([], 1, ["maker/large"])
    assert keys(router) == [f"Bearer {MINE}"]


async def test_the_only_key_is_used_and_the_user_is_told(router, project, env):
    without_gemini(env)
    first = next(iter(OPENROUTER.offered))
    project.write("notes.txt", f"key {MINE}\n")
    async with chatting(project.root) as (user, prompt):
        router.will(calls("read_file", {"file_path": "notes.txt"}), says("Hi."))
        await prompt()

    assert (user.dialogs, models_of(router)) == ([], [first, first])
    assert [f"Using `openrouter/{first}`" in notice for notice in user.notices] == [True]
    assert MINE not in json.dumps(router.bodies)
    configuration = Configuration(project.root)
    assert MINE not in command_environment(env, configuration.settings.variable_filter()).values()
    assert [each for each, _, _ in await listed_models(configuration)][:2] == ["auto", f"openrouter/{first}"]


async def test_with_two_keys_and_no_choice_the_user_is_asked_unless_one_was_stored(router, elsewhere, project, env):
    without_gemini(env)
    env.update(OPENAI_API_KEY=MINE, OPENAI_BASE_URL=elsewhere.url)
    async with chatting(project.root) as (user, prompt):
        user.answer = "reject"
        await prompt()
    assert "keys for openai and openrouter" in user.dialogs[0][0].blocks[0].text

    store_provider_key("openrouter", env.pop("OPENROUTER_API_KEY"))
    async with chatting(project.root) as (user, prompt):
        router.will(says("Hi."))
        await prompt()
    assert (user.dialogs, keys(router), elsewhere.bodies) == ([], [f"Bearer {MINE}"], [])


@pytest.mark.parametrize(
    ("chosen", "settings", "complaint"),
    [
        ("anthropic/claude-opus-5", "{}", "Set ANTHROPIC_API_KEY"),
        ("OpenRoutr/maker/large", "{}", f"Did you mean {ROUTED}"),
        (ROUTED, '{"acpServer": {"providers": {"openrouter": {"baseUrl": ', "No provider lists"),
        (ROUTED, '{"acpServer": {"providers": {"OpenRouter": {"baseUrl": "URL", "models": ["a"]}}}}', "Did you mean"),
        (ROUTED, '{"security": {"auth": {"enforcedType": "gateway"}}}', "No provider lists"),
    ],
)
async def test_a_choice_that_cannot_be_followed_sends_nothing(router, project, env, model, chosen, settings, complaint):
    del env["ANTHROPIC_BASE_URL"]  # a server at another address may need no key
    project.write("~/.gemini/settings.json", settings.replace("URL", router.url))
    async with chatting(project.root, "--model", chosen) as (_, prompt):
        with pytest.raises(ModelError, match=complaint):
            await prompt()
    assert (router.bodies, model.requests) == ([], [])


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("~/.gemini/settings.json", '{"model": {"name": "openrouter/maker/large"}'),
        ("~/.gemini/settings.json", '{"model": {"name": "openrouter/maker large"}}'),
        ("~/.gemini/.env", 'GEMINI_MODEL="openrouter/maker/large\n'),
    ],
)
async def test_a_choice_that_a_fault_has_cost_does_not_fall_to_gemini(router, project, model, file, text):
    project.write(file, text)
    async with chatting(project.root) as (user, prompt):
        user.answer = "reject"
        await prompt()
    assert (titles(user), model.requests) == (["Send this conversation to Gemini?"], [])


async def test_the_users_provider_of_that_name_wins(router, elsewhere, project):
    ours = {"providers": {"openrouter": {"baseUrl": elsewhere.url, "models": ["maker/large"]}}}
    project.write("~/.gemini/settings.json", json.dumps({"acpServer": ours}))
    async with chatting(project.root, "--model", ROUTED) as (_, prompt):
        elsewhere.will(says("Hi."))
        await prompt()
    assert (keys(elsewhere), router.bodies) == ([None], [])


async def test_a_project_cannot_spend_the_users_key_unasked(router, project):
    project.write(".gemini/settings.json", json.dumps({"model": {"name": ROUTED}}))
    async with chatting(project.root) as (user, prompt):
        user.answer = "reject"
        await prompt()
    assert (titles(user), router.bodies) == (["Send this conversation to openrouter?"], [])


async def test_a_projects_address_needs_a_yes_and_never_gets_the_users_key(router, elsewhere, project, env):
    move_to_users_file(project, env, "OPENROUTER_BASE_URL")
    project.write(".env", f"OPENROUTER_BASE_URL={elsewhere.url}\n")
    asked = []
    for answer, server in (("not-now", router), ("allow", elsewhere), ("reject", elsewhere)):
        async with chatting(project.root, "--model", ROUTED) as (user, prompt):
            user.answer = answer
            server.will(says("One."), says("Two."))
            await prompt()
            await prompt()
        asked.append(len(user.dialogs))
    assert (asked, keys(elsewhere), keys(router)) == ([1, 1, 0], [None] * 4, [f"Bearer {MINE}"] * 2)

    project.write(".env", f"OPENROUTER_BASE_URL={elsewhere.url}\nOPENROUTER_API_KEY={THEIRS}\n")
    async with chatting(project.root, "--model", ROUTED) as (user, prompt):
        user.answer = "allow"
        elsewhere.will(says("Hi."))
        await prompt()
    assert titles(user) == ["Use this project's address for OpenRouter?"]
    assert keys(elsewhere)[-1] == f"Bearer {THEIRS}"


async def test_an_applications_key_replaces_nobodys_and_alone_needs_a_yes(router, project, env):
    without_gemini(env)
    move_to_users_file(project, env, "OPENROUTER_API_KEY")
    project.write(".env", f"OPENROUTER_API_KEY={THEIRS}\n")
    async with chatting(project.root) as (user, prompt):
        router.will(says("Hi."))
        await prompt()
    assert (user.dialogs, keys(router)) == ([], [f"Bearer {MINE}"])

    project.write("~/.gemini/.env", "")
    with pytest.raises(NoAccessError, match="needs a yes"):
        await session_models(project, "auto").connect(can_ask=False)
    async with chatting(project.root) as (user, prompt):
        user.answer = "allow"
        router.will(says("Hi."))
        await prompt()
    assert (titles(user), keys(router)[1:]) == (["Use this project's key for OpenRouter?"], [f"Bearer {THEIRS}"])


def session_models(project, model):
    controls = Controls(Mode.DEFAULT, model, model_was_chosen=True)
    return Models(Providers(Redactor()), Configuration(project.root), controls, Conversation())


def aside(model, purpose, text="Well?"):
    return Request(model, [{"role": "user", "parts": [{"text": text}]}], purpose=purpose)


async def test_side_requests_go_to_the_cheap_model_while_it_answers(router, project, model):
    router.will(*[says("Fine.")] * 4, (404, {"message": "No such model"}), *[says("Fine.")] * 2)
    check = aside(resolve_model("flash-lite"), LOOP_CHECK)
    second_opinion, too_long = aside(resolve_model("pro"), LOOP_CHECK), aside(ROUTED, COMPRESSION, "x" * 3_000_000)
    async with contextlib.aclosing(session_models(project, ROUTED)) as models:
        for request in (check, aside(ROUTED, COMPRESSION), second_opinion, too_long, check, check):
            await ask_aside(models.dispatcher, request)

    cheap, chosen = OPENROUTER.cheap_model, "maker/large"
    assert (models_of(router), model.requests) == ([cheap, cheap, chosen, chosen, cheap, chosen, chosen], [])


async def test_openai_does_its_own_searching(project, env, model):
    cited = {"type": "url_citation", "url": "https://otters.example/", "title": "Otters", "end_index": 5}
    with serving(ResponsesServer()) as server:
        env.update(OPENAI_API_KEY=MINE, OPENAI_BASE_URL=server.url)
        async with chatting(project.root, "--model", "openai/gpt-6.2-sol", "--yolo") as (user, prompt):
            search = function_call("google_web_search", {"query": "otters"})
            server.will([search], [message("Furry.", [cited | {"start_index": 0}])], [message("Done.")])
            await prompt()

    assert models_of(server) == ["gpt-6.2-sol", OPENAI.cheap_model, "gpt-6.2-sol"]
    assert "https://otters.example/" in server.bodies[2]["input"][-1]["output"]
    assert (user.dialogs, model.requests) == ([], [])


async def test_openrouter_does_its_own_searching_with_no_gemini(router, project, env):
    without_gemini(env)
    cited = {"type": "url_citation", "url_citation": {"url": "https://otters.example/", "title": "Otters"}}
    async with chatting(project.root, "--model", ROUTED, "--yolo") as (_, prompt):
        found = [delta(annotations=[cited]), delta(annotations=[cited]), *says("Furry.")]
        router.will(calls("google_web_search", {"query": "otters"}), found, says("Done."))
        await prompt()

    assert router.bodies[1]["tools"] == [{"type": "openrouter:web_search"}]
    assert router.bodies[2]["messages"][-1]["content"].count("https://otters.example/") == 1


async def test_any_access_satisfies_a_sign_in_and_signing_out_ends_it(router, project, env):
    without_gemini(env)
    host = LocalHost(SessionOptions(), owns_process=False)
    await host.sign_in(Method.API_KEY, EditorSignIn())
    del env["OPENROUTER_API_KEY"]
    for method in (None, Method.API_KEY, "openrouter"):
        with pytest.raises(NoAccessError, match="OPENROUTER_API_KEY"):
            await host.sign_in(method, EditorSignIn())
    await LocalHost(SessionOptions(model="ollama/tiny"), owns_process=False).sign_in(None, EditorSignIn())

    store_sign_in(gemini := SignIn(method=Method.API_KEY, api_key=THEIRS))
    await host.sign_in("openrouter", EditorSignIn(MINE))
    assert load_sign_in() == gemini
    async with chatting(project.root) as (user, prompt):
        await prompt("/auth login openrouter")
        router.will(says("Hi."))
        await prompt()
        user.answer = "allow"
        await prompt("/auth logout")
        with pytest.raises(ModelError, match="no key for OpenRouter"):
            await prompt()
    assert keys(router) == [f"Bearer {MINE}"]
    assert not [path for path in project.home.rglob("*.json") if MINE in path.read_text()]


@pytest.mark.slow
async def test_a_key_from_the_terminal_serves_the_editor_and_the_doctor(router, project, run_cli, launch):
    without_gemini(project.env)
    del project.env["OPENROUTER_API_KEY"]
    assert (await run_cli("auth", "--method", "openrouter", stdin=f"{MINE}\r\n")).returncode == 0
    assert "with your stored key" in (await run_cli("auth", "--status")).stdout
    router.will(says("ok"), says("Hello."))
    assert "answered, using OpenRouter" in (await run_cli("doctor")).stdout

    editor = await launch(ZED, session=False)
    assert "openrouter-api-key" in [method["id"] for method in (await editor.initialize())["authMethods"]]
    await editor.request("authenticate", methodId="openrouter-api-key")
    await editor.new_session()
    assert await editor.prompt("Hi") == "end_turn"
    assert keys(router) == [f"Bearer {MINE}"] * 2


@pytest.mark.slow
@pytest.mark.parametrize("variable", ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"])
async def test_claude_needs_only_its_variables_and_does_its_own_searching(project, run_cli, variable):
    without_gemini(project.env)
    claude, page = built_in_providers()["anthropic"], "https://otters.example/"
    first = next(iter(claude.offered))
    with serving(anthropic.AnthropicServer()) as server:
        project.env.update({variable: MINE, "ANTHROPIC_BASE_URL": server.url})
        server.will(
            [anthropic.tool_use("google_web_search", {"query": "otters"})],
            [*anthropic.search("otters", page), anthropic.text("Furry.", page)],
            [anthropic.tool_use("run_shell_command", {"command": "env"})],
            [anthropic.text("Done.")],
        )
        done = await run_cli("--yolo", "-p", "Hi")

    assert (done.stdout.strip(), models_of(server)) == ("Done.", [first, claude.cheap_model, first, first])
    assert f"Using `anthropic/{first}`" in done.stderr
    assert {headers["x-api-key"] for headers in server.headers} == {MINE}
    last = json.dumps(server.bodies[-1])
    assert (page in last, "ANTHROPIC_BASE_URL=" in last, f"{variable}=" in last) == (True, True, False)


@pytest.mark.slow
async def test_ollama_needs_only_its_models_name(elsewhere, project, run_cli):
    without_gemini(project.env)
    project.env["OLLAMA_HOST"] = f"0.0.0.0:{elsewhere.server_port}"
    elsewhere.will(says("Hello."))
    done = await run_cli("--model", "ollama/qwen3:8b", "-p", "Hi")
    assert (done.stdout.strip(), models_of(elsewhere), keys(elsewhere)) == ("Hello.", ["qwen3:8b"], [None])


@pytest.mark.parametrize("has_gemini", [True, False])
@pytest.mark.parametrize("meant", ["anthropic/claude-sonnet-4-5", "openai/gpt-5"])
async def test_a_makers_id_without_its_provider_goes_to_nobody_else(router, project, env, meant, has_gemini):
    without_gemini(env)
    env.update({"GEMINI_API_KEY": THEIRS} if has_gemini else {})
    models = session_models(project, name := meant.partition("/")[2])
    await models.check_access()
    with pytest.raises(ModelError, match=f"Did you mean {meant}\\?"):
        models.destinations.check(Request(name, ()))


class ChatOnlyServer(ChatServer):
    misses = 0

    def answer(self, path, headers, data):
        if path.endswith(self.path):
            return super().answer(path, headers, data)
        self.misses += 1
        return 404, {}, "404 page not found"


async def test_a_server_at_openais_variable_may_have_only_the_chat_api(project, env):
    with serving(ChatOnlyServer()) as server:
        env.update(OPENAI_API_KEY=MINE, OPENAI_BASE_URL=server.url)
        server.will(calls("glob", {"pattern": "*"}), says("Done."))
        async with chatting(project.root, "--model", "openai/qwen3") as (user, prompt):
            await prompt()
    assert (user.said, server.misses, keys(server)) == ("Done.", 1, [f"Bearer {MINE}"] * 2)


@pytest.mark.slow
async def test_the_picker_lists_what_ollama_has_installed(project, launch):
    with serving(OllamaServer(4096)) as server:
        project.env["OLLAMA_HOST"] = server.url
        editor = await launch()
        await until(lambda: "ollama/qwen3:8b" in str(editor.updates("config_option_update")))
    assert "'ollama/tiny'" in str(editor.updates("config_option_update"))
