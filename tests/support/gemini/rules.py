"""The API's rules for a request. They come from its documentation and from bug reports, not from the live service."""

import json
import re

from tests.support.gemini.request import parts_of

FUNCTION_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.:-]{0,63}")
MOST_FUNCTIONS = 512
PART_KINDS = {"text", "inlineData", "fileData", "functionCall", "functionResponse"}


def broken_rules(request, signatures):
    try:
        json.dumps(request.body, ensure_ascii=False).encode()
    except ValueError as error:  # includes lone surrogates
        yield f"Invalid JSON payload received: {error}"
        return
    yield from _declaration_faults(request)
    yield from _turn_faults(request.contents)
    for content in request.contents:
        for part in content.get("parts", []):
            yield from _part_faults(part, signatures)
            yield from _nested_media_faults(part.get("functionResponse", {}), request.model or "")


def _turn_faults(contents):
    if not contents or contents[-1].get("role", "user") != "user":
        yield "The request must end with a user turn."
    unanswered = []
    for index, content in enumerate(contents):
        where, role, parts = f"contents[{index}]", content.get("role", "user"), content.get("parts", [])
        calls, responses = parts_of(content, "functionCall"), parts_of(content, "functionResponse")
        if not parts:
            yield f"{where}.parts must not be empty."
        if role not in ("user", "model") or (calls and role != "model") or (responses and role != "user"):
            yield f"{where} has the wrong role, {role}."
        if not all(FUNCTION_NAME.fullmatch(function.get("name", "")) for function in (*calls, *responses)):
            yield f"{where} has an invalid function name."
        if _identities(responses) != unanswered:
            yield f"{where}: function responses {_identities(responses)} do not match the calls {unanswered}."
        if responses and len(responses) != len(parts):
            yield f"{where} has other parts beside its function responses."
        if calls and not next(part for part in parts if "functionCall" in part).get("thoughtSignature"):
            yield f"{where}: function call is missing a thought_signature."
        unanswered = _identities(calls)


def _identities(functions):
    return [(function.get("name"), function.get("id")) for function in functions]


def _part_faults(part, signatures):
    if len(PART_KINDS & part.keys()) != 1:
        yield f"A part must hold exactly one kind of data, not {sorted(part)}."
    if part.get("thoughtSignature") and (fault := signatures.fault(part)):
        yield fault
    if "functionResponse" in part:
        result = part["functionResponse"].get("response") or {}
        if not result or not all(key in ("output", "error") and isinstance(result[key], str) for key in result):
            yield f"A function's result must be a string under output or error, not {result!s:.100}."


def _nested_media_faults(response, model):
    for part in response.get("parts", []):
        kind = part.get("inlineData", {}).get("mimeType", "")
        if model.startswith(("gemini-1.", "gemini-2.", "gemma-")):
            yield "Multimodal function responses are not supported for this model."
        elif not kind.startswith(("image/", "application/pdf")):
            yield f"Unsupported MIME type in a function response: {kind}."


def _declaration_faults(request):
    if any(not tool or tool.get("functionDeclarations") == [] for tool in request.body.get("tools", [])):
        yield "functionDeclarations must not be empty."
    names = request.tools
    if len(names) > MOST_FUNCTIONS:
        yield f"At most {MOST_FUNCTIONS} function declarations can be specified."
    if len(set(names)) < len(names):
        yield "Duplicate function declaration found."
    for declaration in request.declarations:
        name, schema = declaration["name"], declaration.get("parametersJsonSchema", {"type": "object"})
        if not FUNCTION_NAME.fullmatch(name):
            yield f"Invalid function name {name!r}."
        if "parameters" in declaration or schema.get("type") != "object":
            yield f"{name}: the parameters must be a parametersJsonSchema of type object."
        yield from _schema_faults(schema, schema, name)


def _schema_faults(schema, root, where):
    if not isinstance(schema, dict):
        return
    if "$ref" in schema and not _resolves(schema["$ref"], root):
        yield f"{where}: dangling $ref {schema['$ref']}."
    if not schema.keys() & {"type", "$ref", "anyOf", "oneOf", "allOf"}:
        yield f"{where}: the schema has no type."
    if "array" in schema.get("type", "") and not schema.keys() & {"items", "prefixItems"}:
        yield f"{where}: the array has no items."
    for name, child in _subschemas(schema):
        yield from _schema_faults(child, root, f"{where}.{name}")


def _subschemas(schema):
    for keyword in ("properties", "$defs", "definitions"):
        yield from schema.get(keyword, {}).items()
    for keyword in ("anyOf", "oneOf", "allOf", "prefixItems"):
        yield from enumerate(schema.get(keyword, []))
    yield "items", schema.get("items")


def _resolves(reference, root):
    origin, *steps = reference.split("/")
    for step in steps:
        root = root.get(step) if isinstance(root, dict) else None
    return origin == "#" and root is not None
