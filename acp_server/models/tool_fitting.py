"""Tools' names and schemas in the form that an API takes, and its calls back in ours. Pure.

An API refuses a whole request for one tool that breaks its rules. What already fits is left as it is, and the same
tools always give the same result, so a cached prefix holds. The tool's owner still judges the arguments.
"""

import copy
import hashlib
import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from acp_server.base.values import value_type
from acp_server.models.wire import FunctionCall, Json

_MAX_NAME = 64
_MAX_REPEATS = 100  # llama.cpp writes a length out as that many rules of a grammar, and refuses a large grammar
_CHOICES = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_TOP = (*_CHOICES, "enum", "const", "not")
_TYPE_NAMES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}
_FLAT_VALUES = [{"type": name} for name in ("string", "number", "boolean", "object", "null")]
_ANY_VALUE = {"anyOf": [*_FLAT_VALUES, {"type": "array", "items": {"anyOf": _FLAT_VALUES}}]}
_LENGTHS = ("minLength", "maxLength", "minItems", "maxItems")


@value_type
class ToolRules:
    """What one API takes."""

    name_characters: str
    parameter_characters: str = ""  # empty where a parameter can have any name
    needs_types: bool = False  # whether a schema that names no type is refused
    builds_grammar: bool = False  # whether a server may compile the schema, and fail on a pattern or a length


GEMINI_RULES = ToolRules("A-Za-z0-9_.:-", needs_types=True)
ANTHROPIC_RULES = ToolRules("A-Za-z0-9_-", parameter_characters="A-Za-z0-9_.-")
OPENAI_RULES = ToolRules("A-Za-z0-9_-", needs_types=True, builds_grammar=True)  # also for every chat endpoint


class FittedTools:
    """One request's tools. It is shared between requests, so don't alter what it holds."""

    def __init__(self, declarations: Sequence[Json], rules: ToolRules) -> None:
        self._rules = rules
        self._names = _renaming([declared["name"] for declared in declarations], rules.name_characters)
        self._own_names = _reversed(self._names)
        self._parameters: dict[str, dict[str, str]] = {}
        #: Each has a `name`, a `description` and a `parametersJsonSchema` of type object.
        self.declarations = [self._fitted(declared) for declared in declarations]

    def sent_name(self, name: str) -> str:
        """The API's name for a tool, also for one in the history that is no longer offered, or never was."""
        return self._names.get(name) or _free_name(name, self._rules.name_characters, self._own_names)

    def sent_call(self, call: FunctionCall) -> FunctionCall:
        """A call from the history, in the API's names."""
        return _renamed(call, self.sent_name(call["name"]), self._parameters.get(call["name"]))

    def own_call(self, call: FunctionCall) -> FunctionCall:
        """A call from the API, in our names. An unknown name stays, and the gate tells the model so."""
        name = self._own_names.get(call["name"], call["name"])
        return _renamed(call, name, _reversed(self._parameters.get(name, {})))

    def _fitted(self, declared: Json) -> Json:
        schema = _one_object(declared.get("parametersJsonSchema") or {})
        if self._rules.needs_types:
            schema = _throughout(schema, _typed)
        if self._rules.builds_grammar:
            schema = _throughout(schema, _for_a_grammar)
        if characters := self._rules.parameter_characters:
            names = self._parameters[declared["name"]] = _renaming(schema["properties"], characters)
            schema["properties"] = {names[name]: inner for name, inner in schema["properties"].items()}
            if "required" in schema:
                schema["required"] = [names.get(name, name) for name in schema["required"]]
        name, description = self._names[declared["name"]], declared.get("description", "")
        return {"name": name, "description": description, "parametersJsonSchema": schema}


#: Searched by equality, which is instant for the same objects, where a key would encode every schema in every step.
_RECENT: deque[tuple[tuple[list[Json], ToolRules], FittedTools]] = deque(maxlen=8)


def fit_tools(declarations: Sequence[Json], rules: ToolRules) -> FittedTools:
    """The tools as an API takes them. The work is done once for each set of tools."""
    wanted = (list(declarations), rules)
    if not (fitted := next((tools for given, tools in _RECENT if given == wanted), None)):
        _RECENT.appendleft((wanted, fitted := FittedTools(copy.deepcopy(declarations), rules)))
    return fitted


