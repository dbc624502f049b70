"""Anthropic's Messages API, through its real SDK and a strict server on loopback."""

import json

import pytest
from pydantic import BaseModel, Field

from acp_server.base.network import Network
from acp_server.config.sections.acp_server import Provider, ProviderModel
from acp_server.features.web.grounded import marked
from acp_server.models.anthropic.endpoint import MAX_PAUSES, Endpoint
from acp_server.models.anthropic.messages import MAX_IMAGE_CHARACTERS
from acp_server.models.available import OwnModel
from acp_server.models.errors import Fault, ModelError
from acp_server.models.reply import Ending, Reply
from acp_server.models.side_requests import ask_aside_for
from acp_server.models.wire import UNSIGNED, Request, opaque_part
from tests.support.anthropic import (
    BROKEN_OFF,
    REDACTED_THINKING,
    AnthropicServer,
    failure,
    search,
    stop,
    stream_error,
    text,
    thinking,
    tool_use,
)
from tests.support.anthropic.rules import DAMAGED

KEY = "made-up-key-for-claude"
NEWEST, BUDGETED = "claude-opus-5-6", "claude-haiku-4-5"
MODELS = [NEWEST, BUDGETED, "claude-sonnet-4-0", "claude-opus-4-6", "claude-opus-4-8", "claude-fable-5"]
TOOLS = [{"name": "look", "description": "Looks."}]
FINE = [text("Fine.")]


def user(*parts):
    return {"role": "user", "parts": [{"text": part} if isinstance(part, str) else part for part in parts]}


def said(*parts):
    return {"role": "model", "parts": list(parts)}


def call(name="look", **fields):
    return {"functionCall": {"name": name, "args": {}, **fields}}


def result(output="Seen.", *media, key="output"):
    return {"functionResponse": {"name": "look", "response": {key: output}, "parts": list(media)}}


def medium(kind, data="QUJD"):
    return {"inlineData": {"mimeType": kind, "data": data}}


def kinds(message):
    return [block["type"] for block in message["content"]]


GO = user("Go.")


class Claude(AnthropicServer):
    """The server, and our side of it as a `Model`."""

    def __init__(self):
        super().__init__()
        self.endpoint, self.chunks = Endpoint(self.url, KEY, Network.of({})), []

    async def stream(self, request):
        provider = Provider(api="anthropic", baseUrl=self.url, models=[request.model])
        model = OwnModel(f"work/{request.model}", request.model, ProviderModel(), provider)
        async for chunk in self.endpoint.stream(request, model):
            self.chunks.append(chunk)
            yield chunk

    async def ask(self, scripted, *contents, model=NEWEST, **fields):
        self.will(scripted)
        reply = Reply()
        async for chunk in self.stream(Request(model, contents or [GO], **{"declarations": TOOLS} | fields)):
            reply.add(chunk)
        return reply


@pytest.fixture
async def claude():
    server = Claude()
    yield server
    await server.endpoint.aclose()
    server.close()
    assert not server.refusals


@pytest.mark.slow
async def test_claude_reads_a_file_and_its_thinking_outlives_the_process(claude, project, launch):
    provider = {"api": "anthropic", "baseUrl": f"{claude.url}/v1", "apiKeyEnv": "WORK_KEY", "models": [BUDGETED]}
    project.write("~/.gemini/settings.json", json.dumps({"acpServer": {"providers": {"work": provider}}}))
    project.write("a.txt", "alpha\n")
    project.env |= {"WORK_KEY": KEY, "GEMINI_MODEL": f"work/{BUDGETED}", "ANTHROPIC_LOG": "debug"}
    project.env |= {"ANTHROPIC_AUTH_TOKEN": "not-meant", "ANTHROPIC_CUSTOM_HEADERS": "X-Team: not-meant"}
    claude.will(
        [thinking("Look first."), tool_use("read_file", {"file_path": "a.txt"})], [text("It says alpha.")], FINE
    )
    editor = await launch()

    assert await editor.prompt("What is in a.txt?") == "end_turn"

    assert (editor.thought, editor.said) == ("Look first.", "It says alpha.")
    assert "alpha" in claude.bodies[1]["messages"][-1]["content"][0]["content"]
    assert claude.headers[0]["x-api-key"] == KEY
    assert "not-meant" not in str(claude.headers)
    await editor.close()
    assert "What is in" not in editor.stderr

    later = await launch(session=False)
    await later.initialize()
    await later.request("session/load", sessionId=editor.session_id, cwd=str(project.root), mcpServers=[])
    assert await later.prompt("Thanks.", session=editor.session_id) == "end_turn"
    assert kinds(claude.bodies[2]["messages"][1]) == ["thinking", "tool_use"]


