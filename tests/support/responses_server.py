"""OpenAI's Responses API on loopback. It plays a script, and refuses what the real one is known to refuse."""

import itertools
import json
import re

from tests.support.scripted_server import ScriptedServer, named_frames

_PARAMETERS = {
    *("model", "input", "instructions", "stream", "store", "include", "reasoning", "text", "tools", "tool_choice"),
    *("max_output_tokens", "prompt_cache_key", "temperature", "top_p", "service_tier", "parallel_tool_calls"),
}
_FIELDS = {
    "message": {"type", "role", "content", "id", "status", "phase"},
    "reasoning": {"type", "id", "summary", "encrypted_content"},
    "function_call": {"type", "id", "call_id", "name", "arguments"},
    "function_call_output": {"type", "call_id", "output"},
}
_PIECES = {"input_text": "text", "input_image": "image_url", "input_file": "file_data"}
_PREFIXES = {"message": "msg", "reasoning": "rs", "function_call": "fc", "web_search_call": "ws"}
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
USAGE = {
    "input_tokens": 900,
    "input_tokens_details": {"cached_tokens": 600},
    "output_tokens": 30,
    "output_tokens_details": {"reasoning_tokens": 20},
}


def reasoning(*summary):
    return {"type": "reasoning", "summary": [{"type": "summary_text", "text": text} for text in summary]}


def message(text, annotations=(), **fields):
    content = [{"type": "output_text", "text": text, "annotations": list(annotations)}]
    return {"type": "message", "role": "assistant", "status": "completed", "content": content, **fields}


def refusal(text):
    return message("") | {"content": [{"type": "refusal", "refusal": text}]}


def function_call(name, arguments):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"type": "function_call", "status": "completed", "name": name, "arguments": text}


def incomplete(reason):
    """Like `failed` and `BROKEN_OFF`, it stands last in a reply, in place of the usual end."""
    response = {"status": "incomplete", "incomplete_details": {"reason": reason}}
    return {"type": "response.incomplete", "response": response}


def failed(code, text):
    return {"type": "response.failed", "response": {"status": "failed", "error": {"code": code, "message": text}}}


BROKEN_OFF = {"type": "response.in_progress", "response": {"status": "in_progress"}}


def reasons(model):
    return not model.startswith("gpt-4")


def broken_rules(body, issued):
    """`issued` gives, for each item's id, its model, the item as it was sent, and the item before it."""
    yield from (f"Unknown parameter: '{name}'." for name in body.keys() - _PARAMETERS)
    if body.get("store") is not False or not body.get("stream") or not body.get("input"):
        yield "A request is streamed, stores nothing and has input."
    barred = ("temperature", "top_p") if reasons(body["model"]) else ("reasoning", "include")
    yield from (f"Unsupported parameter: '{name}' is not supported with this model." for name in barred if name in body)
    if body.get("max_output_tokens", 16) < 16 or len(body.get("prompt_cache_key", "")) > 64:
        yield "A value is out of range."
    if "tool_choice" in body and not body.get("tools"):
        yield "Tool choice must be specified with 'tools' parameter."
    for tool in body.get("tools", ()):
        if tool["type"] == "function":
            schema = tool["parameters"]
            if (
                not _NAME.fullmatch(tool["name"])
                or schema["type"] != "object"
                or {"oneOf", "anyOf", "allOf"} & {*schema}
            ):
                yield f"Invalid name or schema for function '{tool['name']}'."
    yield from _broken_by_items(body["input"])
    yield from _broken_by_ids(body, issued)


