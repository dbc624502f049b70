import importlib.util
import json
import signal
import subprocess
import sys

import pytest

from tests.support.editor import HOLDING, JETBRAINS, ZED, RpcError
from tests.support.gemini import say, shell
from tests.support.project import without_access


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
    without_access(project.env)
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


async def test_an_editors_gateway_gets_its_own_headers_and_none_of_the_users_secrets(launch, project, model):
    url = project.env.pop("GOOGLE_GEMINI_BASE_URL")
    project.env["GEMINI_CLI_CUSTOM_HEADERS"] = "X-Own: mine, X-Key: key-of-the-user"
    editor = await launch(session=False)
    [method] = [one["id"] for one in (await editor.initialize())["authMethods"] if "gateway" in one.get("_meta", {})]

    def sign_in(**gateway):
        return editor.request("authenticate", methodId=method, _meta={"gateway": gateway})

    assert (await error_of(sign_in(baseUrl=url, headers=["x"]))).code == -32602
    assert "entry 1 is not a header" in str(await error_of(sign_in(baseUrl=url, headers={"A": "b\r\nC: d"})))
    await sign_in(baseUrl=f"{url}/ide", headers={"Proxy-Token": "token-of-the-editor"})
    await editor.new_session()
    model.will(say("Hello."))
    await editor.prompt("Is it token-of-the-editor or key-of-the-user?")

    request = model.requests[-1]
    assert request.path.startswith("/ide/v1beta/")
    assert request.headers["proxy-token"] == "token-of-the-editor"
    assert not request.headers.keys() & {"x-goog-api-key", "x-own"}
    assert "Is it [redacted] or [redacted]?" in request.text
    assert not list(project.home.rglob("credentials.json"))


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


HEAVY_LIBRARIES = {
    *("google.genai", "openai", "mcp", "httpx", "httpx2", "keyring", "opentelemetry"),
    *("tree_sitter", "re2", "rapidfuzz", "wcmatch", "filelock"),
}
LOADED_ON_DEMAND = {
    "acp_server.features.subagents.local",
    "acp_server.features.custom_commands.template",
    "acp_server.features.mcp.connection",
    "acp_server.features.memory.reader",
    "acp_server.features.rewind.files",
    "acp_server.policy.shell",
    "acp_server.features.telemetry.signals",
    "acp_server.features.web.download",
    "acp_server.workspace.search.ripgrep",
    "sandbox.choice",
}
#: Each costs about a millisecond, so many light ones do the harm of a heavy one.
MOST_OWN_MODULES = 360


def imported_to_answer(server, method, **params):
    """The server's log of imports and its answers share a pipe, which shows their order."""
    print(
        json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}), file=server.stdin, flush=True
    )
    imported = set()
    for line in server.stdout:
        if line.startswith("import time:"):
            imported.add(line.rpartition("|")[2].strip())
        elif line.startswith("{") and (answer := json.loads(line)).get("id") == method:
            assert "result" in answer
            return imported
    pytest.fail(f"The server ended before it answered {method}.")


def test_start_up_imports_nothing_that_can_wait(project):
    no_sdk_in_the_background = ["--fake-responses", project.write("none.responses", "")]
    command = [sys.executable, "-X", "importtime", "-m", "acp_server", "--experimental-acp", *no_sdk_in_the_background]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=project.env, text=True, **pipes) as server:
        first = imported_to_answer(server, "initialize", protocolVersion=1)
        both = first | imported_to_answer(server, "session/new", cwd=str(project.root), mcpServers=[])
        both |= imported_to_answer(server, "session/list")  # the plug-ins are wired once the session is open
        server.communicate()

    assert "pydantic" in first
    assert "acp_server.features.files.search" in both - first
    assert both & (HEAVY_LIBRARIES | LOADED_ON_DEMAND) == set()
    assert all(map(importlib.util.find_spec, LOADED_ON_DEMAND)), "a module on the list has moved"
    assert sum(name.startswith(("acp_server", "sandbox", "ide_companion")) for name in both) <= MOST_OWN_MODULES
