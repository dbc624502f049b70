"""An OpenAI-compatible server on loopback, which plays a script and holds requests to the rules of strict servers."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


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


class ChatServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script, self.bodies, self.headers, self.refusals = [], [], [], []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *replies):
        """Each is a list of events, or a status with its error and perhaps headers."""
        self.script += replies

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["content-length"])))
        server.bodies.append(body)
        server.headers.append({name.lower(): value for name, value in self.headers.items()})
        server.refusals += broken_rules(body["messages"])
        if self.path != "/v1/chat/completions" or not server.script:
            server.refusals.append(f"Nothing is scripted for {self.path}.")
        reply = server.script.pop(0) if server.script else (404, {})
        if isinstance(reply, tuple):
            status, error, *headers = reply
            self._send(status, {"content-type": "application/json", **dict(*headers)}, json.dumps({"error": error}))
        else:
            events = [event if isinstance(event, str) else json.dumps(event) for event in [*reply, "[DONE]"]]
            self._send(200, {"content-type": "text/event-stream"}, "".join(f"data: {event}\n\n" for event in events))

    def _send(self, status, headers, text):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
