"""Pydantic's JSON Schema, cut down to what a model needs: it is sent with every request. Pure."""

from typing import Any

from acp_server.models.wire import Json

_NOISE = ("title", "$defs", "additionalProperties")


def compact_schema(schema: Json) -> Json:
    """Without references, titles or nullable unions."""
    definitions = schema.get("$defs", {})

    def compact(node: Json) -> Json:
        node = dict(node)
        choices = [choice for choice in node.pop("anyOf", ()) if choice != {"type": "null"}]
        if choices:
            node = (choices[0] if len(choices) == 1 else {"anyOf": [compact(choice) for choice in choices]}) | node
        if reference := node.pop("$ref", None):
            node = definitions[reference.rpartition("/")[2]] | node
        if "properties" in node:
            node["properties"] = {name: compact(value) for name, value in node["properties"].items()}
        if "items" in node:
            node["items"] = compact(node["items"])
        return {key: value for key, value in node.items() if not _is_noise(key, value)}

    return compact(schema)


def _is_noise(key: str, value: Any) -> bool:
    return key in _NOISE or (key == "default" and value in (None, "", [], {}))
