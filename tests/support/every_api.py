"""One script, written for Gemini's stand-in, played by the stand-ins of all four APIs.

    model.will(read("a.txt"), say("Done."))

answers whichever of them is asked next, in its own format, and with its own kind of reasoning to be sent back.
"""

import json

from tests.support import anthropic, responses_server
from tests.support.chat_server import ChatServer, delta

_ANTHROPIC_STOPS = {"MAX_TOKENS": "max_tokens", "SAFETY": "refusal"}
_CHAT_STOPS = {"STOP": "stop", "MAX_TOKENS": "length", "SAFETY": "content_filter"}
_RESPONSES_STOPS = {"MAX_TOKENS": "max_output_tokens", "SAFETY": "content_filter"}
_MODELS = {
    "chat": ["deepseek-reasoner"],
    "anthropic": ["claude-opus-5-6", "claude-haiku-4-5"],  # one binds its thinking, and the other has a budget
    "responses": ["gpt-5.2", "gpt-4.1"],
}


class OtherApis:
    def __init__(self, model):
        self.servers = {
            "chat": _playing(ChatServer(), model, _for_chat),
            "anthropic": _playing(anthropic.AnthropicServer(), model, _for_anthropic),
            "responses": _playing(responses_server.ResponsesServer(), model, _for_responses),
        }
        #: For `acpServer.providers`. Each is named after its API.
        self.providers = {
            f"my-{api}": {"api": api, "baseUrl": server.url, "models": {name: _entry(name) for name in _MODELS[api]}}
            for api, server in self.servers.items()
        }

    @property
    def refusals(self):
        return [f"{api}: {refusal}" for api, server in self.servers.items() for refusal in server.refusals]

    def close(self):
        for server in self.servers.values():
            server.close()


def first_model(api):
    return f"my-{api}/{_MODELS[api][0]}"


def _entry(name):
    return {"contextWindow": 400_000, "inputs": ["image"], "reasoningEffort": name != "gpt-4.1"}


def _playing(server, model, translate):
    def reply(body):
        scripted = model.next_reply(has_tools=bool(body.get("tools")))
        if error := scripted.http_error:
            return error["code"], {"type": "error", "message": error["message"]}
        texts = [str(part["text"]) for part in scripted.parts if "text" in part and not part.get("thought")]
        calls = [part["functionCall"] for part in scripted.parts if "functionCall" in part]
        return translate(texts, [(call["name"], json.dumps(call["args"])) for call in calls], scripted)

    server.otherwise = reply
    return server


def _for_chat(texts, calls, scripted):
    events = [delta(reasoning_content="Hm."), *(delta(content=text) for text in texts)]
    for index, (name, arguments) in enumerate(calls):
        function = {"name": name, "arguments": arguments}
        events.append(delta(tool_calls=[{"index": index, "id": f"functions.{name}:0", "function": function}]))
    if scripted.stream_error:
        return [*events, {"error": scripted.stream_error}]
    return [*events, delta(_CHAT_STOPS.get(scripted.finish, scripted.finish))]


def _for_anthropic(texts, calls, scripted):
    blocks = [anthropic.thinking("Hm."), *map(anthropic.text, texts), *(anthropic.tool_use(*call) for call in calls)]
    if scripted.stream_error:
        return [*blocks, anthropic.stream_error("overloaded_error", "Overloaded")]
    if scripted.finish == "STOP":
        return blocks
    reason = _ANTHROPIC_STOPS.get(scripted.finish, scripted.finish)
    return [*blocks, anthropic.stop(reason) if reason else anthropic.BROKEN_OFF]


def _for_responses(texts, calls, scripted):
    api = responses_server
    items = [api.reasoning("Hm."), *map(api.message, texts), *(api.function_call(*call) for call in calls)]
    if scripted.stream_error:
        return [*items, api.failed("server_error", "Oops.")]
    if scripted.finish == "STOP":
        return items
    reason = _RESPONSES_STOPS.get(scripted.finish, scripted.finish)
    return [*items, api.incomplete(reason) if reason else api.BROKEN_OFF]
