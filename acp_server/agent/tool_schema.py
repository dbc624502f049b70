"""Pydantic's JSON Schema, cut down to what a model needs: it is sent with every request. Pure."""

from typing import Any

from acp_server.models.wire import Json

_NOISE = ("title", "$defs", "additionalProperties", "discriminator")


def compact_schema(schema: Json) -> Json:
    """Drop references, titles and nullable unions."""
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
