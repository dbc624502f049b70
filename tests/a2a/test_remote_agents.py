"""`kind: remote`, against an agent that is built on the A2A SDK alone."""

import base64
import hashlib
import json
import socket
import sys
from urllib.parse import parse_qsl, urlsplit

import httpx2
import pytest
from a2a.types import SecurityRequirement, StringList
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from starlette.responses import JSONResponse, RedirectResponse, StreamingResponse
from starlette.routing import Route

from acp_server.agent.events import CallRunning
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.servers import ServerError
from acp_server.features.subagents.remote.peer import MAX_RESPONSE_BYTES
from acp_server.features.subagents.remote.schemes import parse_scheme
from acp_server.features.subagents.remote.signing import Signer
from acp_server.rpc.a2a import MAX_CHOICES, missing_extra
from tests.support.a2a import chatting, define_remote, parrot_server
from tests.support.gemini.replies import say
from tests.support.subagents import invoke
from tests.support.waiting import until

pytestmark = pytest.mark.usefixtures("env")


async def result_of(model, prompt, text="Hi", name="far"):
    model.will(invoke(name, text), say("Done."))
    await prompt()
    return model.result


@pytest.mark.parametrize("manner", [{}, {"version": "0.3"}, {"binding": "HTTP+JSON", "streaming": False}])
async def test_a_remote_agent_is_asked_about_answers_goes_on_and_is_cancelled(project, model, manner):
    async with parrot_server(**manner) as parrot, chatting(project.root) as (user, prompt):
        define_remote(project, parrot.url)
        user.answer = "reject"
        assert "rejected" in await result_of(model, prompt)
        assert not parrot.heard
        assert "- far: Repeats things. Skills: Echo." in model.turns[0].system

        user.answer = "allow"
        assert await result_of(model, prompt, "你好") == "You said: 你好"
        assert "Which cracker?" in await result_of(model, prompt, "ask")
        assert "waiting for an answer" in model.result
        assert await result_of(model, prompt, "Rye") == "You said: Rye"
        first, asking, answering = parrot.heard
        assert (first.context_id, first.task_id != asking.task_id) == (asking.context_id, True)
        assert answering.task_id == asking.task_id
        assert "its task failed" in await result_of(model, prompt, "fail")

        def cancel_once_it_works(event):
            if isinstance(event, CallRunning) and "Listening" in str(event.card.blocks):
                user.session.cancel()
            user.events.append(event)

        user.emit = cancel_once_it_works
        model.will(invoke("far", "hang"))
        assert await prompt() == "cancelled"
        assert parrot.cancelled == [parrot.heard[-1].task_id]


async def test_an_approval_with_too_many_choices_is_refused_and_kept_from_the_model(project, model):
    options = [{"id": str(number), "label": "Secret", "allows": True} for number in range(MAX_CHOICES + 1)]
    approval = {"type": "approval", "id": "a", "tool": "t", "title": "Run it", "details": "", "options": options}
    status = {"state": "TASK_STATE_INPUT_REQUIRED", "message": {"messageId": "m", "parts": [{"data": approval}]}}
    asks = JSONResponse({"jsonrpc": "2.0", "id": 1, "result": {"task": {"id": "t", "status": status}}})
    async with parrot_server(Route("/", asks), streaming=False) as parrot, chatting(project.root) as (_, prompt):
        define_remote(project, parrot.url)
        assert f"limit of {MAX_CHOICES} choices" in await result_of(model, prompt)
    assert "Secret" not in model.result


