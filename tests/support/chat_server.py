"""An OpenAI-compatible server on loopback, which plays a script and holds requests to the rules of strict servers."""

import json
import re

from tests.support.scripted_server import ScriptedServer

NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
MESSAGE_FIELDS = {"role", "content", "tool_calls", "tool_call_id"}
REASONING_FIELDS = {"reasoning", "reasoning_content", "reasoning_details", "extra_content"}


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def says(*texts, finish="stop"):
    usage = {"choices": [], "usage": {"prompt_tokens": 900, "completion_tokens": 30}}
    return [*(delta(content=text) for text in texts), delta(finish), usage]


def calls(name, arguments):
    """The arguments arrive in two pieces."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    first = {"index": 0, "id": "call_0", "type": "function", "function": {"name": name, "arguments": text[:5]}}
    rest = {"index": 0, "function": {"arguments": text[5:]}}
    return [delta(tool_calls=[first]), delta(tool_calls=[rest]), delta("tool_calls")]


def broken_rules(body):
    yield from _turn_faults(body["messages"])
    yield from _tool_faults([tool["function"] for tool in body.get("tools", ()) if tool["type"] == "function"])
    yield from _faults_by_model(body)


def _faults_by_model(body):
    model = body["model"]
    if re.match(r"o\d|gpt-5", model) and "max_tokens" in body:
        yield "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    for message in (message for message in body["messages"] if "tool_calls" in message):
        if re.match("deepseek|kimi", model) and "reasoning_content" not in message:
            yield "In thinking mode, reasoning_content must be passed back with a tool call."
        if model.startswith("gemini") and "extra_content" not in message["tool_calls"][0]:
            yield "Function call is missing a thought_signature."


def _tool_faults(functions):
    if len({function["name"] for function in functions}) < len(functions):
        yield "Two tools have one name."
    for function in functions:
        name, schema = function["name"], function["parameters"]
        if not NAME.fullmatch(name):
            yield f"The name {name} does not match the pattern."
        if schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}:
            yield f"{name}: the schema must be a plain object at the top."
        if any(
            not re.fullmatch(r"\^.*\$", pattern) for pattern in re.findall(r'"pattern": "(.*?)"', json.dumps(schema))
        ):
            yield f"{name}: a pattern must start with '^' and end with '$'."


def _turn_faults(messages):
    unanswered, seen, last = [], set(), None
    for message in messages:
        role = message["role"]
        if unknown := message.keys() - MESSAGE_FIELDS - (REASONING_FIELDS if role == "assistant" else set()):
            yield f"A message has the fields {unknown}."
        if role == "tool":
            if unanswered[:1] != [message["tool_call_id"]]:
                yield "A result follows no call."
            del unanswered[:1]
        elif unanswered or role == last:
            yield "A call has no result, or a side speaks twice."
        for call in message.get("tool_calls", ()):
            if call["id"] in seen or not isinstance(json.loads(call["function"]["arguments"]), dict):
                yield "A call repeats an id, or its arguments are no object."
            if not NAME.fullmatch(call["function"]["name"]):
                yield "A call's name does not match the pattern."
            seen.add(call["id"])
            unanswered.append(call["id"])
        last = role


class ChatServer(ScriptedServer):
    """A streamed reply is a list of events."""

    path = "/chat/completions"

    def broken_rules(self, body, headers):
        return broken_rules(body)

    def frames(self, reply, body):
        return (f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n" for event in [*reply, "[DONE]"])


class OllamaServer(ChatServer):
    """As Ollama 0.24 was seen to do, it tells the window only of a model that is loaded."""

    def __init__(self, window):
        super().__init__()
        self.window, self.loaded = window, []

    def look_up(self, path):
        if path == "/api/tags":
            return 200, {}, json.dumps({"models": [{"name": "tiny:latest"}, {"name": "qwen3:8b"}]})
        models = [{"name": f"{name}:latest", "context_length": self.window} for name in self.loaded]
        return (200, {}, json.dumps({"models": models})) if path == "/api/ps" else super().look_up(path)

    def answer(self, path, headers, data):
        if path != "/api/generate":
            return super().answer(path, headers, data)
        self.loaded.append(json.loads(data)["model"])
        return 200, {}, json.dumps({"done": True, "done_reason": "load"})
