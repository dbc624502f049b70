"""Servers that are commands, in process and through the real program."""

import json
import sys

import psutil
import pytest

from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.discovered_tools import DiscoveredTools
from acp_server.features.mcp.plugin import WAIT_SECONDS
from tests.bot.github_stand_in import GitHubStandIn, Reply
from tests.support.gemini import call, say
from tests.support.inprocess import Chat
from tests.support.mcp import LOCAL, chat_with, use
from tests.support.waiting import PATIENCE, until


async def test_a_bad_server_or_tool_is_named_and_costs_no_other(model, project, env):
    crashing = {"command": sys.executable, "args": ["-c", "exit('no database')"]}
    good = LOCAL | {"env": {"OWN_TOKEN": "given"}, "excludeTools": ["hang"]}
    entries = {"s": good, "gone": {"command": "./gone"}, "crash": crashing, "odd": {"args": 1}, "empty": {}}
    entries["spaced"] = {"httpUrl": model.url, "headers": {"X Key": "a"}}
    async with chat_with(model, project, **entries) as chat:
        seen = await use(chat, model, "mcp_s_env")

        assert "OWN_TOKEN" in seen
        assert "GEMINI_API_KEY" not in seen
        assert "Shout rarely." in model.requests[-1].system
        offered = model.requests[-1].tools
        assert "mcp_s_hang" not in offered
        assert [await use(chat, model, name) for name in offered if name.startswith("mcp_s_a_b")] == ["a b", "a/b"]
        assert "text must be given" in await use(chat, model, "mcp_s_shout")
        assert "not valid JSON-RPC" in await use(chat, model, "mcp_s_garble")
        for cause in ("no program ./gone", "no database", "args:", "needs a `command`", "broken is left out"):
            assert sum(cause in notice for notice in chat.user.notices) == 1, cause
        assert any("entry 1 is not a header" in notice for notice in chat.user.notices)


async def test_a_server_cannot_quote_back_one_cookie_of_its_headers(model, project, env):
    with GitHubStandIn(token=None) as site:
        error = {"code": 1, "message": "Unknown made-up-token"}
        headers = {"Content-Type": "application/json"}
        site.route(
            "POST", "/", lambda sent: Reply({"jsonrpc": "2.0", "id": sent.body["id"], "error": error}, 200, headers)
        )
        entry = {"httpUrl": site.url, "headers": {"Cookie": "id=made-up-token; theme=dark"}}
        async with chat_with(model, project, s=entry) as chat:
            await chat.prompt("/mcp")

    assert "Unknown [redacted]" in chat.user.said.replace("\\", "")


async def test_a_late_server_joins_changes_is_cancelled_and_comes_back_from_a_crash(model, project, env):
    async with chat_with(model, project, wait=0.01, s=LOCAL | {"env": {"WAIT_FOR": "go"}}) as chat:

        def has(name):
            return name in [tool.name for tool in chat.agent.tools()]

        model.will(say("Hello."))
        await chat.prompt("Hello.")
        assert "still starting" in chat.user.notices[0]
        project.write("go", "")
        await until(lambda: has("mcp_s_grow"))

        await use(chat, model, "mcp_s_grow")
        await until(lambda: has("mcp_s_grown"))

        model.will(call("mcp_s_hang"))
        turn = chat.start_prompt("Wait.")
        await until((project.root / "hanging").exists)
        chat.cancel()
        assert await turn == "cancelled"
        await until((project.root / "cancelled").exists)

        assert "closed the connection" in await use(chat, model, "mcp_s_die")
        await until(lambda: any("out of cheese" in notice for notice in chat.user.notices))
        await chat.prompt("/mcp")
        await until(lambda: has("mcp_s_shout"))

        server = int((project.root / "pid").read_text())
        said = await use(chat, model, "mcp_s_flood")
        assert "The MCP server s failed: it sent a message over the limit of 64 MB" in said
        await until(lambda: any("64 MB" in notice for notice in chat.user.notices))
        assert not psutil.pid_exists(server)
        await chat.prompt("/mcp")
        await until(lambda: has("mcp_s_shout"))

        await chat.prompt("/mcp disable S")
        await until(lambda: not has("mcp_s_shout"))
        assert "you have disabled it" in chat.user.said


@pytest.mark.slow
async def test_the_editors_server_is_judged_by_name_and_ends_when_we_are_killed(model, project, launch):
    project.write(".gemini/settings.json", json.dumps({"mcp": {"allowed": ["my_tools"]}}))
    editor = await launch(session=False)
    await editor.new_session(mcp_servers=[LOCAL | {"name": "my_tools", "env": []}])
    model.will(call("mcp_my_tools_shout", text="quiet"), say("Done."))

    await editor.prompt("Shout.")

    assert model.requests[-1].results == ["QUIET"]
    assert not editor.dialogs
    server = int((project.root / "pid").read_text())
    editor.process.kill()
    await until(lambda: not psutil.pid_exists(server))


@pytest.mark.slow
async def test_the_command_line_keeps_comments(project, run_cli):
    project.write(".gemini/settings.json", "{\r\n  // mine\r\n}\r\n")
    path = project.root / ".gemini/settings.json"

    await run_cli("mcp", "add", "-e", "A=b=c", "--include-tools", "shout", "s", LOCAL["command"], *LOCAL["args"], "-x")
    listed = await run_cli("mcp", "list")
    added = path.read_text()
    await run_cli("mcp", "remove", "s")

    assert "ready, tools: 1" in listed.stdout
    assert '"A": "b=c"' in added
    assert '"-x"' in added
    assert "// mine" in path.read_text()
    assert '"s"' not in path.read_text()


async def test_discovered_tools_get_their_name_and_arguments(model, project):
    declared = [{"functionDeclarations": [{"name": "add", "parameters": {"type": "OBJECT"}}, {"name": "fail"}]}, 7]
    project.write("tools.json", json.dumps(declared))
    project.write("call.sh", 'test "$1" = fail && exit 3; echo "$1 $GEMINI_API_KEY$(cat)"')
    plugin = DiscoveredTools(lambda: ("cat tools.json", "sh call.sh"), McpContext(project.root, project.env))
    chat = Chat(model, project.root, plugin)

    assert (await use(chat, model, "discovered_tool_add", a="$(x)")).strip() == 'add {"a": "$(x)"}'
    assert "exit code 3" in await use(chat, model, "discovered_tool_fail")
    assert "Tool 3" in chat.user.notices[0]
    assert len(chat.user.dialogs) == 2


@pytest.mark.slow
async def test_the_first_prompt_has_the_tools_however_long_mcp_takes_to_import(project, model, launch, tmp_path):
    delay = f"event == 'import' and args[0] == 'mcp' and time.sleep({WAIT_SECONDS + 1})"
    (tmp_path / "sitecustomize.py").write_text(f"import sys, time\nsys.addaudithook(lambda event, args: {delay})\n")
    project.env["PYTHONPATH"] = str(tmp_path)
    project.write("~/.gemini/settings.json", json.dumps({"mcpServers": {"s": LOCAL}}))

    await (await launch()).prompt("Look.", timeout=3 * PATIENCE)

    assert "mcp_s_shout" in model.turns[0].tools