async def test_an_agent_without_a_usable_card_stays_listed_with_its_error(project, model):
    def endless(request):
        return StreamingResponse(b" " * 1_000_000 for _ in range(MAX_RESPONSE_BYTES // 1_000_000 + 1))

    routes = [Route("/moved", RedirectResponse("/new")), Route("/list", JSONResponse([])), Route("/big", endless)]
    async with parrot_server(*routes) as parrot, chatting(project.root) as (user, prompt):
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            define_remote(project, f"http://127.0.0.1:{closed.getsockname()[1]}/", "down")
            for name in ("moved", "list", "big"):
                define_remote(project, parrot.url + name, name, description="Odd")
            define_remote(project, "http://127.0.0.1:99999/", "typo")
            define_remote(project, None, "inline", agent_card_json='{"url": "dummy-url"}')
            define_remote(project, parrot.url, "misspelt", auth={"type": "apiKey", "kye": "x"})
            define_remote(project, parrot.url, "unsigned")
            parrot.card.security_schemes["key"].api_key_security_scheme.name = "X-API-Key"
            parrot.card.security_requirements.append(SecurityRequirement(schemes={"key": StringList()}))
            await prompt("/agents")
            assert "cannot be reached" in await result_of(model, prompt, name="down")
    rows = {row.split("`")[1]: row for row in user.said.splitlines() if row.startswith("| `")}
    causes = {
        "down": "cannot be reached",
        "typo": "out of range",
        "moved": "has moved",
        "list": "not a valid agent card",
        "big": "larger than the limit",
        "inline": "no http address",
        "misspelt": "kye",
        "unsigned": "of the type apiKey",
    }
    assert {name: rows[name] for name, cause in causes.items() if cause not in rows[name]} == {}


async def test_keys_and_http_credentials_are_resolved_sent_and_renewed(project, model, env):
    env["FAR_KEY"] = "from-the-environment"
    counter = "echo . >> count; echo key-number-$(grep -c . count)"
    cases = [
        ({"type": "apiKey", "key": "$FAR_KEY"}, "x-api-key", "from-the-environment"),
        ({"type": "apiKey", "key": f"!{counter}", "name": "X-Key"}, "x-key", "key-number-2"),
        ({"type": "http", "scheme": "Bearer", "token": "$$literal"}, "authorization", "Bearer $literal"),
        ({"type": "http", "scheme": "Basic", "username": "é", "password": 12}, "authorization", "Basic w6k6MTI="),
        ({"type": "http", "scheme": "HOBA", "value": "!!raw"}, "authorization", "HOBA !raw"),
    ]
    faults = [
        ({"type": "apiKey", "key": "wrong"}, "check its `auth`"),
        ({"type": "apiKey", "key": "$UNSET"}, "UNSET in its `auth` is not set"),
        ({"type": "apiKey", "key": "!echo hush-hush; exit 3"}, "exited with 3"),
        ({"type": "apiKey", "key": "hush-hush\nX-Other: 1"}, "line break"),
        ({"type": "google-credentials"}, "go only to *.googleapis.com"),
    ]
    async with parrot_server() as parrot, chatting(project.root, "--yolo") as (user, prompt):
        for auth, header, value in cases:
            define_remote(project, parrot.url, auth=auth, description="Far")
            parrot.admits = lambda path, headers, header=header, value=value: headers.get(header) == value
            parrot.requests.clear()
            assert await result_of(model, prompt) == "You said: Hi"
            assert header not in parrot.requests[0][1]  # a card is first asked for without them
        for auth, cause in faults:
            define_remote(project, parrot.url, auth=auth, description="Far")
            assert cause in await result_of(model, prompt)
            assert "hush" not in model.result
        assert not user.dialogs


async def test_oauth_signs_in_once_with_pkce_and_then_refreshes(project, model, env):
    asked, forms = {}, []

    def authorize(request):
        asked.update(request.query_params)
        return RedirectResponse(f"{asked['redirect_uri']}?code=the-code&state={asked['state']}")

    async def token(request):
        forms.append(dict(parse_qsl((await request.body()).decode())))
        return JSONResponse({"access_token": f"access-{len(forms)}", "token_type": "Bearer", "refresh_token": "again"})

    browser = project.write("~/browser.py", "import sys, urllib.request\nurllib.request.urlopen(sys.argv[1])\n")
    env["BROWSER"] = f"{sys.executable} {browser} %s"
    async with parrot_server(Route("/authorize", authorize), Route("/token", token, methods=["POST"])) as parrot:
        flow = parrot.card.security_schemes["user"].oauth2_security_scheme.flows.authorization_code
        flow.authorization_url, flow.token_url, flow.scopes["echo"] = f"{parrot.url}authorize", f"{parrot.url}token", ""
        wanted = "Bearer access-1"
        parrot.admits = lambda path, headers: path != "/" or headers.get("authorization") == wanted
        define_remote(project, parrot.url, auth={"type": "oauth", "client_id": "ours"})
        async with chatting(project.root, "--yolo") as (user, prompt):
            user.present = False
            assert "needs a sign-in" in await result_of(model, prompt)
            user.present = True
            assert await result_of(model, prompt) == "You said: Hi"
            await until(lambda: any("/authorize?" in notice for notice in user.notices))
        wanted = "Bearer access-2"
        async with chatting(project.root, "--yolo") as (user, prompt):
            assert await result_of(model, prompt) == "You said: Hi"
    proof = base64.urlsafe_b64encode(hashlib.sha256(forms[0]["code_verifier"].encode()).digest()).rstrip(b"=")
    assert (asked["client_id"], asked["scope"], asked["code_challenge"]) == ("ours", "echo", proof.decode())
    assert [form["grant_type"] for form in forms] == ["authorization_code", "refresh_token"]
    assert not any("resource" in fields for fields in (asked, *forms))


async def test_google_credentials_give_each_host_its_kind_of_token(project, env):
    """The token endpoint is on loopback, and the agents' hosts are a mock transport."""

    def encoded(claims):
        return base64.urlsafe_b64encode(json.dumps(claims).encode()).rstrip(b"=").decode()

    def claims_of(jwt):
        return json.loads(base64.urlsafe_b64decode(jwt.split(".")[1] + "=="))

    async def token(request):
        claims = claims_of(dict(parse_qsl((await request.body()).decode()))["assertion"])
        identity = f"{encoded({})}.{encoded({'aud': claims.get('target_audience'), 'exp': claims['exp']})}.c2ln"
        return JSONResponse({"access_token": f"for:{claims.get('scope')}", "id_token": identity, "expires_in": 3600})

    async def sent_to(url, **fields):
        signer = Signer(
            parse_scheme({"type": "google-credentials", **fields}), url, None, McpContext(project.root, env)
        )
        echo = httpx2.MockTransport(lambda request: httpx2.Response(200, text=request.headers["authorization"]))
        async with httpx2.AsyncClient(transport=echo, auth=signer) as http:
            return (await http.post(url)).text

    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    async with parrot_server(Route("/token", token, methods=["POST"])) as parrot:
        account = {"type": "service_account", "client_email": "a@b.test", "private_key": key.decode()}
        account["token_uri"] = f"{parrot.url}token"
        env["GOOGLE_APPLICATION_CREDENTIALS"] = str(project.write("~/account.json", json.dumps(account)))
        assert (await sent_to("https://made-up.googleapis.com/a")).endswith("/auth/cloud-platform")
        assert await sent_to("https://made-up.googleapis.com/a", scopes=["narrow"]) == "Bearer for:narrow"
        assert claims_of(await sent_to("https://made-up.run.app/a"))["aud"] == "https://made-up.run.app"
        for url in ("https://run.app.example/", "https://notgoogleapis.example/", "http://made-up.run.app/"):
            with pytest.raises(ServerError, match=urlsplit(url).hostname):
                await sent_to(url)


def test_without_the_sdk_the_install_command_is_given(monkeypatch):
    assert not missing_extra()
    monkeypatch.setitem(sys.modules, "a2a", None)
    assert "[a2a,telemetry]" in missing_extra()