def _renaming(names: Collection[str], characters: str) -> dict[str, str]:
    """A different, valid name for each. One that is valid already keeps its own."""
    renaming = {name: name for name in names if _free_name(name, characters, ()) == name}
    taken = set(renaming)
    for name in sorted(set(names) - taken):
        renaming[name] = _free_name(name, characters, taken)
        taken.add(renaming[name])
    return renaming


def _free_name(name: str, characters: str, taken: Collection[str]) -> str:
    fitted = re.sub(f"[^{characters}]", "_", name)
    if not re.match("[A-Za-z_]", fitted):  # Gemini insists, also behind a chat endpoint
        fitted = f"_{fitted}"
    while len(fitted) > _MAX_NAME or fitted in taken:
        mark = hashlib.sha256(f"{name} {fitted}".encode(errors="replace")).hexdigest()[:6]
        fitted = f"{fitted[: _MAX_NAME - len(mark) - 1]}_{mark}"
    return fitted


def _reversed(renaming: dict[str, str]) -> dict[str, str]:
    return {new: old for old, new in renaming.items()}


def _renamed(call: FunctionCall, name: str, parameters: dict[str, str] | None) -> FunctionCall:
    renamed = call.copy()
    renamed["name"] = name
    if parameters and isinstance(args := call.get("args"), dict):
        renamed["args"] = {parameters.get(key, key): value for key, value in args.items()}
    return renamed


def _one_object(schema: Json) -> Json:
    """The schema as a plain object. Alternatives at its top are merged into one that allows them all."""
    merged = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP}
    properties, required = dict(schema.get("properties", {})), list(schema.get("required", ()))
    for choice in _CHOICES:
        branches = [_one_object(branch) for branch in schema.get(choice, ()) if isinstance(branch, dict)]
        for name in dict.fromkeys(name for branch in branches for name in branch["properties"]):
            forms = _distinct(branch["properties"][name] for branch in branches if name in branch["properties"])
            properties[name] = properties.get(name) or (forms[0] if len(forms) == 1 else {"anyOf": forms})
        needs = [branch.get("required", ()) for branch in branches]
        agree = any if choice == "allOf" else all
        required += [name for need in needs for name in need if agree(name in other for other in needs)]
    merged |= {"type": "object", "properties": properties}
    return merged | {"required": _distinct(required)} if required else merged


def _distinct(values: Iterable[Any]) -> list[Any]:
    listed = list(values)
    return [value for index, value in enumerate(listed) if value not in listed[:index]]


def _throughout(schema: Any, fit: Callable[[Json], Json]) -> Any:
    """The schema with `fit` applied to it and to each schema inside it."""
    if not isinstance(schema, dict):
        return schema
    fitted = dict(schema)
    for key in fitted.keys() & {*_CHOICES, "prefixItems"}:
        fitted[key] = [_throughout(inner, fit) for inner in fitted[key]]
    for key in fitted.keys() & {"items", "additionalProperties"}:
        fitted[key] = _throughout(fitted[key], fit)
    for key in fitted.keys() & {"properties", "$defs"}:
        fitted[key] = {name: _throughout(inner, fit) for name, inner in fitted[key].items()}
    return fit(fitted)


def _typed(schema: Json) -> Json:
    """The schema with the type that it implies, or else with a choice of every type."""
    if schema.keys() & {"type", "$ref", *_CHOICES}:
        return schema
    if "properties" in schema:
        return {"type": "object"} | schema
    values = [schema["const"]] if "const" in schema else schema.get("enum", ())
    kinds = {_TYPE_NAMES.get(type(value), "null") for value in values}
    if len(kinds) == 1 and kinds != {"array"}:
        return {"type": kinds.pop()} | schema
    return {key: value for key, value in schema.items() if key != "default"} | _ANY_VALUE  # Vertex AI refuses both


def _for_a_grammar(schema: Json) -> Json:
    """The schema with its pattern and large lengths moved into its description.

    llama.cpp fails on a pattern without both anchors, and on many with them, such as one that holds `\\d`.
    """
    moved = [key for key in schema if key == "pattern" or (key in _LENGTHS and schema[key] > _MAX_REPEATS)]
    if not moved:
        return schema
    limits = ", ".join(f"{key}: {schema[key]}" for key in moved)
    description = f"{schema.get('description', '')} ({limits})".lstrip()
    return {key: value for key, value in schema.items() if key not in moved} | {"description": description}
