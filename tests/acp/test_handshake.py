import json
import signal
import subprocess
import sys

import pytest

from tests.support.editor import HOLDING, JETBRAINS, ZED, RpcError
from tests.support.gemini import say, shell


async def error_of(request):
    with pytest.raises(RpcError) as raised:
        await request
    return raised.value


async def test_bad_requests_get_their_codes_and_the_connection_lives_on(launch, project, model):
    editor = await launch(JETBRAINS, session=False)
    assert (await editor.request("initialize", protocolVersion=99, clientCapabilities="?"))["protocolVersion"] == 1
    session = await editor.new_session()

    editor.send_raw(b'\r\n{not json\n\xff\xfe\n{"jsonrpc": "2.0", "id": "a", "method": "no/such"}\r\n')
    await editor.until(lambda: any(frame.get("id") == "a" for frame in editor.frames))
    assert [frame["error"]["code"] for frame in editor.frames if "error" in frame] == [-32700, -32700, -32601]
    for code, method, params in [
        (-32602, "session/new", {"cwd": "relative"}),
        (-32602, "session/new", {"cwd": str(project.root / "missing")}),
        (-32602, "session/set_mode", {"sessionId": session, "modeId": "reckless"}),
        (-32602, "session/prompt", {"sessionId": session, "prompt": []}),
        (-32602, "session/prompt", {"sessionId": session, "prompt": [{"type": "smell"}]}),
        (-32602, "authenticate", {"methodId": "handshake"}),
        (-32002, "session/prompt", {"sessionId": "other", "prompt": []}),
    ]:
        assert (await error_of(editor.request(method, **params))).code == code, params

    model.will(say("Still here."))
    assert await editor.prompt("Hello?") == "end_turn"
    assert editor.said == "Still here."


async def test_signing_in_and_out(launch, project, model):
    del project.env["GEMINI_API_KEY"], project.env["GOOGLE_GEMINI_BASE_URL"]
    editor = await launch(session=False, capabilities={"auth": {"terminal": True}})
    terminal, *others = (await editor.initialize())["authMethods"]
    assert (terminal["type"], terminal["args"]) == ("terminal", ["auth"])
    assert (await error_of(editor.new_session())).code == -32000
    assert (await error_of(editor.request("authenticate", methodId="gemini-api-key"))).code == -32000

    await editor.request("authenticate", methodId=others[0]["id"], _meta={"api-key": "a-key-from-the-editor"})
    await editor.new_session()
    assert list(project.home.rglob("credentials.json"))

    await editor.request("logout")
    assert not list(project.home.rglob("credentials.json"))
    assert (await error_of(editor.prompt("Hello?"))).code == -32000


@pytest.mark.parametrize("manner", [ZED, HOLDING], ids=["sigterm", "end-of-input"])
async def test_the_server_ends_its_children_when_it_goes(launch, project, model, manner):
    editor = await launch(manner, "--yolo")
    # The lock is free again only when every process that inherited it has gone.
    model.will(shell("flock held sh -c 'touch started; sleep 600'"))
    editor.send_request("session/prompt", sessionId=editor.session_id, prompt=[{"type": "text", "text": "Wait."}])
    await editor.until(project.path("started").exists)

    if manner is ZED:
        editor.process.send_signal(signal.SIGTERM)
    else:
        editor.process.stdin.close()

    await editor.until(lambda: editor.process.returncode == 0)
    await editor.until(lambda: subprocess.run(["flock", "-n", project.path("held"), "true"]).returncode == 0)


def test_initialize_imports_no_sdk_parser_or_tool(project):
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}
    command = [sys.executable, "-X", "importtime", "-m", "acp_server", "--experimental-acp"]
    done = subprocess.run(command, input=json.dumps(request), env=project.env, capture_output=True, text=True)

    assert json.loads(done.stdout)["result"]["agentInfo"]["name"] == "acp-server"
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pydantic" in imported
    assert not imported & {"google.genai", "mcp", "tree_sitter", "keyring", "opentelemetry", "acp_server.tools"}