def _broken_by_items(items):
    unanswered, call_ids = set(), set()
    for item in items:
        kind = item.get("type", "message")
        yield from (f"Unknown parameter: 'input.{name}'." for name in item.keys() - _FIELDS[kind])
        if kind == "function_call":
            if item["call_id"] in call_ids or not 0 < len(item["call_id"]) <= 64 or not _NAME.fullmatch(item["name"]):
                yield "A call has a bad name, or a bad or repeated call_id."
            json.loads(item["arguments"])
            call_ids.add(item["call_id"])
            unanswered.add(item["call_id"])
        elif kind == "function_call_output":
            if item["call_id"] not in unanswered:
                yield f"No tool call found for function call output with call_id {item['call_id']}."
            unanswered.discard(item["call_id"])
        known = {"output_text": "text"} if item.get("role") == "assistant" else _PIECES
        content = item.get("content", item.get("output", ""))
        for piece in () if isinstance(content, str) else content:
            if known.get(piece["type"]) not in piece:
                yield f"Invalid value: '{piece['type']}'."
    yield from (f"No tool output found for function call {call_id}." for call_id in unanswered)


def _broken_by_ids(body, issued):
    ids = [item.get("id") for item in body["input"]]
    for before, item, after in zip([None, *ids], body["input"], [*ids[1:], None], strict=False):
        if "id" not in item and item.get("type") != "reasoning":
            continue
        model, sent, previous = issued.get(item.get("id"), (None, {}, None))
        if ids.count(item.get("id")) > 1:
            yield f"Duplicate item found with id {item.get('id')}."
        elif model != body["model"] or item.get("encrypted_content") != sent.get("encrypted_content"):
            yield f"The encrypted content for item {item.get('id')} could not be verified."
        elif item["type"] == "reasoning" and issued.get(after, (None, {}, None))[2] != item["id"]:
            yield f"Item '{item['id']}' of type 'reasoning' was provided without its required following item."
        elif previous and previous.startswith("rs_") and before != previous:
            yield f"Item '{item['id']}' was provided without its required 'reasoning' item: '{previous}'."
        elif item.get("phase") != sent.get("phase"):
            yield "A message has lost its phase."


def _events_of(item, index):
    def event(kind, **fields):
        return {"type": f"response.{kind}", "output_index": index, **fields}

    def deltas(kind, text):
        return [event(f"{kind}.delta", item_id=item["id"], delta=piece) for piece in (text[:5], text[5:]) if piece]

    yield event("output_item.added", item={"type": item["type"], "id": item["id"]})
    for piece in item.get("summary", ()):
        yield event("reasoning_summary_part.added", item_id=item["id"])
        yield from deltas("reasoning_summary_text", piece["text"])
    for piece in item.get("content", ()):
        yield from deltas(piece["type"], piece.get("text") or piece.get("refusal", ""))
    yield from deltas("function_call_arguments", item.get("arguments", ""))
    yield event("output_item.done", item=item)


class ResponsesServer(ScriptedServer):
    """A streamed reply is a list of items."""

    path = "/responses"

    def __init__(self):
        super().__init__()
        self.issued, self._numbers = {}, itertools.count(1)

    def broken_rules(self, body, headers):
        return broken_rules(body, self.issued)

    def frames(self, reply, body):
        return named_frames(self.events(reply, body))

    def events(self, reply, body):
        ends = [each for each in reply if each["type"].startswith(("response.", "error"))]
        items = []
        for item in (dict(each) for each in reply if each not in ends):
            number = next(self._numbers)
            item["id"] = f"{_PREFIXES[item['type']]}_{number:04}"
            if item["type"] == "function_call":
                item.setdefault("call_id", f"call_x{number:04}")
            if item["type"] == "reasoning" and "reasoning.encrypted_content" in body.get("include", ()):
                item["encrypted_content"] = f"gAAAA{number:04}=="
            self.issued[item["id"]] = body["model"], item, items[-1]["id"] if items else None
            items.append(item)
        end = ends[0] if ends else {"type": "response.completed", "response": {"status": "completed"}}
        if "response" in end:
            end = end | {"response": {"output": items, "usage": USAGE} | end["response"]}
        middle = (event for index, item in enumerate(items) for event in _events_of(item, index))
        return [{"type": "response.created", "response": {"status": "in_progress"}}, *middle, end]
