"""The protocol's reference server, over each transport."""

import asyncio
import re
import socket

import pytest

from acp_server.agent.events import CallRunning
from acp_server.agent.plugin import Plugin
from tests.support.gemini import say
from tests.support.mcp import chat_with, use
from tests.support.requirements import NODE_MODULES, requires

SCRIPT = str(NODE_MODULES / "@modelcontextprotocol/server-everything/dist/index.js")
#: The server takes a port and no host, and would listen on every interface.
ON_LOOPBACK = (
    "data:text/javascript,import {Server} from 'node:net'; const listen = Server.prototype.listen;"
    "Server.prototype.listen = function (port, done) { return listen.call(this, port, '127.0.0.1', done) }"
)


class Prefacing(Plugin):
    """As a SessionStart hook does. Its words are not the user's."""

    async def before_turn(self, agent, prompt):
        return [{"text": "Lately @demo://resource/dynamic/text/1 changed."}, *prompt]


@pytest.fixture(params=["stdio", "streamableHttp", "sse"])
async def entry(request, project):
    requires("node")
    if request.param == "stdio":
        yield {"command": "node", "args": [SCRIPT, "stdio"]}
        return
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = await asyncio.create_subprocess_exec(
        *("node", "--import", ON_LOOPBACK, SCRIPT, request.param),
        env=project.env | {"PORT": str(port)},
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.PIPE,
    )
    async for line in process.stderr:
        if str(port).encode() in line:
            break
    yield {"url": f"http://127.0.0.1:{port}/{'sse' if request.param == 'sse' else 'mcp'}"}
    process.kill()
    await process.wait()


async def test_tools_prompts_resources_roots_progress_and_forms(model, project, env, entry):
    async with chat_with(model, project, e=entry) as chat:
        assert "is 5" in await use(chat, model, "mcp_e_get-sum", a=2, b=3)
        assert "image/png, attached" in await use(chat, model, "mcp_e_get-tiny-image")
        assert project.root.as_uri() in await use(chat, model, "mcp_e_get-roots-list")

        await use(chat, model, "mcp_e_trigger-long-running-operation", duration=0.2, steps=2)
        assert any("1 of 2" in str(event.card.blocks) for event in chat.user.saw(CallRunning))

        chat.user.filling = {"name": "Typed in the form"}
        assert "Typed in the form" in await use(chat, model, "mcp_e_trigger-elicitation-request")

        assert "demo://resource/dynamic/text/{resourceId}" in await use(chat, model, "list_mcp_resources")
        assert "Resource 2" in await use(chat, model, "read_mcp_resource", uri="demo://resource/dynamic/text/2")

        model.will(say("Read."))
        chat.agent.plugins.insert(0, Prefacing())
        await chat.prompt("See @e:demo://resource/dynamic/text/7, @demo://resource/dynamic/text/8 and @other://x/9.")
        attached = re.findall(r"<attached name='(.*)'>(?s:.*?)(Resource \d)", model.requests[-1].text)
        assert attached == [
            ("e:demo://resource/dynamic/text/7", "Resource 7"),
            ("demo://resource/dynamic/text/8", "Resource 8"),
        ]

        model.will(say("Sunny."))
        await chat.prompt('/args-prompt "New York" --state=NY')
        assert "New York, NY" in model.requests[-1].text
        assert not chat.user.notices
