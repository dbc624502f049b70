"""What the Messages API refuses, from its documentation, its SDK's types and recorded traffic."""

import base64
import hashlib
import json
import re

THINKING = ("thinking", "redacted_thinking")
_PARAMETERS = {
    *("model", "max_tokens", "messages", "system", "stream", "tools", "tool_choice", "thinking", "output_config"),
    *("temperature", "top_p", "top_k", "stop_sequences", "cache_control", "metadata", "container", "service_tier"),
    *("context_management", "mcp_servers"),
}
#: The fields that a block must have, and those that it may have.
_BLOCKS = {
    "text": ({"text"}, {"citations", "cache_control"}),
    "image": ({"source"}, {"cache_control"}),
    "document": ({"source"}, {"title", "citations", "cache_control"}),
    "thinking": ({"thinking", "signature"}, set()),
    "redacted_thinking": ({"data"}, set()),
    "tool_use": ({"id", "name", "input"}, {"caller", "cache_control"}),
    "tool_result": ({"tool_use_id"}, {"content", "is_error", "cache_control"}),
}
_SERVERS_BLOCKS = re.compile(r"\w+_tool_(use|result)|compaction|tool_(reference|addition)")
_MEDIA = {"image": ("image/jpeg", "image/png", "image/gif", "image/webp"), "document": ("application/pdf",)}
_UNENFORCEABLE = {"minimum", "maximum", "minLength", "maxLength", "maxItems"}
_NAME = re.compile(r"[A-Za-z0-9_-]{1,128}")
DAMAGED = base64.b64encode(b"not an image").decode()


def version(model):
    major, minor = re.search(r"-(\d)(?:-(\d)\b)?", model).groups(default="0")
    return int(major), int(minor)


def thinks(body):
    return "thinking" in body or version(body["model"]) >= (5, 0)


def prefixes(body):
    """Digests of what a thinking block is bound to, in each message and then in the reply."""
    digest = hashlib.sha256()
    for piece in ([body.get("tools"), body.get("system")], *body["messages"]):
        unmarked = json.loads(json.dumps(piece), object_hook=lambda each: each | {"cache_control": None})
        digest.update(json.dumps(unmarked, sort_keys=True).encode())
        yield digest.hexdigest() if version(body["model"]) > (5, 0) else None


def broken_rules(body, signed):
    """`signed` gives, for each signature that was issued, its model, its text and its prefix."""
    yield from (f"{name}: Extra inputs are not permitted" for name in body.keys() - _PARAMETERS)
    yield from _broken_by_settings(body)
    yield from _broken_by_tools(body)
    yield from _broken_by_order(body)
    yield from _broken_by_thinking(body, signed)
    for at, message in enumerate([*body["messages"], {"content": body.get("system", [])}]):
        for index, block in enumerate(_blocks(message)):
            yield from _broken_by_block(block, f"messages.{at}.content.{index}")
    if json.dumps(body).count('"cache_control": {') > 4:
        yield "A maximum of 4 blocks with cache_control may be provided."


def _blocks(holder):
    content = holder.get("content", [])
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _broken_by_settings(body):
    model, thinking, output = version(body["model"]), body.get("thinking", {}), body.get("output_config", {})
    sampling = body.keys() & {"temperature", "top_p", "top_k"}
    is_forced, has_budget = body.get("tool_choice", {}).get("type") in ("any", "tool"), "budget_tokens" in thinking
    rules = {
        "max_tokens is too large": body["max_tokens"] > (128_000 if model >= (4, 6) else 64_000),
        "This model does not take that type of thinking": model > (4, 6) if has_budget else thinking and model < (4, 6),
        "budget_tokens is out of range": has_budget and not 1024 <= thinking["budget_tokens"] < body["max_tokens"],
        "Sampling cannot be set": sampling and (thinking or model > (4, 6) or sampling >= {"temperature", "top_p"}),
        "temperature: range: 0..1": body.get("temperature", 0) > 1,
        "Tool use cannot be forced": is_forced and (has_budget or (model > (5, 0) and "haiku" not in body["model"])),
        "tool_choice may only be specified while providing tools": "tool_choice" in body and not body.get("tools"),
        "This model does not support the effort parameter": "effort" in output and model < (4, 6),
        "This model does not support that effort level": output.get("effort", "low")
        not in ("low", "medium", "high", "max", *["xhigh"] * (model > (4, 6))),
        "This model does not support output formats": "format" in output and model < (4, 1),
        "The output schema cannot be enforced": "format" in output and not _is_enforceable(output["format"]["schema"]),
    }
    return [message for message, is_broken in rules.items() if is_broken]


