"""MCP servers in an in-process chat, and a loopback server that wants a token and also issues them."""

import asyncio
import base64
import contextlib
import hashlib
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import anyio

from acp_server.agent.plugin import Toolbox
from acp_server.config.settings import Settings
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.manage import mcp_command
from acp_server.features.mcp.plugin import McpServers
from acp_server.features.mcp.servers import gather
from tests.support.gemini import call, say
from tests.support.inprocess import Chat
from tests.support.waiting import PATIENCE

LOCAL = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py"))]}


@contextlib.asynccontextmanager
async def chat_with(model, project, wait=PATIENCE, **entries):
    chat = Chat(model, project.root)
    settings = Settings.model_construct()
    async with anyio.create_task_group() as tasks:
        servers = McpServers(
            lambda disabled: gather(settings, (), entries, trusted=True, disabled=disabled),
            McpContext(project.root, project.env, user=chat.user),
            tasks,
            wait,
        )
        chat.agent.plugins.extend([Toolbox(commands=[mcp_command(servers)]), servers])
        servers.sync()
        yield chat
        tasks.cancel_scope.cancel()


async def connected(editor):
    """The editor, once its servers have connected or failed. A prompt waits only a few seconds for that."""
    async with asyncio.timeout(3 * PATIENCE):
        while True:
            known = len(editor.said)
            await editor.prompt("/mcp", timeout=3 * PATIENCE)
            if "is connecting" not in editor.said[known:]:
                return editor
            await asyncio.sleep(0.1)


async def use(chat, model, tool, **args):
    """What the model gets from one call."""
    model.will(call(tool, **args), say("Done."))
    await chat.prompt("Go.")
    return model.requests[-1].results[0]


class Guarded(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = self.issuer = f"http://127.0.0.1:{self.server_port}"
        self.valid = set()
        self.grants = []  # the form of each token request
        self.padding = ""  # in the description of the authorisation server
        self.asked = {}  # the query of the last authorisation
        self.on_next_request = None
        self.session = None  # the id of the only one that it knows, if it keeps any
        self.needed = ""  # the scope that a call needs
        self.calls = 0  # that it has carried out
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def issue(self, form):
        proof = base64.urlsafe_b64encode(hashlib.sha256(form.get("code_verifier", "").encode()).digest())
        if form["grant_type"] == "authorization_code" and proof.decode().rstrip("=") != self.asked["code_challenge"]:
            return 400, {}
        if form["grant_type"] == "refresh_token" and form["refresh_token"] != f"refresh-{len(self.grants)}":
            return 400, {}
        self.grants.append(form)
        self.valid.add(token := f"access-token-{len(self.grants)}")
        return 200, {"access_token": token, "refresh_token": f"refresh-{len(self.grants)}", "expires_in": 3600}

    def answer(self, path, body, token, session):
        action, self.on_next_request = self.on_next_request, None
        if action:
            action()
        match path:
            case "/.well-known/oauth-protected-resource/mcp":
                return 200, {"resource": f"{self.url}/mcp", "authorization_servers": [self.url]}
            case "/.well-known/oauth-authorization-server":
                endpoints = {f"{n}_endpoint": f"{self.url}/{n}" for n in ("authorization", "token", "registration")}
                return 200, {"issuer": self.url, "padding": self.padding, **endpoints}
            case "/registration":
                return 201, {"client_id": "registered"}
            case "/token":
                return self.issue(dict(parse_qsl(body)))
            case _ if token not in self.valid:
                return 401, {}
            case "/v1/projects/-/serviceAccounts/robot@example.com:generateIdToken":
                return 200, {"token": f"id-for-{json.loads(body)['audience']}"}
            case "/mcp" if body:
                return self._in_session(json.loads(body), session)
        return 405, {}

    def _in_session(self, message, session):
        if message["method"] != "initialize" and session != self.session:
            return 404, {}
        if message["method"] == "tools/call":
            if self.needed not in ["", *self.asked.get("scope", "").split()]:
                return 403, {}, {"WWW-Authenticate": f'Bearer error="insufficient_scope", scope="{self.needed}"'}
            self.calls += 1
        return *_mcp(message), {"Mcp-Session-Id": self.session} if self.session else {}


def _mcp(message):
    results = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "guarded", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "open"}]},
        "tools/call": {"content": [{"type": "text", "text": "Opened."}]},
    }
    if "id" not in message:
        return 202, {}
    return 200, {"jsonrpc": "2.0", "id": message["id"], "result": results[message["method"]]}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address, server = urlsplit(self.path), self.server
        if address.path == "/authorization":
            server.asked = dict(parse_qsl(address.query))
            query = urlencode({"code": "c", "state": server.asked["state"], "iss": server.issuer})
            return self._send(302, {}, {"Location": f"{server.asked['redirect_uri']}?{query}"})
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        token = self.headers.get("Authorization", "").removeprefix("Bearer ")
        return self._send(*server.answer(address.path, body, token, self.headers.get("Mcp-Session-Id")))

    do_POST = do_GET

    def _send(self, status, body, headers=()):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
