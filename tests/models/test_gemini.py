"""The real SDK and google-auth, against a loopback API and a loopback stand-in for Google's token services."""

import asyncio
import base64
import dataclasses
import json

import pytest

from acp_server.config.files import ConfigError
from acp_server.models.access import find_access
from acp_server.models.errors import Fault, ModelError
from acp_server.models.gemini import Gemini
from acp_server.models.reply import Reply
from acp_server.models.side_requests import ask_aside
from acp_server.models.wire import UNSIGNED, Request
from tests.support.gemini import call, continued, dropped, fail, fail_midstream, held, retry_info, say
from tests.support.project import API_KEY, MODEL, without_access
from tests.support.token_service import TOKEN, serving_tokens
from tests.support.waiting import until

HELLO = {"role": "user", "parts": [{"text": "Hello"}]}


@pytest.fixture
def token_host():
    with serving_tokens() as host:
        yield host


async def ask(gemini, *contents):
    reply = Reply()
    async for chunk in gemini.stream(Request(MODEL, contents or [HELLO])):
        reply.add(chunk)
    return reply


async def test_a_key_travels_in_a_header_and_signatures_go_back_unchanged(env, model):
    gemini = Gemini(find_access(env))
    model.aside(continued(say("Hel")), say("lo"))

    reply = await ask(gemini)
    await ask(gemini, HELLO, {"role": "model", "parts": reply.parts}, HELLO)

    first, resumed, second = model.requests
    assert reply.parts[0] == {"text": "Hello"}
    assert "continuationToken" in resumed.body
    assert second.contents[1]["parts"][1]["thoughtSignature"] == reply.parts[1]["thoughtSignature"]
    assert first.path.endswith(f"/models/{MODEL}:streamGenerateContent?alt=sse")
    assert first.headers["x-goog-api-key"] == API_KEY


@pytest.mark.parametrize(("name", "nested"), [("gemini-3.8-flash", 1), ("gemini-2.5-pro", 0)])
async def test_media_that_a_response_cannot_hold_follows_it(env, model, name, nested):
    media = [{"inlineData": {"mimeType": kind, "data": "AAAA"}} for kind in ("image/png", "audio/wav")]
    asked = {"role": "model", "parts": [{"functionCall": {"name": "listen"}, "thoughtSignature": UNSIGNED}]}
    result = {"functionResponse": {"name": "listen", "response": {"output": "Here."}, "parts": media}}

    async for _ in Gemini(find_access(env)).stream(Request(name, [HELLO, asked, {"role": "user", "parts": [result]}])):
        pass

    [request] = model.requests
    assert request.responses[0].get("parts", []) == media[:nested]
    assert request.contents[-1]["parts"][1:] == media[nested:]


async def test_a_tool_that_the_api_would_refuse_is_fitted_and_called_by_its_own_name(env, model):
    gemini, reply = Gemini(find_access(env)), Reply()
    tools = [{"name": "3d", "parametersJsonSchema": {"type": "object", "properties": {"any": {}}}}]
    model.will(call("_3d"))

    async for chunk in gemini.stream(Request(MODEL, [HELLO], declarations=tools)):
        reply.add(chunk)
    made = reply.parts[0]["functionCall"]
    result = {"functionResponse": {"name": made["name"], "id": made["id"], "response": {"output": "Drawn."}}}
    await ask(gemini, HELLO, {"role": "model", "parts": reply.parts}, {"role": "user", "parts": [result]})

    assert (made["name"], model.requests[-1].responses[0]["name"]) == ("3d", "_3d")


async def test_a_search_that_a_free_key_cannot_make_is_not_tried_again(env, model):
    search = Request(MODEL, [HELLO], builtin_tools=[{"googleSearch": {}}])
    model.aside(fail(429, "RESOURCE_EXHAUSTED", "You exceeded your current quota."))

    with pytest.raises(ModelError, match=r"free key.*web_fetch"):
        await ask_aside(Gemini(find_access(env)), search)

    assert len(model.requests) == 1


