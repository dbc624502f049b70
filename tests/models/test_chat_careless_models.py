"""What local models write in place of a well-formed call."""

import json

import pytest

from acp_server.models.chat.incoming import ReplyTranslator
from acp_server.models.chat.quirks import Quirks
from acp_server.models.reply import Ending, Reply
from acp_server.models.tool_fitting import OPENAI_RULES, fit_tools
from tests.support.chat_server import calls, delta, says

TEXT, COUNT = {"type": "string"}, {"type": "integer"}
PARAMETERS = {
    "path": TEXT,
    "lines": {"anyOf": [COUNT, {"type": "null"}]},
    "all": {"type": "boolean"},
    "steps": {"type": "array", "items": {"type": "object", "properties": {"n": COUNT, "note": TEXT}}},
    "either": {"type": ["string", "array"], "items": TEXT},
}
TOOLS = fit_tools(
    [{"name": name, "parametersJsonSchema": {"properties": PARAMETERS}} for name in ("look", "notes.find")],
    OPENAI_RULES,
)
LOOK = {"name": "look", "args": {"path": "a.txt", "lines": 2}}
AS_JSON = json.dumps({"name": "look", "arguments": LOOK["args"]})
AS_TAGS = "<function=look>\n<parameter=path>\na.txt\n</parameter>\n<parameter=lines>\n2\n</parameter>\n</function>"
WRAPPED = f"<tool_call>\n{AS_JSON}\n</tool_call>"


def received(events, quirks=None):
    """The reply, and the words that the user saw as the answer."""
    translation, reply = ReplyTranslator(TOOLS, quirks or Quirks("chat:a/b")), Reply()
    parts = [part for event in events for part in reply.add(translation.add(event))] + reply.add(translation.end())
    return reply, "".join(part.get("text", "") for part in parts if not part.get("thought"))


def made(events):
    return [part["functionCall"] for part in received(events)[0].parts if "functionCall" in part]


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        ({"steps": '[{"n": "1", "note": "2"}]'}, {"steps": [{"n": 1, "note": "2"}]}),
        ({"steps": ['{"n": 1}'], "all": "True", "lines": "null"}, {"steps": [{"n": 1}], "all": True, "lines": None}),
        (json.dumps('{"path": "a"}'), {"path": "a"}),
        *((same, same) for same in [{"path": "[1]", "either": "[1]", "other": "1"}, {"steps": "{}", "lines": "1.5"}]),
    ],
)
def test_json_text_is_read_only_where_the_schema_takes_no_string(sent, meant):
    assert made(calls("look", sent))[0]["args"] == meant


@pytest.mark.parametrize(
    ("written", "name"),
    [
        *((each, "look") for each in ("look<|channel|>commentary", "functions.look:0", " Look()", "default_api:look")),
        *((each, "notes.find") for each in ("notes_find", "notes.find", "functions.notes_find")),
        *((each, each) for each in ("other.look", "look notes_find", "lock")),
    ],
)
def test_a_decorated_name_is_forgiven_and_another_name_is_not(written, name):
    assert made(calls(written, {}))[0]["name"] == name


@pytest.mark.parametrize(
    ("text", "count"),
    [
        (WRAPPED, 1),
        (f"\n<tool_call>\n{AS_TAGS}\n</tool_call>\n{WRAPPED}", 2),
        (f"{AS_TAGS}\n</tool_call>", 1),
        (f"<tool_call>[{AS_JSON}, {AS_JSON}]", 2),
        (f"<function=look>{json.dumps(LOOK['args'])}</function>", 1),
        (json.dumps({"name": "look", "parameters": LOOK["args"]}, indent=2), 1),
        (f"<think>Hm.</think>\n{WRAPPED}", 1),
    ],
)
def test_an_answer_that_is_nothing_but_calls_is_run_and_not_shown(text, count):
    for events in (says(text), says(*text)):
        assert made(events) == [LOOK] * count
        assert not received(events)[1].strip()


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        (f"Write it so:\n```xml\n{WRAPPED}\n```", Ending.COMPLETE),
        (f"So:\n````\n```\n{WRAPPED}\n```\n````\n", Ending.COMPLETE),
        (f"It sent `<tool_call>{AS_JSON}</tool_call>`.", Ending.COMPLETE),
        (f"> <tool_call>{AS_JSON}</tool_call>", Ending.COMPLETE),
        ("A <tool_call> tag holds a call.", Ending.COMPLETE),
        ('{"name": "Ada", "arguments": {}}', Ending.COMPLETE),
        ('{"name": "look", "description": "Looks.", "parameters": {}}', Ending.COMPLETE),
        (f"A call looks like this:\n{WRAPPED}", Ending.CALL_AS_TEXT),
        (f"{WRAPPED}\nThat is how it looks.", Ending.CALL_AS_TEXT),
        (f"```json\n{AS_JSON}\n```", Ending.CALL_AS_TEXT),
        ('<tool_call>{"name": "look", "arguments": {"path": ', Ending.CALL_AS_TEXT),
        (AS_TAGS.replace("</parameter>", "", 1), Ending.CALL_AS_TEXT),
    ],
)
def test_any_other_answer_is_shown_and_never_run(text, ending):
    for events in (says(text), says(*text)):
        reply, shown = received(events)
        assert (made(events), shown, reply.ending) == ([], text, ending)


def test_a_call_in_reasoning_or_in_a_reply_that_was_cut_is_not_run():
    assert not made([delta(reasoning_content=WRAPPED), *says("No.")])
    assert not made(says(f"{WRAPPED}</think>No."))
    assert not made(says(WRAPPED, finish="length"))


def test_a_model_that_closes_a_tag_alone_is_expected_to_for_as_long_as_it_does():
    quirks = Quirks("chat:a/b")

    replies = [received(says(*pieces), quirks) for pieces in [("Hm.", "</think>", "A.")] * 2 + [("B", ".")] * 2]

    assert [(reply.text, shown) for reply, shown in replies] == [("A.", "Hm.A."), ("A.", "A."), *[("B.", "B.")] * 2]
    assert not quirks.opens_thinking
