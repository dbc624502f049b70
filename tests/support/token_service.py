"""A loopback stand-in for Google's token services."""

import contextlib
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "token-made-up-for-the-tests"


class TokenService(BaseHTTPRequestHandler):
    """Both a Compute Engine metadata server and an OAuth token endpoint."""

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        status, body = 200, {"email": "default", "scopes": [], "aliases": []}
        if path.endswith("/token"):
            body = {"access_token": TOKEN, "expires_in": 3600}
        elif path.endswith("/fleeting"):
            body = {"access_token": secrets.token_hex(), "expires_in": 1}
        elif path.endswith("/revoked"):
            status, body = 400, {"error": "invalid_grant"}
        text = {"project-id": "machine-shop", "universe-domain": "googleapis.com"}.get(path.rpartition("/")[2])
        self.send_response(status)
        self.send_header("Metadata-Flavor", "Google")
        self.send_header("Content-Type", "text/plain" if text else "application/json")
        self.end_headers()
        self.wfile.write((text or json.dumps(body)).encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *args):
        pass


@contextlib.contextmanager
def serving_tokens():
    with ThreadingHTTPServer(("127.0.0.1", 0), TokenService) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()