@pytest.mark.parametrize("model", MODELS)
async def test_thinking_is_shown_and_goes_back_signed_and_in_its_place(claude, model):
    blocks = [thinking("Look first."), REDACTED_THINKING, text("Looking."), tool_use("look", {"at": "é"})]

    reply = await claude.ask(blocks, model=model, system="Be brief.")
    await claude.ask(FINE, GO, said(*reply.parts), user(result()), model=model, system="Be brief.")

    assert reply.parts[0] == {"text": "Look first.", "thought": True}
    assert (reply.text, reply.ending) == ("Looking.", Ending.COMPLETE)
    sent = claude.bodies[1]["messages"][1]
    assert kinds(sent) == ["thinking", "redacted_thinking", "text", "tool_use"]
    assert sent["content"][3] == {"type": "tool_use", "id": "toolu_01000003", "name": "look", "input": {"at": "é"}}
    assert claude.bodies[1]["thinking"] == claude.bodies[0]["thinking"]


async def test_usage_counts_the_whole_input(claude):
    await claude.ask(FINE)

    assert claude.chunks[-1]["usageMetadata"] == {
        "promptTokenCount": 900,
        "cachedContentTokenCount": 600,
        "cacheWriteTokenCount": 200,
        "candidatesTokenCount": 10,
        "thoughtsTokenCount": 20,
    }


async def test_thinking_is_left_out_once_what_it_was_bound_to_has_changed(claude):
    history = [GO]
    for system in ("One.", "Two.", "Two."):
        reply = await claude.ask([thinking("Hm."), tool_use("look", {})], *history, system=system)
        history += [said(*reply.parts), user(result())]

    assert [kinds(message) for message in claude.bodies[2]["messages"][1::2]] == [
        ["tool_use"],
        ["thinking", "tool_use"],
    ]


