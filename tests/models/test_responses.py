"""OpenAI's Responses API, through the real client library and a strict server on loopback."""

import json

import pytest
from pydantic import BaseModel

from acp_server.base.network import Network
from acp_server.config.sections.acp_server import Provider
from acp_server.features.web.grounded import marked
from acp_server.models.available import OwnModel
from acp_server.models.errors import Fault, ModelError
from acp_server.models.reply import Ending, Reply, Usage
from acp_server.models.responses.endpoint import Endpoint
from acp_server.models.side_requests import ask_aside_for
from acp_server.models.wire import Request
from tests.support.a2a import chatting
from tests.support.gemini import read, say, think, together
from tests.support.responses_server import (
    BROKEN_OFF,
    ResponsesServer,
    failed,
    function_call,
    incomplete,
    message,
    reasoning,
    refusal,
)

KEY = "made-up-key-for-responses"
MODELS = {"gpt-5.5": {"reasoningEffort": True, "inputs": ["image", "pdf"]}, "gpt-5.2": {"reasoningEffort": True}}
ASKED = [{"role": "user", "parts": [{"text": "How many?"}]}]


class Count(BaseModel):
    count: int


@pytest.fixture
def server(project):
    server = ResponsesServer()
    server.provider = {"api": "responses", "baseUrl": server.url, "models": {**MODELS, "gpt-4.1": {}}}
    project.write("~/.gemini/settings.json", json.dumps({"acpServer": {"providers": {"work": server.provider}}}))
    yield server
    server.close()
    assert not server.refusals


class Direct:
    def __init__(self, server):
        self.endpoint, self.provider = Endpoint(server.url, KEY, Network.of({})), Provider(**server.provider)

    def stream(self, request):
        name = request.model
        return self.endpoint.stream(request, OwnModel(f"work/{name}", name, self.provider.models[name], self.provider))

    async def ask(self, contents=ASKED, model="gpt-5.5", **fields):
        reply = Reply()
        async for chunk in self.stream(Request(model, contents, **fields)):
            reply.add(chunk)
        return reply


@pytest.fixture
async def direct(server):
    direct = Direct(server)
    yield direct
    await direct.endpoint.aclose()


def kinds(body):
    return [item.get("type") or item["role"] for item in body["input"]]


async def test_reasoning_and_phase_go_back_to_their_model_and_to_no_other(server, project, model, env):
    project.write("a.txt", "alpha\n")
    looks = [function_call("read_file", {"file_path": "a.txt"}), function_call("read_file", '{"file_path": ')]
    server.will(
        [reasoning("Look first."), message("I will look.", phase="commentary"), *looks],
        [reasoning(), message("It says alpha.", phase="final_answer")],
        [message("Yes.")],
        [message("Still yes.")],
    )
    async with chatting(project.root, "-m", "work/gpt-5.5") as (_, prompt):
        assert await prompt("What is in a.txt?") == "end_turn"
        await prompt("/model gemini-2.5-pro")
        model.will(together(think("Hm."), read("a.txt")), say("Agreed."))
        await prompt("And you?")
        for name in ("gpt-5.2", "gpt-5.5"):
            await prompt(f"/model work/{name}")
            assert await prompt("Sure?") == "end_turn"

    first, second, other, back = server.bodies
    assert kinds(second) == ["user", "reasoning", "message", *["function_call"] * 2, *["function_call_output"] * 2]
    assert second["input"][2]["phase"] == "commentary"
    assert "alpha" in second["input"][5]["output"]
    assert first["prompt_cache_key"] == back["prompt_cache_key"]
    assert back["input"][:7] == second["input"]
    assert kinds(back).count("reasoning") == 2
    assert "gAAAA" not in str(other) + str(model.turns[-1].contents)


async def test_reasoning_that_the_api_no_longer_takes_is_dropped(server, project, env):
    stale = {"code": "invalid_encrypted_content", "message": "The encrypted content could not be verified."}
    server.will([reasoning(), function_call("glob", {"pattern": "*"})], (400, stale), [message("Done.")])
    async with chatting(project.root, "-m", "work/gpt-5.5") as (_, prompt):
        assert await prompt() == "end_turn"
    assert kinds(server.bodies[-1]) == ["user", "function_call", "function_call_output"]


async def test_a_reply_has_its_thoughts_words_and_usage(server, direct):
    server.will([reasoning("First thought.", "Second."), message("There are three.")])
    reply = await direct.ask()
    assert reply.parts[0] == {"text": "First thought.\n\nSecond.", "thought": True}
    assert (reply.text, reply.ending, reply.usage) == ("There are three.", Ending.COMPLETE, Usage(900, 600, 10, 20))
    assert server.headers[0]["authorization"] == f"Bearer {KEY}"


async def test_reasoning_that_led_to_nothing_is_not_sent_back(server, direct):
    server.will([message("So."), reasoning()], [message("Yes.")])
    reply = await direct.ask()
    await direct.ask([*ASKED, {"role": "model", "parts": reply.parts}, *ASKED])
    assert kinds(server.bodies[1]) == ["user", "assistant", "user"]