async def test_a_gateway_keeps_its_path_and_needs_no_key(env, model):
    del env["GEMINI_API_KEY"]
    env["GOOGLE_GEMINI_BASE_URL"] += "/team/gemini"

    await ask(Gemini(find_access(env)))

    [request] = model.requests
    assert request.path.startswith("/team/gemini/v1beta/")
    assert not request.headers.keys() & {"x-goog-api-key", "authorization"}


async def test_a_gateway_gets_the_login_in_its_address_and_its_cookie_back(env, model):
    env["GOOGLE_GEMINI_BASE_URL"] = env["GOOGLE_GEMINI_BASE_URL"].replace("//", "//team:made-up@")
    gemini = Gemini(find_access(env))
    model.aside(dataclasses.replace(say("Hello"), headers={"Set-Cookie": "server=b; Path=/"}))

    await ask(gemini)
    await ask(gemini)

    login = f"Basic {base64.b64encode(b'team:made-up').decode()}"
    sent = [(request.headers["authorization"], request.headers.get("cookie")) for request in model.requests]
    assert sent == [(login, None), (login, "server=b")]


@pytest.mark.parametrize("vertex", ["false", "true"])
async def test_a_variable_chooses_the_version_of_the_api(env, model, vertex):
    env.update(GOOGLE_GENAI_USE_VERTEXAI=vertex, GOOGLE_API_KEY=API_KEY, GOOGLE_GENAI_API_VERSION=" V1")

    await ask(Gemini(find_access(env)))

    assert model.requests[0].path.startswith("/v1/")
    with pytest.raises(ConfigError, match="GOOGLE_GENAI_API_VERSION"):
        find_access(dict(env, GOOGLE_GENAI_API_VERSION="v1/../x"))


async def test_a_gateway_gets_its_own_headers_and_cannot_quote_the_secret_ones_back(env, model):
    env["GEMINI_CLI_CUSTOM_HEADERS"] = " X-Teams: shop, till,X-Token:Basic made-up-token , user-agent: mine,"
    env["GEMINI_API_KEY_AUTH_MECHANISM"] = "Bearer"
    model.aside(fail(400, "INVALID_ARGUMENT", "Unknown made-up-token for shop, till"))

    with pytest.raises(ModelError, match=r"Unknown \[redacted\] for shop, till"):
        await ask(Gemini(find_access(env)))

    sent = [model.requests[0].headers[name] for name in ("x-teams", "x-token", "user-agent", "authorization")]
    assert sent == ["shop, till", "Basic made-up-token", "mine", f"Bearer {API_KEY}"]


@pytest.mark.parametrize(
    "header",
    [
        "Cookie: id=made-up-token; theme=dark",
        'Authorization: Own id="made-up-token", v=1',
        "X-JWT: made-up-token",
        "X-PAT: made-up-token",
    ],
)
def test_a_secret_is_known_wherever_it_stands_in_its_header(env, header):
    assert "made-up-token" in find_access(dict(env, GEMINI_CLI_CUSTOM_HEADERS=header)).secrets


@pytest.mark.parametrize("name", ["token", "session", "connect.sid"])
def test_a_plain_word_in_a_harmless_cookie_is_no_secret(env, name):
    secrets = find_access(dict(env, GEMINI_CLI_CUSTOM_HEADERS=f"Cookie: env=production; {name}=swordfish")).secrets

    assert ("production" in secrets, "swordfish" in secrets) == (False, True)


@pytest.mark.parametrize("headers", ["made-up-token", "A: b\r\nX-Key: made-up-token", "X-Key: made-up-tökén"])
def test_a_malformed_header_is_refused_without_being_quoted(env, headers):
    with pytest.raises(ConfigError, match="entry 1 is not a header") as refusal:
        find_access(dict(env, GEMINI_CLI_CUSTOM_HEADERS=headers))

    assert "made-up" not in str(refusal.value)


