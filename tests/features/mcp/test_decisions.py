"""The pure parts: which servers run, schemas, names and a prompt's arguments."""

from pathlib import Path

import pytest

from acp_server.config.extension import Extension
from acp_server.config.settings import Settings
from acp_server.features.mcp.declarations import MAX_NAME, SchemaError, repaired, valid_name
from acp_server.features.mcp.prompts import arguments_of
from acp_server.features.mcp.servers import gather

SERVERS = {"mcpServers": {"local": {"command": "x"}, "remote": {"url": "http://127.0.0.1/"}}}


@pytest.mark.parametrize(
    ("more", "trusted", "started"),
    [
        ({}, True, "local remote editor"),
        ({}, False, "remote editor"),
        ({"mcp": {"excluded": ["LOCAL"]}}, True, "remote editor"),
        ({"mcp": {"allowed": []}, "admin": {"mcp": {"requiredConfig": {"must": {"command": "y"}}}}}, True, "must"),
        ({"admin": {"mcp": {"config": {"remote": {"url": "http://127.0.0.1/a"}}}}}, True, "remote"),
        ({"mcpServers": {"on": {"command": "x"}, "off": {"command": "x", "disabled": True}}}, True, "on editor"),
        ({"admin": {"mcp": {"enabled": False}}}, True, ""),
    ],
)
def test_which_servers_start(more, trusted, started):
    specs = gather(Settings.model_validate(SERVERS | more), (), {"editor": {"command": "x"}}, trusted=trusted)
    assert [spec.name for spec in specs if not spec.off] == started.split()


def test_settings_narrow_an_extensions_server():
    extension = Extension("e", "1", Path(), mcp_servers={"s": {"command": "x", "includeTools": ["a", "b"]}})
    own = {"includeTools": ["b", "c"], "env": {"TOKEN": "$UNSET", "PORT": 80}}
    [spec] = gather(Settings.model_validate({"mcpServers": {"s": own}}), [extension], {}, trusted=True)
    assert (spec.config.command, spec.config.include_tools) == ("x", ("b",))
    assert spec.config.env == {"TOKEN": "", "PORT": "80"}


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ({"type": "ARRAY"}, {"type": "array", "items": {}}),
        ({"type": "int", "minimum": "1", "required": True}, {"type": "integer"}),
        ({"$ref": "#/$defs/tree"}, {"properties": {"child": {}}}),
        ({"$ref": "#/nowhere", "description": "d"}, {"description": "d"}),
        ({"anyOf": ["string"], "default": "a"}, {"anyOf": [{"type": "string"}]}),
    ],
)
def test_a_schema_is_repaired(written, sent):
    definitions = {"tree": {"properties": {"child": {"$ref": "#/$defs/tree"}}}}
    schema = {"$defs": definitions, "properties": {"p": written}, "required": ["p", "absent"]}
    assert repaired(schema) == {"type": "object", "properties": {"p": sent}, "required": ["p"]}


def test_references_that_multiply_are_refused():
    definitions = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 9} for n in range(9)}
    with pytest.raises(SchemaError):
        repaired({"$defs": definitions, "$ref": "#/$defs/0"})


def test_long_names_stay_apart():
    names = {valid_name(f"{'a' * 50}{middle}{'z' * 50}") for middle in "xyé"}
    assert [len(name) for name in names] == [MAX_NAME] * 3


@pytest.mark.parametrize(
    ("text", "given"),
    [('--b="x y" one', {"a": "one", "b": "x y"}), ("one don't stop", {"a": "one", "b": "don't stop"})],
)
def test_a_prompts_arguments(text, given):
    assert arguments_of(text, [{"name": "a"}, {"name": "b"}]) == given
