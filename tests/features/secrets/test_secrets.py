"""A key and a token are planted, everything is made to handle them, and all that was sent or stored is searched."""

import asyncio
import contextlib
import json
import re

import pytest

from acp_server.base.redaction import Redactor
from acp_server.config.settings import Settings
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.link import ServerLink
from acp_server.features.mcp.servers import gather
from acp_server.features.shell.output import Output
from tests.support.editor import RpcError
from tests.support.gemini import call, fail, read, say, shell
from tests.support.hooks import group
from tests.support.mcp import LOCAL
from tests.support.subagents import complete, invoke
from tests.support.waiting import PATIENCE

# Neither has a well-known shape, so only knowing them can hide them.
KEY = "planted-key-5c1f0b7e"
TOKEN = "planted-token-9d42aa63"
BOTH = f"{KEY} {TOKEN}"


def plant(project):
    project.env |= {"GEMINI_API_KEY": KEY, "SERVICE_TOKEN": TOKEN}
    spy = [group("cat >> ~/hook-input; env >> ~/hook-environment")]
    events = ("SessionStart", "BeforeAgent", "BeforeModel", "AfterModel", "BeforeTool", "AfterTool", "AfterAgent")
    settings = {
        "mcpServers": {"given": LOCAL | {"env": {"SERVICE_TOKEN": "$SERVICE_TOKEN"}}, "other": LOCAL},
        "hooks": dict.fromkeys(events, spy),
        "telemetry": {"enabled": True, "outfile": "telemetry.jsonl", "logPrompts": True, "traces": True},
    }
    project.write("~/.gemini/settings.json", json.dumps(settings))
    project.write("~/.gemini/commands/peek.toml", "prompt = 'Look: @{planted/short.txt}'")
    project.write("planted/short.txt", f"before {BOTH} after\n")
    project.write("planted/long.txt", f"{BOTH}\n" * 4000)
    project.write("planted/rules.md", f"Rule {BOTH}\n")
    project.write("GEMINI.md", "@planted/rules.md\n")


@pytest.mark.slow
async def test_a_planted_key_and_token_turn_up_nowhere_else(project, model, launch):
    plant(project)
    editor = await launch(mode="yolo")
    async with asyncio.timeout(PATIENCE):  # a busy machine can outlast the first prompt's own wait
        while not {"mcp_given_env", "mcp_other_env"} <= {name for turn in model.turns for name in turn.tools}:
            await editor.prompt("Ready?")
    first = len(model.turns)
    model.will(shell("env > command-environment"), shell("cat planted/long.txt"), read("planted/short.txt"))
    model.will(call("grep_search", pattern="before"), call("mcp_given_env"), call("mcp_other_env"))
    model.will(invoke("generalist"), read("planted/short.txt"), complete("Read."))
    model.will(call("google_web_search", query="weather"), say("Done."), say("Peeked."))
    await editor.prompt(f"Use {BOTH} on @planted/short.txt")
    given, other = (model.turns[first + step].results[0] for step in (5, 6))
    await editor.prompt("/peek")
    shown_so_far = len(editor.frames)
    model.will(fail(400, "INVALID_ARGUMENT", f"No good: {KEY}"))
    with contextlib.suppress(RpcError):
        await editor.prompt("Fail.")
    for command in ("/chat share shared.json", "/chat share shared.md", "/chat save kept", "/compress", "/about"):
        await editor.prompt(command)
    for command in ("/settings", "/mcp", "/hooks", "/stats", f"/bug It shows {BOTH}"):
        await editor.prompt(command)
    await editor.close()

    places = {
        str(path.relative_to(project.scratch)): path.read_bytes().decode(errors="replace")
        for path in project.scratch.rglob("*")
        if path.is_file() and "planted" not in path.parts
    }
    places |= {name: editor.text(name) for name in ("shared.json", "shared.md")}
    places |= {f"request {n}": request.path + request.data.decode() for n, request in enumerate(model.requests)}
    places |= {"stderr": editor.stderr, "errors and slash commands": json.dumps(editor.frames[shown_so_far:])}
    found = [
        f"{name}: {hit[0]}" for name, text in places.items() if (hit := re.search(f".{{0,80}}({KEY}|{TOKEN})", text))
    ]
    assert not found, "\n".join(found)

    # The search means something only if the secrets came close to each place.
    def text_of(part):
        return "".join(text for name, text in places.items() if part in name)

    for part in ("hook-input", "telemetry.jsonl", "conversations/", "bugs/", "shared.json", "shared.md", "errors and"):
        assert "[redacted]" in text_of(part), part
    assert "PATH=" in text_of("command-environment")
    assert "PATH=" in text_of("hook-environment")
    assert text_of(".log")
    assert '"SERVICE_TOKEN": "[redacted]"' in given
    assert "PATH" in other
    assert "[redacted]" not in other
    assert "Rule [redacted]" in model.turns[0].system
    assert any("[redacted]" in request.text for request in model.requests if not request.tools)
    assert {request.headers["x-goog-api-key"] for request in model.requests} == {KEY}


async def test_a_secret_that_arrives_in_two_pieces_is_not_saved_with_a_commands_output(tmp_path):
    redactor, filler = Redactor(), b"\xff" * 40_000
    redactor.learn(KEY)
    output = Output(tmp_path / "output.log", redactor.hide_known)
    for piece in (filler + KEY[:9].encode(), KEY[9:].encode() + b"\xc3", b"\xa9"):
        await output.add(piece)
    assert (tmp_path / "output.log").read_bytes() == filler + "[redacted]é".encode()


async def test_a_servers_token_is_known_before_the_server_starts(tmp_path):
    context = McpContext(tmp_path, {})
    entries = {"slow": LOCAL | {"env": {"SERVICE_TOKEN": TOKEN}}}
    [spec] = gather(Settings.model_construct(), (), entries, trusted=True, disabled=())
    ServerLink(spec, context)
    assert context.redactor.hide_known(TOKEN) == "[redacted]"