async def test_vertex_takes_a_key_of_its_own(env, model):
    env.update(GOOGLE_GENAI_USE_VERTEXAI="true", GOOGLE_API_KEY="vertex-key")

    await ask(Gemini(find_access(env)))

    [request] = model.requests
    assert f"/publishers/google/models/{MODEL}:" in request.path
    assert request.headers["x-goog-api-key"] == "vertex-key"


async def test_each_failure_is_classified_and_the_client_lives_on(env, model):
    gemini = Gemini(find_access(env))
    for reply, fault, wait in [
        (fail(429, "RESOURCE_EXHAUSTED", "Slow down", retry_info(7)), Fault.PASSING, 7),
        (fail(400, "INVALID_ARGUMENT", "API key not valid"), Fault.ACCESS, 0),
        (fail_midstream(say("Hel"), 402, "PAYMENT_REQUIRED", "No credit"), Fault.QUOTA, 0),
        (dropped(say("Hel")), Fault.PASSING, 0),
        (dropped(), Fault.PASSING, 0),
    ]:
        model.aside(reply)
        with pytest.raises(ModelError) as caught:
            await ask(gemini)
        assert (caught.value.fault, caught.value.wait) == (fault, wait)

    assert (await ask(gemini)).reason == "STOP"
    assert len(model.requests) == 6

    model.aside(reply := held(say("Hel")))
    turn = asyncio.create_task(ask(gemini))
    await until(lambda: reply.waiting)
    turn.cancel()
    await until(lambda: reply.abandoned)


async def test_a_gateway_that_is_down_is_named(env):
    env["GOOGLE_GEMINI_BASE_URL"] = env["HTTPS_PROXY"]  # a closed port

    with pytest.raises(ModelError, match=r"Could not reach 127\.0\.0\.1"):
        await ask(Gemini(find_access(env)))


async def test_a_cloud_machine_signs_in_through_its_metadata_server(project, model, run_cli, token_host):
    # In a process of its own, because google-auth reads these addresses as it is imported.
    without_access(project.env)
    project.env.update(CLOUD_SHELL="true", GCE_METADATA_HOST=token_host, GCE_METADATA_IP=token_host)

    result = await run_cli("doctor")

    assert result.returncode == 0, result.stdout
    [request] = model.requests
    assert "/projects/machine-shop/locations/global/publishers/google/" in request.path
    assert request.headers["authorization"] == f"Bearer {TOKEN}"


async def test_a_credentials_file_signs_in_until_it_is_revoked(env, project, model, token_host):
    def sign_in_at(endpoint):
        # The one kind of user credentials whose token URL google-auth takes from the file.
        credentials = {"type": "external_account_authorized_user", "token_url": f"http://{token_host}/{endpoint}"}
        credentials |= dict.fromkeys(("client_id", "client_secret", "refresh_token"), "made-up")
        env["GOOGLE_APPLICATION_CREDENTIALS"] = str(project.write("~/adc.json", json.dumps(credentials)))
        return Gemini(find_access(env))

    env.update(GOOGLE_GENAI_USE_GCA="true", GOOGLE_CLOUD_LOCATION="europe-west4")
    with pytest.raises(ModelError, match="GOOGLE_CLOUD_PROJECT"):
        await ask(sign_in_at("token"))

    env["GOOGLE_CLOUD_PROJECT"] = "shop"
    await ask(sign_in_at("token"))
    [request] = model.requests
    assert "/projects/shop/locations/europe-west4/publishers/google/" in request.path
    assert request.headers["authorization"] == f"Bearer {TOKEN}"
    assert "x-goog-api-key" not in request.headers

    renewing = sign_in_at("fleeting")
    await ask(renewing)
    await ask(renewing)
    assert len({request.headers["authorization"] for request in model.requests[1:]}) == 2

    with pytest.raises(ModelError, match=r"refused.*gcloud auth application-default login"):
        await ask(sign_in_at("revoked"))