def _is_enforceable(schema):
    is_open = schema.get("type") == "object" and schema.get("additionalProperties") is not False
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", ())]
    inner += [schema["items"]] if "items" in schema else []
    return not is_open and _UNENFORCEABLE.isdisjoint(schema) and all(map(_is_enforceable, inner))


def _broken_by_tools(body):
    names = [tool["name"] for tool in body.get("tools", ())]
    if len(set(names)) < len(names) or not all(map(_NAME.fullmatch, names)):
        yield "tools: Tool names must be unique, and match the pattern."
    for schema in (tool["input_schema"] for tool in body.get("tools", ()) if "type" not in tool):
        if schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf"}:
            yield "input_schema does not support oneOf, allOf, or anyOf at the top level"
        if not all(re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name) for name in schema.get("properties", ())):
            yield "input_schema.properties: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'"


def _broken_by_block(block, place):
    kind = block["type"]
    if _SERVERS_BLOCKS.fullmatch(kind):
        return
    needed, allowed = _BLOCKS.get(kind, ({"a known type"}, set()))
    if not needed <= block.keys() - {"type"} <= needed | allowed:
        yield f"{place}.{kind}: A field is missing, or not permitted"
    elif kind == "text" and not block["text"].strip():
        yield f"{place}: text content blocks must contain non-whitespace text"
    elif kind == "tool_use" and not (all(_NAME.fullmatch(block[key]) for key in ("id", "name"))):
        yield f"{place}.tool_use: The id and the name should match the pattern"
    elif kind == "tool_use" and not isinstance(block["input"], dict):
        yield f"{place}.tool_use.input: Input should be a valid dictionary"
    elif kind in _MEDIA and block["source"]["type"] == "base64":
        yield from _broken_by_media(kind, block["source"], f"{place}.{kind}.source.base64")
    elif kind == "tool_result":
        if block.get("is_error") and {inner["type"] for inner in _blocks(block)} != {"text"}:
            yield f"{place}.tool_result: content must be text, and not empty, if `is_error` is true"
        for index, inner in enumerate(_blocks(block)):
            yield from _broken_by_block(inner, f"{place}.tool_result.content.{index}")


def _broken_by_media(kind, source, place):
    if source["media_type"] not in _MEDIA[kind] or source["data"] == DAMAGED:
        yield f"{place}.data: Could not process {kind}"
    if kind == "image" and len(source["data"]) > 5 * 2**20:
        yield f"{place}: image exceeds 5 MB maximum"


def _broken_by_order(body):
    waiting, seen = [], []
    for at, message in enumerate(body["messages"]):
        blocks = _blocks(message)
        results = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        if not blocks:
            yield f"messages.{at}: all messages must have non-empty content"
        if sorted(results) != sorted(waiting) or any(
            block["type"] != "tool_result" for block in blocks[: len(results)]
        ):
            yield f"messages.{at}: `tool_use` ids must have `tool_result` blocks immediately after, and only they"
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        seen += waiting
    if waiting or len(set(seen)) < len(seen):
        yield "messages: `tool_use` ids must be unique, and answered"
    if seen and not body.get("tools"):
        yield "Requests which include `tool_use` or `tool_result` blocks must define `tools`."
    last = body["messages"][-1]
    is_paused = any(block["type"] == "server_tool_use" for block in _blocks(last))
    if last["role"] == "assistant" and not is_paused and version(body["model"]) >= (4, 6):
        yield "This model does not support assistant message prefill."


def _broken_by_thinking(body, signed):
    turn = []  # the kinds of block in each reply since the user last spoke
    for at, (message, prefix) in enumerate(zip(body["messages"], prefixes(body), strict=False)):
        kinds = [block["type"] for block in _blocks(message)]
        turn = [*turn, kinds] if message["role"] == "assistant" else turn if "tool_result" in kinds else []
        thoughts = [block for block in _blocks(message) if block["type"] in THINKING]
        if thoughts and (kinds[0] not in THINKING or kinds[-1] in THINKING):
            yield f"messages.{at}: thinking must be the first block of a message, and cannot be the last"
        for block in thoughts:
            if signed.get(block.get("signature", block.get("data"))) != (body["model"], block.get("thinking"), prefix):
                yield f"messages.{at}.content.0: Invalid `signature` in `thinking` block"
    if turn and "budget_tokens" in body.get("thinking", {}) and turn[0][0] not in THINKING:
        yield "When `thinking` is enabled, a final `assistant` message must start with a thinking block."
    if version(body["model"]) < (4, 6) and not thinks(body) and any(kinds[0] in THINKING for kinds in turn):
        yield "When thinking is disabled, an `assistant` message in the final position cannot contain `thinking`."
