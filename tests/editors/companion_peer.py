"""A bare MCP client for a companion, which shows what is on the wire."""

import asyncio
import contextlib
import json

import httpx2

from tests.support.waiting import PATIENCE, until


def discovery_files(project):
    return list(project.scratch.glob("tmp/gemini-ide-*/*.json"))


class CompanionPeer:
    def __init__(self, http):
        self.http = http
        self.notifications = []

    async def request(self, method, params):
        response = await self.http.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        self.http.headers["Mcp-Session-Id"] = response.headers["Mcp-Session-Id"]
        return response.json()["result"]

    async def call(self, tool, path=None, **arguments):
        arguments |= {"filePath": str(path)} if path else {}
        result = await self.request("tools/call", {"name": tool, "arguments": arguments})
        return result.get("structuredContent", result)

    def told(self, method):
        return [notification["params"] for notification in self.notifications if notification["method"] == method]

    async def listen(self):
        async with self.http.stream("GET", "/mcp", timeout=None) as stream:
            async for line in stream.aiter_lines():
                if line.startswith("data: {"):
                    self.notifications.append(json.loads(line.removeprefix("data: ")))


@contextlib.asynccontextmanager
async def connected(discovery_file):
    found = json.loads(discovery_file.read_text())
    headers = {"Authorization": f"Bearer {found['authToken']}", "Accept": "application/json, text/event-stream"}
    url = f"http://127.0.0.1:{found['port']}"
    async with httpx2.AsyncClient(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False) as http:
        peer = CompanionPeer(http)
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        await peer.request("initialize", hello)
        await http.post("/mcp", json={"jsonrpc": "2.0", "method": "notifications/initialized"})
        listening = asyncio.create_task(peer.listen())
        try:
            await until(lambda: peer.told("ide/contextUpdate"))
            yield peer
        finally:
            listening.cancel()