@pytest.mark.parametrize(
    ("items", "ending"),
    [
        ([message("Half"), incomplete("max_output_tokens")], Ending.MAX_TOKENS),
        ([incomplete("content_filter")], Ending.REFUSED),
        ([refusal("I cannot help with that.")], Ending.REFUSED),
        ([message("Half"), incomplete("max_messages")], Ending.UNKNOWN),
        ([message("Half"), BROKEN_OFF], Ending.BROKEN),
        ([reasoning("Hm.")], Ending.EMPTY),
    ],
)
async def test_how_a_reply_ends(server, direct, items, ending):
    server.will(items)
    assert (await direct.ask()).ending is ending


TOO_LONG = {"code": "context_length_exceeded", "message": "Your input exceeds the context window of this model."}


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ((400, TOO_LONG), Fault.OVERFLOW),
        ([failed(*TOO_LONG.values())], Fault.OVERFLOW),
        ([{"type": "error", "error": TOO_LONG}], Fault.OVERFLOW),
        ([{"type": "error", "error": {"type": "invalid_request_error", "message": "No."}}], Fault.INVALID),
        ([{"type": "error", "code": "server_error", "message": "Oops."}], Fault.PASSING),
        ([message("Half"), failed("rate_limit_exceeded", "Slow down.")], Fault.PASSING),
        ([failed("invalid_prompt", f"Not with {KEY}.")], Fault.INVALID),
        ([failed("insufficient_quota", "Pay.")], Fault.QUOTA),
        ([{"type": "response.output_text.delta", "delta": 5}], Fault.PASSING),
        ((401, {"message": f"Incorrect API key provided: {KEY}."}), Fault.ACCESS),
    ],
)
async def test_what_an_error_means(server, direct, reply, fault):
    server.will(reply)
    with pytest.raises(ModelError) as caught:
        await direct.ask()
    assert caught.value.fault is fault
    assert KEY not in str(caught.value)


async def test_each_model_gets_the_parameters_that_it_takes(server, direct):
    config = {"temperature": 0, "topP": 1, "maxOutputTokens": 5, "seed": 1, "thinkingConfig": {"thinkingLevel": "low"}}
    tools = [{"name": "mcp_a.b", "parametersJsonSchema": {"oneOf": [{"properties": {"x": {"type": "string"}}}]}}]
    server.will([function_call("mcp_a_b", {})], [message("Three.")])
    reply = await direct.ask(config=config, declarations=tools, tool_mode="ANY")
    await direct.ask(model="gpt-4.1", config=config, tool_mode="NONE")
    thinking, plain = server.bodies
    assert (thinking["reasoning"], thinking["tool_choice"]) == ({"summary": "auto", "effort": "low"}, "required")
    assert (plain["temperature"], plain["max_output_tokens"]) == (0, 16)
    assert reply.parts[0]["functionCall"]["name"] == "mcp_a.b"


async def test_an_account_that_gets_no_summaries_is_asked_for_them_once(server, direct):
    unverified = (400, {"message": "Your organization must be verified to generate reasoning summaries."})
    server.will(unverified, [message("Three.")], [message("Four.")], unverified)
    assert [(await direct.ask()).text for _ in range(2)] == ["Three.", "Four."]
    assert ["reasoning" in body for body in server.bodies] == [True, False, False]
    with pytest.raises(ModelError):
        await direct.ask()


async def test_images_and_pdfs_go_in_prompts_and_in_results(server, direct):
    media = [
        {"inlineData": {"mimeType": kind, "data": "AAAA"}} for kind in ("image/png", "application/pdf", "audio/wav")
    ]
    result = {"name": "read_file", "response": {"output": "Here."}, "parts": media}
    server.will([message("Seen.")])
    await direct.ask(
        [
            {"role": "user", "parts": media},
            {"role": "model", "parts": [{"functionCall": {"name": "read_file"}}]},
            {"role": "user", "parts": [{"functionResponse": result}]},
        ]
    )
    prompt, _, output = server.bodies[0]["input"]
    assert [piece["type"] for piece in prompt["content"]] == ["input_image", "input_file", "input_text"]
    assert output["output"] == [{"type": "input_text", "text": "Here."}, *prompt["content"]]


async def test_a_side_request_gets_its_shape(server, direct):
    server.will([reasoning(), message('{"count": 3}')])
    assert await ask_aside_for(Count, direct, Request("gpt-5.5", ASKED)) == Count(count=3)
    assert server.bodies[0]["text"]["format"]["schema"] == Count.model_json_schema()


async def test_a_search_is_answered_with_its_sources(server, direct):
    def cited(site, end):
        return {"type": "url_citation", "url": f"https://{site}.example/", "title": site, "end_index": end}

    answer = message("Größe: 3. Früher: 2.", [cited("a", 9), cited("b", 20), cited("a", 20)])
    server.will([message("Später. "), {"type": "web_search_call"}, answer])
    reply = await direct.ask(builtin_tools=[{"googleSearch": {}}])
    assert server.bodies[0]["tools"] == [{"type": "web_search"}]
    assert marked(reply.parts, reply.grounding) == "Später. Größe: 3.[1] Früher: 2.[2][1]"
    assert [chunk["web"]["title"] for chunk in reply.grounding["groundingChunks"]] == ["a", "b"]
