"""Companions that are not ours: with the base protocol alone, with diagnostics, silent, or gone."""

import asyncio
import contextlib
import json
import os
import socket

import pytest

from ide_companion import discovery
from ide_companion.link import WAIT_SECONDS
from tests.support.gemini import read, replace, say
from tests.support.waiting import PATIENCE, until

CONTEXT = {"workspaceState": {"openFiles": [{"path": "/notes/b.md", "timestamp": 1, "isActive": True}]}}


def announce(project, port):
    announcement = discovery.Announcement(port=port, workspace_path=str(project.root), auth_token="token")
    discovery.announce(announcement, os.getpid(), project.env)


@contextlib.asynccontextmanager
async def companion(project, tools):
    """MCP over HTTP at its plainest. Each tool is a function of its arguments, and answers in text alone, or hangs."""

    def result(method, params):
        if method == "initialize":
            info = {"name": "plain", "version": "1"}
            return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
        if method == "tools/list":
            return {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in tools]}
        if method == "ping":
            return {}
        value = tools[params["name"]](params["arguments"])
        return value and {"content": [{"type": "text", "text": json.dumps(value)}]}

    async def serve(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(asyncio.IncompleteReadError):
            head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
            start = "HTTP/1.1 {}\r\nConnection: close\r\nMcp-Session-Id: 1\r\nContent-Type: {}\r\n\r\n".format
            if head.startswith("get"):
                update = json.dumps({"jsonrpc": "2.0", "method": "ide/contextUpdate", "params": CONTEXT})
                writer.write(f"{start('200 OK', 'text/event-stream')}data: {update}\n\n".encode())
                return
            request = json.loads(await reader.readexactly(int(head.partition("content-length:")[2].split()[0])))
            if "id" in request:
                answer = {
                    "jsonrpc": "2.0",
                    "id": request["id"],
                    "result": result(request["method"], request.get("params")),
                }
                if answer["result"] is None:
                    await reader.read()
                writer.write((start("200 OK", "application/json") + json.dumps(answer)).encode())
            else:
                writer.write(start("202 Accepted", "text/plain").encode())

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        announce(project, server.sockets[0].getsockname()[1])
        yield


async def test_the_base_protocol_gives_context_and_edits_go_to_the_disk(project, model, chat_with_companion):
    file = project.write("a.txt", "apples\n")
    model.will(replace("a.txt", "apples", "limes"), say("Done."))

    async with companion(project, dict.fromkeys(["openDiff", "closeDiff"], pytest.fail)):
        await chat_with_companion().prompt("Swap.")

    assert 'Active file: "/notes/b.md"' in model.turns[0].text
    assert file.read_text() == "limes\n"


@pytest.mark.slow
async def test_the_user_and_the_model_hear_of_a_companion_that_is_late(project, model, launch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        announce(project, silent.getsockname()[1])
        editor = await launch()
        await editor.prompt("Look.")

    assert "has not connected yet" in model.turns[0].text
    assert "has not connected yet" in json.dumps(editor.frames)


@pytest.mark.slow
async def test_a_prompt_that_comes_after_a_greeting_went_unanswered_is_told_too(project, model, chat_with_companion):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        announce(project, silent.getsockname()[1])
        chat = chat_with_companion()
        await until(lambda: "did not answer" in chat.link.why_not()[0], 3 * PATIENCE)
        await chat.prompt("Look.")

    assert "has not connected yet" in model.turns[0].text


@pytest.mark.slow
async def test_the_first_prompt_has_the_companion_however_long_mcp_takes_to_import(project, model, launch, tmp_path):
    delay = f"event == 'import' and args[0] == 'mcp' and time.sleep({WAIT_SECONDS + 1})"
    (tmp_path / "sitecustomize.py").write_text(f"import sys, time\nsys.addaudithook(lambda event, args: {delay})\n")
    project.env["PYTHONPATH"] = str(tmp_path)

    async with companion(project, {}):
        await (await launch()).prompt("Look.", timeout=3 * PATIENCE)

    assert 'Active file: "/notes/b.md"' in model.turns[0].text


@pytest.mark.slow
async def test_the_model_hears_only_the_errors_that_its_edit_made(project, model, launch):
    project.write("a.py", "x = 1\n")

    def diagnostics(arguments):
        found = [(5, "error", "was there")]
        if arguments.get("waitMs"):
            found = [(6, "error", "was there"), (1, "error", "y is undefined"), (1, "warning", "x is unused")]
        return {"diagnostics": [{"line": at, "column": 5, "severity": how, "message": what} for at, how, what in found]}

    async with companion(project, {"getDiagnostics": diagnostics}):
        editor = await launch()
        model.will(replace("a.py", "1", "y"), say("Done."))
        await editor.prompt("Break it.")

    assert model.result.endswith("(made all the same):\n- a.py:1: y is undefined")


@pytest.mark.slow
async def test_the_errors_of_a_secret_file_are_left_out(project, model, launch):
    project.write(".env", "A=private\n")
    model.will(replace(".env", "", "B=1"), say("Done."))
    error = {"line": 1, "column": 1, "severity": "error", "message": "private is not quoted"}

    async with companion(
        project, {"getDiagnostics": lambda ask: {"diagnostics": [error] if ask.get("waitMs") else []}}
    ):
        await (await launch()).prompt("Add B.")

    assert project.path(".env").read_text() == "A=private\nB=1\n"
    assert "private" not in model.result


async def test_ide_says_which_step_failed(project, chat_with_companion):
    chat = chat_with_companion(client="zed")
    await chat.prompt("/ide")
    assert "Zed, from the editor's own name" in chat.user.said
    assert "No discovery file" in chat.user.said

    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        announce(project, not_listening.getsockname()[1])
        await chat.prompt("/ide")
    assert "nothing listens there" in chat.user.said


async def test_a_prompt_that_waits_for_a_silent_companion_can_be_cancelled(project, chat_with_companion):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        announce(project, silent.getsockname()[1])
        chat = chat_with_companion()
        turn = chat.start_prompt("Hello.")
        silent.setblocking(False)
        knock, _ = await asyncio.get_running_loop().sock_accept(silent)
        knock.close()
        chat.cancel()
        assert await turn == "cancelled"


async def test_a_turn_that_waits_on_a_hung_companion_can_be_cancelled(project, model, chat_with_companion):
    project.write("a.txt", "apples\n")
    model.will(read("a.txt"))
    asked = asyncio.Event()

    async with companion(project, dict.fromkeys(["listDirtyBuffers", "readBuffer"], lambda _: asked.set())):
        chat = chat_with_companion()
        turn = chat.start_prompt("Read.")
        await asyncio.wait_for(asked.wait(), PATIENCE)
        chat.cancel()
        assert await turn == "cancelled"
        assert chat.link.connection
