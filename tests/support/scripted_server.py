"""What the stand-ins of the providers' APIs share: a script, a record of requests, and streaming over loopback."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class ScriptedServer(ThreadingHTTPServer):
    """A subclass names its paths, and gives `broken_rules(body, headers)` and `frames(reply, body)`."""

    base, path = "/v1", ""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}{self.base}"
        self.script, self.refusals = [], []
        self.bodies, self.raw_bodies, self.headers = [], [], []
        self.otherwise = None  # the reply once the script has run out
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def will(self, *replies):
        """Each is a list to stream, a status with its error and perhaps headers, or a function of the body."""
        self.script += replies

    def close(self):
        self.shutdown()
        self.server_close()

    def look_up(self, path):
        """The response to a GET."""
        return 404, {}, ""

    def answer(self, path, headers, data):
        """The response's status, headers and text."""
        body = json.loads(data)
        self.bodies.append(body)
        self.raw_bodies.append(data)
        self.headers.append(headers)
        broken = list(self.broken_rules(body, headers))
        if path != self.base + self.path or not (self.script or self.otherwise):
            broken.append(f"Nothing is scripted for {path}.")
        self.refusals += broken
        if broken:
            reply = (400, {"type": "invalid_request_error", "message": broken[0]})
        else:
            reply = self.script.pop(0) if self.script else self.otherwise
        reply = reply(body) if callable(reply) else reply
        if isinstance(reply, tuple):
            status, error, *more = reply
            return status, {"content-type": "application/json", **dict(*more)}, json.dumps({"error": error})
        return 200, {"content-type": "text/event-stream"}, "".join(self.frames(reply, body))


def named_frames(events):
    return (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(*self.server.look_up(self.path))

    def do_POST(self):
        data = self.rfile.read(int(self.headers["content-length"]))
        self._send(*self.server.answer(self.path, {k.lower(): v for k, v in self.headers.items()}, data))

    def _send(self, status, headers, text):
        with contextlib.suppress(ConnectionError):  # the client has cancelled
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
