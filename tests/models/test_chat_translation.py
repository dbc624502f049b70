import random

import pytest

from acp_server.config.sections.acp_server import ProviderModel
from acp_server.models.chat.incoming import ReplyTranslator
from acp_server.models.chat.outgoing import body_of
from acp_server.models.chat.quirks import Quirks
from acp_server.models.errors import Fault, ModelError
from acp_server.models.provider_http import from_server, reported
from acp_server.models.reply import Ending, Reply, Usage
from acp_server.models.tool_fitting import OPENAI_RULES, fit_tools
from acp_server.models.wire import Request
from tests.support.chat_server import broken_rules, delta, says

PICTURE = {"inlineData": {"mimeType": "image/png", "data": "AAAA"}}
CALL = {"functionCall": {"name": "look", "args": {"at": "é"}}, "thoughtSignature": "c2ln"}
HISTORY = [
    {"role": "user", "parts": [{"text": "One."}]},
    {"role": "user", "parts": [{"text": "Two."}]},
    {"role": "model", "parts": [{"text": "Private.", "thought": True, "thoughtSignature": "c2ln"}, CALL, CALL]},
    {
        "role": "user",
        "parts": [
            {"functionResponse": {"name": "look", "response": {"output": "Seen."}, "parts": [PICTURE]}},
            {"functionResponse": {"name": "look", "response": {"error": "Gone."}}},
        ],
    },
]


QUOTED_TAGS = ["Strip `</think>` off.", "So:\n```\n</think>\n```", "The tag </think> ends it.", "A <think>b</think>."]


def sent(request=None, **model):
    request = request or Request("a/b", HISTORY, "Be brief.", [{"name": "look"}])
    tools = fit_tools(request.declarations, OPENAI_RULES)
    body = body_of(request, "b", ProviderModel(**model), tools, Quirks.of(request.model))
    assert not list(broken_rules(body))
    return body


def received(events):
    translation, reply = ReplyTranslator(fit_tools((), OPENAI_RULES), Quirks("chat:a/b")), Reply()
    for event in events:
        reply.add(translation.add(event))
    reply.add(translation.end())
    return reply


def test_calls_get_ids_and_media_follows_their_results():
    body = sent(inputs=["image"])
    _, prompt, reply, seen, gone, media = body["messages"]
    assert prompt["content"] == "One.\n\nTwo."
    assert [call["function"]["arguments"] for call in reply["tool_calls"]] == ['{"at": "é"}'] * 2
    assert (seen["content"], gone["content"]) == ("Seen.", "Error: Gone.")
    assert media["content"][1]["image_url"]["url"] == "data:image/png;base64,AAAA"
    assert "c2ln" not in str(body)
    assert "Private" not in str(body)


def test_a_model_without_tools_or_eyes_is_told_in_words():
    body = sent(tools=False)
    assert "tools" not in body
    assert [message["role"] for message in body["messages"]] == ["system", "user", "assistant", "user"]
    assert "Seen." in body["messages"][-1]["content"]
    assert "image/png was left out" in body["messages"][-1]["content"]


def test_options_and_levels_are_sent_as_set_up():
    config = {"temperature": 0, "thinkingConfig": {"thinkingLevel": "low"}}
    request = Request("a/b", HISTORY, declarations=[{"name": "look"}], config=config, tool_mode="ANY")
    body = sent(request, reasoning_effort=True, options={"temperature": 1, "top_k": 5, "model": "other"})
    wanted = {"temperature": 0, "top_k": 5, "model": "b", "reasoning_effort": "low", "tool_choice": "required"}
    assert wanted.items() <= body.items()
    assert "reasoning_effort" not in sent(request)


@pytest.mark.parametrize(
    ("text", "thought", "answer"),
    [
        ("\n<think>a < b </thin</think>So <think> stays.", "a < b </thin", "So <think> stays."),
        ("<thing> is a tag", "", "<thing> is a tag"),
        ("<th", "", "<th"),
        ("<think>Cut short", "Cut short", ""),
        ("First a < b.\n</think>\nSo.", "First a < b.\n", "\nSo."),
        ("I should answer </think> Yes.", "I should answer ", " Yes."),
        ("\n</think>So.", "", "So."),
        *((text, "", text) for text in QUOTED_TAGS),
    ],
)
def test_reasoning_in_tags_is_found_wherever_chunks_are_cut(text, thought, answer):
    for seed in range(50):
        cuts = sorted(random.Random(seed).choices(range(len(text)), k=seed % 12))
        reply = received(says(*(text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True))))
        assert ("".join(part["text"] for part in reply.parts if part.get("thought")), reply.text) == (thought, answer)


