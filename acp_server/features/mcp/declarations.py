"""Other people's tools, as declarations that the model's API accepts: one bad one would fail every request. Pure."""

import dataclasses
import hashlib
import json
import math
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from acp_server.agent.tool import Tool, ToolError
from acp_server.models.wire import Json

MAX_NAME = 63
MAX_DESCRIPTION = 20_000
MAX_SCHEMA_DEPTH = 32
MAX_SCHEMA_NODES = 5_000
_TYPES = {name: name for name in ("string", "number", "integer", "boolean", "array", "object", "null")}
_TYPES |= {"str": "string", "float": "number", "int": "integer", "bool": "boolean", "list": "array", "dict": "object"}
_TEXTS = ("description", "title", "format", "pattern", "x-mcp-header")
_NUMBERS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_COUNTS = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_CHOICES = ("anyOf", "oneOf", "allOf", "prefixItems")


class SchemaError(Exception):
    """A schema that is past repair."""


def valid_name(wanted: str) -> str:
    name = re.sub(r"[^A-Za-z0-9_.:-]", "_", wanted)
    return name if len(name) <= MAX_NAME else _marked(name, wanted)


def unique(tools: Iterable[Tool]) -> list[Tool]:
    """Where names meet, the first keeps its own."""
    named: dict[str, Tool] = {}
    for tool in tools:
        while tool.name in named:
            tool = _renamed(tool, _marked(tool.name, repr((tool.name, tool.mcp_server, tool.mcp_tool))))
        named[tool.name] = tool
    return list(named.values())


def declaration(name: str, description: object, schema: Json) -> Json:
    text = description[:MAX_DESCRIPTION].strip() if isinstance(description, str) else ""
    return {"name": name, "description": text or name, "parametersJsonSchema": schema}


def checked_arguments(name: str, args: Json, schema: Json) -> Json:
    """The tool's owner judges the values. This only spares the user a question about a call that cannot work."""
    required, known = schema.get("required", ()), schema["properties"]
    if missing := [key for key in required if key not in args]:
        raise ToolError(f"Bad arguments for {name}: {', '.join(missing)} must be given.")

    def unmeant(key: str, value: Any) -> bool:
        if key not in known:
            return key == "wait_for_previous"
        return value is None and key not in required and "null" not in known[key].get("type", "null")

    return {key: value for key, value in args.items() if not unmeant(key, value)}


def repaired(schema: Any) -> Json:
    """An object schema without references, holding only keywords that are well formed."""
    if schema is None:
        schema = {}
    if not isinstance(schema, dict):
        raise SchemaError("its schema is not an object")
    result = _Repair(schema).node(schema, ("#",), 0)
    if "object" not in result.get("type", "object"):
        raise SchemaError("its schema does not describe an object")
    try:
        json.dumps(result, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        raise SchemaError("its schema holds a value that JSON cannot carry") from None
    return {"properties": {}} | result | {"type": "object"}


class _Repair:
    def __init__(self, root: Json) -> None:
        self._root = root
        self._room = MAX_SCHEMA_NODES

    def node(self, node: Any, following: tuple[str, ...], depth: int) -> Json:
        """`following` holds the references being expanded: one that comes round again stands for any value."""
        self._room -= 1
        if depth > MAX_SCHEMA_DEPTH or self._room < 0:
            raise SchemaError(f"its schema is over {MAX_SCHEMA_DEPTH} deep or has over {MAX_SCHEMA_NODES} parts")
        if not isinstance(node, dict):
            return _type_of(node)
        if isinstance(reference := node.get("$ref"), str) and reference not in following:
            rest = {key: value for key, value in node.items() if key != "$ref"}
            return self.node(self._target(reference) | rest, (*following, reference), depth + 1)

        def inner(value: Any) -> Json:
            return self.node(value, following, depth + 1)

        result = _type_of(node.get("type")) | {key: value for key, value in node.items() if _is_sound(key, value)}
        result |= {
            key: list(map(inner, node[key])) for key in _CHOICES if isinstance(node.get(key), list) and node[key]
        }
        if "anyOf" in result:
            result.pop("default", None)  # Vertex AI refuses the two together
        if isinstance(properties := node.get("properties"), dict):
            result["properties"] = {name: inner(value) for name, value in properties.items()}
            result |= _required(node.get("required"), properties)
        if "array" in result.get("type", ""):
            result["items"] = inner(node.get("items"))
        if isinstance(node.get("additionalProperties"), dict):
            result["additionalProperties"] = inner(node["additionalProperties"])
        return result

    def _target(self, reference: str) -> Json:
        """One that leads nowhere, or to another document, stands for any value."""
        found: Any = self._root if reference.startswith("#/") else None
        for step in unquote(reference).split("/")[1:]:
            if isinstance(found, list):
                found = {str(index): item for index, item in enumerate(found)}
            found = found.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(found, dict) else None
        return found if isinstance(found, dict) else {}


def _type_of(written: Any) -> Json:
    names = [name.lower() for name in (written if isinstance(written, list) else [written]) if isinstance(name, str)]
    known = list(dict.fromkeys(_TYPES[name] for name in names if name in _TYPES))
    return {"type": known if len(known) > 1 else known[0]} if known else {}


def _required(written: Any, properties: Json) -> Json:
    names = [name for name in properties if name in written] if isinstance(written, list) else []
    return {"required": names} if names else {}


def _is_sound(key: str, value: Any) -> bool:
    if key in _TEXTS:
        return isinstance(value, str)
    if key in _NUMBERS:
        return type(value) is int or (type(value) is float and math.isfinite(value))
    if key in _COUNTS:
        return type(value) is int and value >= 0
    if key == "enum":
        return isinstance(value, list) and bool(value)
    return key in ("const", "default") and value is not None


def _marked(name: str, identity: str) -> str:
    mark = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:6]
    room = MAX_NAME - len(mark) - 1
    kept = name if len(name) <= room else name[: room // 2] + name[-(room // 2) :]
    return f"{kept}_{mark}"


def _renamed(tool: Tool, name: str) -> Tool:
    return dataclasses.replace(tool, name=name, declare=lambda: tool.declare() | {"name": name})
