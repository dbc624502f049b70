"""Mends the calls of models that are careless with names and types, where only one thing can be meant. Pure."""

import json
import re
from collections.abc import Collection
from typing import Any, cast

from acp_server.models.tool_fitting import FittedTools
from acp_server.models.wire import FunctionCall, Json

_SPECIAL_TOKEN = re.compile(r"<\|[^|<>]*\|>")
_DECORATION = re.compile(r"functions?|tools?|default_api|assistant|to|commentary|analysis|final|json|\d+")
_KINDS = {bool: "boolean", int: "integer", float: "number", list: "array", dict: "object", type(None): "null"}
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


class CallRepair:
    def __init__(self, tools: FittedTools) -> None:
        self._tools = tools
        self._schemas = {declared["name"]: declared["parametersJsonSchema"] for declared in tools.declarations}

    @property
    def names(self) -> Collection[str]:
        return self._schemas.keys()

    def offered_name(self, written: str) -> str | None:
        """The tool that a name such as `functions.read_file:0` or `read_file<|channel|>commentary` stands for."""
        if (name := self._tools.sent_name(written)) in self._schemas:
            return name
        words = re.findall(r"[\w-]+", _SPECIAL_TOKEN.sub(" ", written))
        meant = {word for word in words if word in self._schemas or not _DECORATION.fullmatch(word)}
        if len(meant) != 1:
            return None
        word = meant.pop()
        alike = [word] if word in self._schemas else [name for name in self._schemas if name.lower() == word.lower()]
        return alike[0] if len(alike) == 1 else None

    def call(self, written: str, arguments: object) -> FunctionCall:
        """The call in our names. What is past mending goes to the gate as it came, and it tells the model so."""
        name = self.offered_name(written)
        for _ in range(2):  # some servers encode the arguments twice
            arguments = parsed(arguments.strip() or "{}", arguments) if isinstance(arguments, str) else arguments
        args = _decoded(arguments, self._schemas[name]) if name else arguments
        return self._tools.own_call({"name": name or written, "args": cast(Json, args)})


def parsed(text: str, otherwise: object = None) -> Any:
    try:
        value = json.loads(text, strict=False)  # models leave line breaks unescaped
        json.dumps(value, allow_nan=False)  # Python reads NaN, which would spoil every later request
    except (ValueError, RecursionError):
        return otherwise
    return value


def _decoded(value: object, schema: object) -> object:
    """The value, with JSON text read wherever the schema takes no string, and takes what the text holds."""
    forms = _forms(schema)
    kinds = {kind for form in forms for kind in _listed(form.get("type", "string"))}
    if isinstance(value, str) and "string" not in kinds:
        read = parsed(_PYTHON_WORDS.get(value.strip(), value), value)
        kind = _KINDS.get(type(read))
        value = read if kind in kinds or (kind == "integer" and "number" in kinds) else value
    if isinstance(value, list):
        items = {"anyOf": [form["items"] for form in forms if "items" in form]}
        return [_decoded(item, items) for item in value] if items["anyOf"] else value
    if isinstance(value, dict):
        return {key: _decoded_member(key, member, forms) for key, member in value.items()}
    return value


def _decoded_member(key: str, value: object, forms: list[Json]) -> object:
    choices = [form["properties"][key] for form in forms if key in form.get("properties", ())]
    return _decoded(value, {"anyOf": choices}) if choices else value


def _forms(schema: object) -> list[Json]:
    """Each plain schema that a value may fit."""
    if not isinstance(schema, dict):
        return [{}]
    inner = [form for key in ("anyOf", "oneOf", "allOf") for choice in schema.get(key, ()) for form in _forms(choice)]
    return [schema, *inner] if "type" in schema or not inner else inner


def _listed(kinds: str | list[str]) -> list[str]:
    return [kinds] if isinstance(kinds, str) else kinds