def test_content_may_be_a_list_of_typed_pieces():
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    reply = received([delta(content=[thinking, {"type": "text", "text": "Two"}]), *says(".")])
    assert (reply.parts[0], reply.text) == ({"text": "Hm.", "thought": True}, "Two.")


@pytest.mark.parametrize("arguments", ['{"n": NaN}', '{"n": 1e999}'])
def test_a_number_that_json_cannot_carry_is_not_taken_as_an_argument(arguments):
    assert received([piece("f", arguments)]).parts[0]["functionCall"]["args"] == arguments


def piece(name=None, arguments=None, **fields):
    return delta(tool_calls=[{"function": {"name": name, "arguments": arguments}, **fields}])


@pytest.mark.parametrize(
    "events",
    [
        [piece("f", '{"n"', index=0, id="a"), piece("f", index=1, id="b"), piece(None, ":1}", index=0)],
        [piece("f", '{"n":1}', index=0, id="a"), piece("f", "{}", index=0, id="b")],
        [piece("f", '{"n"', id="a"), piece("f", ":1}", id="a"), piece("f", "", id="b")],
        [piece("f", {"n": 1}), piece("f", {})],
    ],
    ids=["interleaved", "one index", "repeated name", "no ids"],
)
def test_calls_are_put_together_however_a_server_numbers_them(events):
    reply = received([*events, delta("stop")])
    assert [part["functionCall"] for part in reply.parts] == [{"name": "f", "args": args} for args in ({"n": 1}, {})]


@pytest.mark.parametrize(
    ("finish", "ending"),
    [
        ("eos", Ending.COMPLETE),
        ("length", Ending.MAX_TOKENS),
        ("content_filter", Ending.REFUSED),
        (None, Ending.BROKEN),
    ],
)
def test_endings(finish, ending):
    assert received(says("Hi", finish=finish)).ending is ending


def test_reasoning_is_counted_apart_from_the_answer():
    details = {"prompt_tokens_details": {"cached_tokens": 4}, "completion_tokens_details": {"reasoning_tokens": 2}}
    assert received([{"usage": {"prompt_tokens": 9, "completion_tokens": 5, **details}}]).usage == Usage(9, 4, 3, 2)


@pytest.mark.parametrize("event", [[], {"choices": 3}, {"choices": [None]}, delta(content=7), delta(tool_calls=["x"])])
def test_a_malformed_event_is_worth_another_try(event):
    with pytest.raises(ModelError) as raised:
        received([event])
    assert raised.value.fault is Fault.PASSING


@pytest.mark.parametrize(
    ("message", "tokens", "limit"),
    [
        ("This model's maximum context length is 8192 tokens. However, your messages resulted in 9000", 9000, 8192),
        ("request (5000 tokens) exceeds the available context size (4096 tokens), try increasing it", 5000, 4096),
        ("Too much [context_length_exceeded]", 0, 0),
    ],
)
def test_an_overflow_gives_the_sizes_that_the_server_states(message, tokens, limit):
    error = from_server(400, message, "a/b")
    assert (error.fault, error.tokens, error.limit) == (Fault.OVERFLOW, tokens, limit)


@pytest.mark.parametrize("raw", ["Rate-limited upstream", '{"error": {"message": "Rate-limited upstream"}}'])
def test_a_routers_error_gives_the_providers_own_cause(raw):
    assert reported({"message": "Provider returned error", "metadata": {"raw": raw}}, None).startswith("Rate-limited")


@pytest.mark.parametrize(
    "event",
    [
        {"usage": {"prompt_tokens": 9, "prompt_cache_hit_tokens": 4}},
        {"choices": [{"delta": {}, "usage": {"prompt_tokens": 9, "cached_tokens": 4}}]},
        {"x_groq": {"usage": {"prompt_tokens": 9, "prompt_tokens_details": {"cached_tokens": 4}}}},
    ],
)
def test_cached_tokens_are_found_where_each_server_puts_them(event):
    usage = received([event]).usage
    assert (usage.input, usage.cached) == (9, 4)


@pytest.mark.parametrize(("own_key", "cost"), [(False, 0.25), (True, 0.75)])
def test_a_routers_own_cost_is_passed_on(own_key, cost):
    usage = {"cost": 0.25, "is_byok": own_key, "cost_details": {"upstream_inference_cost": 0.5}}
    chunk = ReplyTranslator(fit_tools((), OPENAI_RULES), Quirks("chat:a/b")).add({"usage": usage})
    assert chunk["usageMetadata"]["cost"] == cost
