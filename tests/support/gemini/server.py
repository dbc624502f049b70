"""Putting replies on the wire. It runs in threads, so it answers even while a test blocks its event loop."""

import contextlib
import json
import select
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.gemini.request import Request


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, reply_to):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.reply_to = reply_to
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.closed = False
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()

    def close(self):
        self.closed = True
        self.shutdown()
        self.server_close()


class Exchange(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):  # a cancelled client hangs up
            super().handle()

    def log_message(self, *args):
        pass

    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        request = Request(self.path, self.headers, self.rfile.read(length))
        if len(request.data) < length:
            raise ConnectionAbortedError
        reply = self.server.reply_to(request)
        if request.action == "streamGenerateContent" and not reply.http_error:
            self._send_stream(request, reply)
        else:
            self._send_whole(request, reply)

    def do_GET(self):
        self.do_POST()

    def _send_whole(self, request, reply):
        if reply.hold:
            self._wait(reply.hold)
        if reply.drops:
            raise ConnectionAbortedError
        error = reply.http_error or reply.stream_error
        data = json.dumps({"error": error} if error else _last_event(request, reply, reply.parts)).encode()
        self._send_head(
            error["code"] if error else 200, "application/json", reply.headers | {"Content-Length": len(data)}
        )
        self.wfile.write(data)

    def _send_stream(self, request, reply):
        if reply.drops and not reply.parts:
            raise ConnectionAbortedError
        self._send_head(200, "text/event-stream", reply.headers | {"Transfer-Encoding": "chunked"})
        hold_at = reply.hold.parts_before if reply.hold else None
        # The finish reason rides on the last part, unless the stream is held after that part.
        split = max(len(reply.parts) - 1, hold_at or 0)
        events = [{"candidates": [_candidate([part])]} for part in reply.parts[:split]]
        events.append(_last_event(request, reply, reply.parts[split:]))
        if reply.stream_error:
            events.append({"error": reply.stream_error})
        for index, event in enumerate(events):
            if index == hold_at:
                self._wait(reply.hold)
            if event:
                self._send_chunk(f"data: {json.dumps(event)}\r\n\r\n".encode())
        if reply.drops:
            raise ConnectionAbortedError
        self._send_chunk(b"")

    def _wait(self, hold):
        hold.reached.set()
        while not hold.released.wait(0.005):
            # The client has nothing more to send, so a readable socket means that it hung up.
            if self.server.closed or select.select([self.connection], [], [], 0)[0]:
                hold.abandoned.set()
                raise ConnectionAbortedError

    def _send_head(self, status, content_type, headers):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()

    def _send_chunk(self, data):
        self.wfile.write(f"{len(data):x}\r\n".encode() + data + b"\r\n")


def _candidate(parts):
    return {"content": {"role": "model", "parts": list(parts)}} if parts else {}


def _last_event(request, reply, parts):
    candidate, event = _candidate(parts) | reply.candidate, {}
    if reply.finish:
        candidate["finishReason"] = reply.finish
        written = len(json.dumps(reply.parts)) // 4
        event["modelVersion"] = request.model
        event["usageMetadata"] = {
            "promptTokenCount": request.tokens,
            "candidatesTokenCount": written,
            "totalTokenCount": request.tokens + written,
        }
    if candidate:
        event["candidates"] = [candidate]
    return event | reply.response
