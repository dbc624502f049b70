import random
import re

import pytest

from acp_server.models.tool_fitting import ANTHROPIC_RULES, GEMINI_RULES, OPENAI_RULES, fit_tools

TEXT = {"type": "string"}


def tool(name, **schema):
    return {"name": name, "description": "Does it.", "parametersJsonSchema": {"type": "object"} | schema}


def schema_for(rules, **schema):
    return fit_tools([tool("t", **schema)], rules).declarations[0]["parametersJsonSchema"]


@pytest.mark.parametrize("rules", [ANTHROPIC_RULES, GEMINI_RULES, OPENAI_RULES])
def test_what_fits_is_left_as_it_is_and_is_fitted_once(rules):
    tools = [tool("read_file", properties={"path": TEXT}, required=["path"])]

    assert fit_tools(tools, rules).declarations == tools
    assert fit_tools(tools, rules) is fit_tools(list(tools), rules)


def test_any_names_become_valid_stay_apart_and_come_back():
    dice = random.Random(1)
    for _ in range(100):
        pieces = ["a", "_", ".", ":", "7", "é", "x" * 62]
        names = sorted({"".join(dice.choices(pieces, k=dice.randint(1, 3))) for _ in range(20)})
        fitted = fit_tools([tool(name) for name in names], OPENAI_RULES)
        sent = [declared["name"] for declared in fitted.declarations]

        assert all(re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII) for name in sent)
        assert sent == [fitted.sent_name(name) for name in names]
        assert [fitted.own_call({"name": name})["name"] for name in sent] == names


def test_a_tool_that_only_the_history_knows_is_not_taken_for_another():
    fitted = fit_tools([tool("notes_find")], OPENAI_RULES)

    assert re.fullmatch("notes_find_[0-9a-f]{6}", fitted.sent_name("notes.find"))
    assert fitted.sent_name("") == "_"


def test_alternatives_at_the_top_become_one_object():
    by_id = {"properties": {"kind": {"const": "id"}, "id": TEXT}, "required": ["kind", "id"]}
    by_name = {"properties": {"kind": {"const": "name"}, "name": TEXT}, "required": ["kind", "name"]}
    always = {"properties": {"org": TEXT}, "required": ["org"]}

    assert schema_for(ANTHROPIC_RULES, oneOf=[by_id, by_name], allOf=[always, {}]) == {
        "type": "object",
        "properties": {"org": TEXT, "kind": {"anyOf": [{"const": "id"}, {"const": "name"}]}, "id": TEXT, "name": TEXT},
        "required": ["org", "kind"],
    }


def test_what_would_break_a_grammar_is_said_in_words():
    day = TEXT | {"pattern": r"\d+", "maxLength": 5000, "minLength": 1}
    schema = schema_for(OPENAI_RULES, properties={"pattern": {"type": "array", "items": {"anyOf": [day]}}})

    assert schema["properties"]["pattern"]["items"]["anyOf"] == [
        TEXT | {"minLength": 1, "description": r"(pattern: \d+, maxLength: 5000)"}
    ]


def test_a_parameter_that_anthropic_refuses_is_renamed_both_ways():
    fitted = fit_tools([tool("a.b", properties={"$top": TEXT}, required=["$top"])], ANTHROPIC_RULES)
    ours, theirs = {"name": "a.b", "args": {"$top": "1"}, "id": "x"}, {"name": "a_b", "args": {"_top": "1"}, "id": "x"}

    assert fitted.declarations == [tool("a_b", properties={"_top": TEXT}, required=["_top"])]
    assert (fitted.sent_call(ours), fitted.own_call(theirs)) == (theirs, ours)


def test_a_schema_without_a_type_gets_the_one_that_it_implies_or_every_one():
    untyped = {"a": {"enum": ["x"]}, "b": {"const": True}, "c": {"properties": {}}, "d": {"description": "Any."}}
    a, b, c, d = schema_for(GEMINI_RULES, properties=untyped)["properties"].values()

    assert (a["type"], b["type"], c["type"]) == ("string", "boolean", "object")
    assert {choice["type"] for choice in d["anyOf"]} == {"string", "number", "boolean", "object", "array", "null"}
