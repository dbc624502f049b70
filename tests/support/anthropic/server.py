"""The server: it checks each request, and signs the thinking that it sends."""

import itertools
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.anthropic.replies import events_of, failure
from tests.support.anthropic.rules import THINKING, binds_thinking, broken_rules, prefix_of, thinks


class AnthropicServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.bodies, self.headers, self.refusals, self.signed = [], [], [], [], {}
        self._numbers = itertools.count(1)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *replies):
        """Each is a list of blocks, a `failure`, or a function of the body that gives one."""
        self.script += replies

    def close(self):
        self.shutdown()
        self.server_close()

    def events(self, reply, body):
        blocks = [dict(block) for block in reply if block["type"] not in ("end", *THINKING * (not thinks(body)))]
        prefix = prefix_of(body, len(body["messages"])) if binds_thinking(body["model"]) else None
        for block in blocks:
            if block["type"] == "tool_use":
                block["id"] = f"toolu_01{next(self._numbers):06}"
            elif block["type"] in THINKING:
                seal = block["signature" if "thinking" in block else "data"] = f"Eq+/{next(self._numbers):06}=="
                self.signed[seal] = body["model"], block.get("thinking"), prefix
        return events_of(blocks, *(block for block in reply if block["type"] == "end"))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["content-length"])))
        server.bodies.append(body)
        server.headers.append({name.lower(): value for name, value in self.headers.items()})
        broken = list(broken_rules(body, server.signed))
        if "anthropic-version" not in self.headers:
            broken.append("anthropic-version: header is required")
        if self.path != "/v1/messages" or not server.script:
            broken.append(f"Nothing is scripted for {self.path}.")
        server.refusals += broken
        reply = failure(400, "invalid_request_error", broken[0]) if broken else server.script.pop(0)
        reply = reply(body) if callable(reply) else reply
        if isinstance(reply, tuple):
            status, error, headers = reply
            self._send(status, {"content-type": "application/json", **headers}, json.dumps(error))
        else:
            frames = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in server.events(reply, body))
            self._send(200, {"content-type": "text/event-stream"}, "".join(frames))

    def _send(self, status, headers, text):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