async def test_a_model_with_a_budget_takes_over_in_mid_turn_and_thinks_again_in_the_next(claude):
    foreign = opaque_part("anthropic:other/claude", {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"})
    turn = [GO, said(foreign, call() | {"thoughtSignature": UNSIGNED}), user(result())]

    await claude.ask(FINE, *turn, model=BUDGETED)
    await claude.ask(FINE, *turn, said({"text": "Fine."}), GO, model=BUDGETED)

    assert ["thinking" in body for body in claude.bodies] == [False, True]


@pytest.mark.parametrize("model", MODELS)
async def test_each_model_is_sent_only_the_settings_that_it_takes(claude, model):
    config = {"temperature": 1.5, "topP": 0.5, "thinkingConfig": {"thinkingLevel": "minimal"}}
    for mode in ("", "ANY", "NONE"):
        await claude.ask(FINE, model=model, tool_mode=mode, config=config)
    await claude.ask(FINE, model=model, config={"maxOutputTokens": 1000})

    free, forced, barred, short = claude.bodies
    assert free["thinking"].get("budget_tokens") == 2048 or free["output_config"] == {"effort": "low"}
    assert forced.get("tool_choice") == (None if model == NEWEST else {"type": "any"})
    assert (barred["tool_choice"], short["max_tokens"]) == ({"type": "none"}, 1000)


async def test_a_history_made_elsewhere_is_fitted(claude):
    schema = {"anyOf": [{"properties": {"$top": {"type": "integer"}}}]}
    calls = [call("a.b", id="a:0", args={"$top": 1}), call(id="same"), call(id="same"), {"text": "After."}]
    results = user(result(" "), result("", key="error"), result("No.", medium("image/png"), key="error"))
    history = [user(" "), said({"text": "\n"}), GO, said(*calls), results, said({"text": "I"})]

    reply = await claude.ask(
        [tool_use("a_b", {"_top": 2})], *history, declarations=[{"name": "a.b", "parametersJsonSchema": schema}]
    )
    await claude.ask(FINE, *history, declarations=())

    assert {"name": "a.b", "args": {"$top": 2}}.items() <= reply.parts[0]["functionCall"].items()
    assert kinds(claude.bodies[0]["messages"][2]) == ["text", "tool_use", "tool_use", "tool_use"]
    assert "[Called a.b with" in str(claude.bodies[1])


async def test_images_and_pdfs_are_sent_in_prompts_and_results_and_other_media_are_named(claude):
    huge = medium("image/png", "A" * (MAX_IMAGE_CHARACTERS + 4))
    media = [medium("image/PNG"), medium("application/pdf"), medium("image/heic"), medium("audio/wav")]

    await claude.ask(FINE, user("See.", *media, huge), said(call()), user(result("Seen.", *media)), model=BUDGETED)

    prompt, _, results = claude.bodies[0]["messages"]
    assert kinds(prompt) == [*kinds(results["content"][0]), "text"] == ["text", "image", "document", *["text"] * 3]
    assert "audio/wav was left out" in prompt["content"][4]["text"]


async def test_an_image_that_the_api_refuses_is_left_out_from_then_on(claude):
    history = [user("See.", medium("image/png")), said(call()), user(result("Seen.", medium("image/png", DAMAGED)))]

    await claude.ask(FINE, *history)
    await claude.ask(FINE, *history)

    assert claude.refusals.pop().startswith("messages.2.content.0.tool_result.content.1.image")
    assert [str(body).count("'image'") for body in claude.bodies] == [2, 1, 1]


async def test_cache_marks_end_the_opening_and_the_history_and_bridge_a_long_step(claude):
    def marks(body):
        holders = [{"content": body.get("system", [])}, *body["messages"]]
        return [at for at, holder in enumerate(holders) if "cache_control" in holder["content"][-1]]

    for count in (1, 10):
        await claude.ask(FINE, GO, said(*[call()] * count), user(*[result()] * count), system="Be brief.")
    await claude.ask(FINE, system="Be brief.", declarations=(), aside=True)

    assert list(map(marks, claude.bodies)) == [[0, 3], [0, 1, 3], []]


class Count(BaseModel):
    count: int = Field(ge=0)


@pytest.mark.parametrize(("model", "is_enforced"), [(NEWEST, True), (BUDGETED, True), ("claude-sonnet-4-0", False)])
async def test_a_side_request_is_held_to_its_schema_where_the_model_can_be(claude, model, is_enforced):
    claude.will([text('{"count": 3}')])

    assert await ask_aside_for(Count, claude, Request(model, [GO], config={"temperature": 0})) == Count(count=3)
    assert ("output_config" in claude.bodies[0], "thinking" in claude.bodies[0]) == (is_enforced, False)


async def test_a_schema_that_is_refused_is_still_asked_for_in_words(claude):
    claude.will(failure(400, "invalid_request_error", "Schema is too complex."), [text('{"count": 3}')])

    assert await ask_aside_for(Count, claude, Request(NEWEST, [GO])) == Count(count=3)
    assert "output_config" not in claude.bodies[1]
    assert '"count"' in claude.bodies[1]["system"][0]["text"]


@pytest.mark.parametrize(
    ("blocks", "ending"),
    [
        ([text("No"), stop("refusal")], Ending.REFUSED),
        ([text("So"), stop("stop_sequence")], Ending.COMPLETE),
        ([tool_use("look", '{"at": "ha'), stop("max_tokens")], Ending.MAX_TOKENS),
        ([text("So"), stop("model_context_window_exceeded")], Ending.MAX_TOKENS),
        ([text("So"), tool_use("look", '{"at": "ha')], Ending.BROKEN),
        ([text("{"), stop("schema_enforcement_failed")], Ending.BROKEN),
        ([text("So"), BROKEN_OFF], Ending.BROKEN),
        ([thinking("Hm.")], Ending.EMPTY),
        ([text("So"), stop("something_new")], Ending.UNKNOWN),
    ],
)
async def test_each_way_to_stop(claude, blocks, ending):
    reply = await claude.ask(blocks)

    assert reply.ending is ending
    assert not any("functionCall" in part for part in reply.parts)


def invalid(message):
    return failure(400, "invalid_request_error", message)


@pytest.mark.parametrize(
    ("scripted", "fault", "details"),
    [
        (failure(529, "overloaded_error", "Overloaded"), Fault.PASSING, {"status": 529}),
        ([text("So"), stream_error("overloaded_error", "Overloaded")], Fault.PASSING, {"status": 529}),
        ([stream_error("invalid_request_error", "No.")], Fault.INVALID, {"status": 400}),
        ([{"type": "tool_use", "input": {}}], Fault.PASSING, {}),
        (failure(429, "rate_limit_error", "Too many tokens a minute.", retry_after="7"), Fault.PASSING, {"wait": 7}),
        (failure(401, "authentication_error", f"invalid x-api-key {KEY}"), Fault.ACCESS, {}),
        (invalid("Your credit balance is too low to access the Anthropic API."), Fault.QUOTA, {}),
        (invalid("You have reached your specified workspace API usage limits."), Fault.QUOTA, {}),
        (invalid("messages.1.content.0: Invalid `signature` in `thinking` block"), Fault.SIGNATURE, {}),
        (invalid("messages.1.content.0: Invalid `data` in `redacted_thinking` block"), Fault.SIGNATURE, {}),
        (invalid("prompt is too long: 210 tokens > 200 maximum"), Fault.OVERFLOW, {"tokens": 210, "limit": 200}),
        (invalid("input length and `max_tokens` exceed context limit: 190 + 16 > 200"), Fault.OVERFLOW, {"limit": 184}),
        (failure(413, "request_too_large", "Request exceeds the maximum size"), Fault.OVERFLOW, {}),
        (invalid("messages.9.content.9.image.source: No such place."), Fault.INVALID, {}),
    ],
)
async def test_each_error_is_understood(claude, scripted, fault, details):
    with pytest.raises(ModelError) as caught:
        await claude.ask(scripted)

    assert caught.value.fault is fault
    assert details.items() <= vars(caught.value).items()
    assert KEY not in str(caught.value)


SEARCH = {"declarations": (), "builtin_tools": [{"googleSearch": {}}], "aside": True, "model": BUDGETED}


async def test_a_search_goes_on_after_a_pause_and_cites_its_sources(claude):
    one, two, unused = (f"https://{name}.example/" for name in ("one", "two", "unused"))
    claude.will([text("Voilà."), *search("otters", unused, two, one), stop("pause_turn")])

    reply = await claude.ask([text("They "), text("swim", one), text(" and "), text("dive", two, one)], **SEARCH)

    assert kinds(claude.bodies[1]["messages"][-1]) == ["text", "server_tool_use", "web_search_tool_result"]
    assert marked(reply.parts, reply.grounding) == "Voilà.\n\nThey swim[1] and dive[2][1]"
    assert [source["web"]["uri"] for source in reply.grounding["groundingChunks"]] == [one, two]
    assert (reply.grounding["webSearchQueries"], reply.usage.input) == (["otters"], 1800)


async def test_a_search_that_pauses_without_end_is_given_up(claude):
    paused = [*search("otters"), stop("pause_turn")]
    claude.will(*[paused] * MAX_PAUSES)

    assert (await claude.ask(paused, **SEARCH)).reason == "pause_turn"


@pytest.mark.slow
async def test_with_only_a_key_claude_searches_with_its_own_tool(claude, project, launch, model):
    project.env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": claude.url, "GEMINI_MODEL": f"anthropic/{NEWEST}"}
    found = [*search("otters", "https://one.example/"), text("They swim.", "https://one.example/")]
    claude.will([thinking("Hm."), tool_use("google_web_search", {"query": "otters"})], found, FINE)
    editor = await launch(mode="yolo")

    assert await editor.prompt("What do otters do?") == "end_turn"

    *_, reply, results = claude.bodies[2]["messages"]
    assert kinds(reply) == ["thinking", "tool_use"]
    assert "They swim.[1]" in results["content"][0]["content"]
    assert "https://one.example/" in results["content"][0]["content"]
    assert not model.requests
