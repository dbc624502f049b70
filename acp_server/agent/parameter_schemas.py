"""The JSON Schema of a tool's parameters, kept small, since it is sent with every request. Pure."""

from collections.abc import Iterable
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from acp_server.models.wire import Json

_NOISE = ("title", "$defs", "additionalProperties", "discriminator")
_TYPES = {str: "string", bool: "boolean", int: "integer"}
_BOUNDS = {
    "string": {"min_length": "minLength", "max_length": "maxLength"},
    "array": {"min_length": "minItems", "max_length": "maxItems"},
    "integer": {"ge": "minimum", "le": "maximum"},
}
_OTHER_CONSTRAINTS = ("gt", "lt", "multiple_of", "pattern")


class _NotPlainError(Exception):
    pass


def schema_for(params: type[BaseModel]) -> Json:
    """Plain types are written out here, since pydantic would first build each tool's validator: 30 ms at the start."""
    try:
        return _plain_schema(params)
    except _NotPlainError:
        return compact_schema(params.model_json_schema())


def _plain_schema(params: type[BaseModel]) -> Json:
    properties, required = {}, []
    for name, field in params.model_fields.items():
        extras = {"description": field.description, "default": None if field.is_required() else field.default}
        if field.default_factory:
            del extras["default"]
        given = {key: value for key, value in extras.items() if value not in (None, "", [], ())}
        properties[field.alias or name] = _schema_of(field.annotation, field.metadata) | given
        required += [field.alias or name] * field.is_required()
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def _schema_of(annotation: Any, constraints: Iterable[object] = ()) -> Json:
    origin, arguments = get_origin(annotation), [each for each in get_args(annotation) if each not in (NoneType, ...)]
    schema: Json
    if origin is Annotated or (origin in (Union, UnionType) and len(arguments) == 1):
        return _schema_of(arguments[0], [*constraints, *arguments[1:]])
    if origin in (list, tuple) and len(arguments) == 1:
        schema = {"type": "array", "items": _schema_of(arguments[0])}
    elif origin is Literal and len(arguments) > 1 and all(type(each) is str for each in arguments):
        schema = {"type": "string", "enum": arguments}
    elif annotation in _TYPES:
        schema = {"type": _TYPES[annotation]}
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        schema = _plain_schema(annotation)
    else:
        raise _NotPlainError
    for constraint in constraints:
        if any(getattr(constraint, name, None) is not None for name in _OTHER_CONSTRAINTS):
            raise _NotPlainError
        bounds = ((key, getattr(constraint, name, None)) for name, key in _BOUNDS.get(schema["type"], {}).items())
        schema |= {key: bound for key, bound in bounds if bound is not None}
    return schema


def compact_schema(schema: Json) -> Json:
    """Pydantic's schema without references, titles and nullable unions."""
    definitions = schema.get("$defs", {})

    def compact(node: Json) -> Json:
        node = dict(node)
        if reference := node.pop("$ref", None):
            return compact(definitions[reference.rpartition("/")[2]] | node)
        choices = [choice for key in ("anyOf", "oneOf") for choice in node.pop(key, ()) if choice != {"type": "null"}]
        if len(choices) == 1:
            return compact(choices[0] | node)
        if choices:
            node = {"anyOf": [compact(choice) for choice in choices]} | node
        if "prefixItems" in node:
            node["prefixItems"] = [compact(item) for item in node["prefixItems"]]
        if "properties" in node:
            node["properties"] = {name: compact(value) for name, value in node["properties"].items()}
        if "items" in node:
            node["items"] = compact(node["items"])
        return {key: value for key, value in node.items() if not _is_noise(key, value)}

    return compact(schema)


def _is_noise(key: str, value: Any) -> bool:
    return key in _NOISE or (key == "default" and value in (None, "", [], {}))
