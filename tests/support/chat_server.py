"""An OpenAI-compatible server on loopback, which plays a script and holds requests to the rules of strict servers."""

import json

from tests.support.scripted_server import ScriptedServer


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


def broken_rules(messages):
    unanswered, seen, last = [], set(), None
    for message in messages:
        role = message["role"]
        if role == "tool":
            if unanswered[:1] != [message["tool_call_id"]]:
                yield "A result follows no call."
            del unanswered[:1]
        elif unanswered or role == last:
            yield "A call has no result, or a side speaks twice."
        for call in message.get("tool_calls", ()):
            if call["id"] in seen or not isinstance(json.loads(call["function"]["arguments"]), dict):
                yield "A call repeats an id, or its arguments are no object."
            seen.add(call["id"])
            unanswered.append(call["id"])
        last = role


class ChatServer(ScriptedServer):
    """A streamed reply is a list of events."""

    path = "/chat/completions"

    def broken_rules(self, body, headers):
        return broken_rules(body["messages"])

    def frames(self, reply, body):
        return (f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n" for event in [*reply, "[DONE]"])
