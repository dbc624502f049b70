"""A loopback site that is also the proxy, and names that resolve from a table. Nothing leaves this machine."""

import asyncio
import dataclasses

import pytest

from acp_server.base.redaction import Redactor
from acp_server.features.web.citations import Citations
from acp_server.features.web.context import Web
from acp_server.features.web.plugin import WebTools
from tests.support.inprocess import Chat, ScriptedModel


class Site:
    def __init__(self):
        self.pages = {}  # by request target; None never answers
        self.requests = []  # each the head, as text
        self.names = {}
        self.lookups = []

    def serve(self, target, body=b"", status=200, **headers):
        lines = [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
        body = body.encode() if isinstance(body, str) else body
        head = "\r\n".join([f"HTTP/1.1 {status} X", f"Content-Length: {len(body)}", *lines, "", ""])
        self.pages[target] = head.encode() + body

    async def answer(self, reader, writer):
        try:
            self.requests.append((await reader.readuntil(b"\r\n\r\n")).decode())
            page = self.pages.get(self.requests[-1].split()[1], b"HTTP/1.1 404 X\r\nContent-Length: 0\r\n\r\n")
            writer.write(page or b"")
            await reader.read()
        except ConnectionError:
            pass
        finally:
            writer.close()

    async def resolve(self, host):
        self.lookups.append(host)
        if host not in self.names:
            raise OSError("No such name.")
        return self.names[host]


@pytest.fixture
async def site():
    site = Site()
    async with await asyncio.start_server(site.answer, "127.0.0.1", 0) as server:
        site.port = server.sockets[0].getsockname()[1]
        site.host = f"127.0.0.1:{site.port}"
        site.url = f"http://{site.host}"
        yield site


@pytest.fixture
def web(model, site):
    redactor = Redactor()
    redactor.learn("open-sesame")
    env = {"ALL_PROXY": site.url}
    return Web(ScriptedModel(model), lambda: True, redactor.hide, env, list, lambda: False, site.resolve)


@pytest.fixture
def open_chat(model, web, tmp_path):
    def open_chat(allowed=(), **changes):
        changed = dataclasses.replace(web, allowed_hosts=lambda: allowed, **changes)
        return Chat(model, tmp_path, WebTools(changed), Citations())

    return open_chat
