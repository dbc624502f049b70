"""Checking one layer of settings value by value, and merging the layers. Pure."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from pydantic import ValidationError

from acp_server.base.values import value_type
from acp_server.config.keys import KEYS, has_quiet_keys_under, keys_under, needs_no_mention
from acp_server.config.sections.base import Mark, Merge
from acp_server.config.validation import explain

MAX_DEPTH = 64
_VARIABLE = re.compile(r"\$(?:(?P<bare>\w+)|\{(?P<braced>\w+)(?::-(?P<fallback>[^}$]*))?\})", re.ASCII)


class Scope(Enum):
    SYSTEM_DEFAULTS = auto()
    USER = auto()
    PROJECT = auto()
    SYSTEM = auto()
    PROCESS = auto()  # a variable or a flag


@dataclass
class Layer:
    source: str
    scope: Scope
    values: dict[str, Any] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)  # why a key's value was left out
    misplaced: list[str] = field(default_factory=list)  # keys that this layer may not set
    unread: list[str] = field(default_factory=list)

    @property
    def lost_a_guard(self) -> bool:
        return any(Mark.GUARD in KEYS[key].marks for name in self.faults for key in keys_under(name) or [name])


@value_type
class Value:
    value: Any
    sources: tuple[str, ...]
    scope: Scope | None = None  # of the last source


def check_layer(
    source: str,
    scope: Scope,
    written: Mapping[str, Any],
    env: Mapping[str, str] | None = None,
    users_env: Mapping[str, str] | None = None,
) -> Layer:
    """A layer of the valid values.

    Variables are expanded if `env` is given. A key that no project may set is not filled in by one either.
    """
    layer = Layer(source, scope)
    for key, value in _entries(written, ""):
        if key in KEYS and _may_set(scope, KEYS[key].marks):
            is_users = users_env is not None and Mark.NOT_PROJECT in KEYS[key].marks
            _take(layer, key, value, users_env if is_users else env)
        elif key in KEYS:
            layer.misplaced.append(key)
        elif keys_under(key):
            layer.faults[key] = "Input should be an object, in braces"
        elif value not in ({}, []) and not needs_no_mention(key, value):
            layer.unread.append(key)
    return layer


def _entries(written: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in written.items():
        key = prefix + name
        if isinstance(value, dict) and (keys_under(key) or has_quiet_keys_under(key)):
            yield from _entries(value, f"{key}.")
        elif value is not None:
            yield key, value


def _may_set(scope: Scope, marks: frozenset[Mark]) -> bool:
    if Mark.SYSTEM_ONLY in marks:
        return scope is Scope.SYSTEM
    return not (scope is Scope.PROJECT and Mark.NOT_PROJECT in marks)


def _take(layer: Layer, key: str, value: Any, env: Mapping[str, str] | None) -> None:
    """One bad entry of a merged object, such as one MCP server, does not cost the others."""
    by_name = KEYS[key].merge is Merge.BY_NAME and isinstance(value, dict)
    for piece in [{name: entry} for name, entry in value.items()] if by_name else [value]:
        try:
            valid = KEYS[key].validate(piece if env is None else expand(piece, env))
        except ValidationError as error:
            layer.faults[key] = "; ".join(filter(None, [layer.faults.get(key), explain(error)]))
        except RecursionError:
            layer.faults[key] = f"It is nested more than {MAX_DEPTH} deep"
        else:
            layer.values[key] = {**layer.values.get(key, {}), **valid} if by_name else valid


def expand(value: Any, env: Mapping[str, str]) -> Any:
    """Fill in `$NAME`, `${NAME}` and `${NAME:-fallback}` in every string. One that is not set stays as written."""

    def lookup(found: re.Match[str]) -> str:
        name = found["bare"] or found["braced"]
        return env.get(name, found[0]) if found["fallback"] is None else env.get(name) or found["fallback"]

    return each_string(value, lambda _key, text: _VARIABLE.sub(lookup, text))


def each_string(value: Any, change: Callable[[str, str], str], key: str = "", depth: int = 0) -> Any:
    """A copy with `change(key, text)` in place of each string. Raises `RecursionError` past `MAX_DEPTH`."""
    if depth > MAX_DEPTH:
        raise RecursionError
    match value:
        case str():
            return change(key, value)
        case list() | tuple():
            return [each_string(item, change, key, depth + 1) for item in value]
        case dict():
            return {name: each_string(item, change, name, depth + 1) for name, item in value.items()}
    return value


def merge(layers: Iterable[Layer]) -> dict[str, Value]:
    """The keys that any layer sets. Give the lowest layer first."""
    merged: dict[str, Value] = {}
    for layer in layers:
        for key, value in layer.values.items():
            below = merged.get(key) or Value(KEYS[key].field.default, ())
            match KEYS[key].merge:
                case Merge.UNION:
                    value = tuple(dict.fromkeys((*below.value, *value)))
                case Merge.CONCAT:
                    value = (*below.value, *value)
                case Merge.BY_NAME:
                    value = {**below.value, **value}
            sources = (*below.sources, layer.source) if KEYS[key].merge else (layer.source,)
            merged[key] = Value(value, sources, layer.scope)
    return merged
