"""OAuth and Google credentials, against a loopback server."""

import asyncio
import json
import re
import threading

import httpx2
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from acp_server.config.sections.mcp import McpServer
from acp_server.features.mcp.google import GoogleTokens
from acp_server.features.mcp.tokens import grant_path
from tests.support.gemini import call, say
from tests.support.mcp import Guarded, chat_with, use
from tests.support.waiting import until


@pytest.fixture
def guarded(project):
    project.env["BROWSER"] = "true"
    with Guarded() as server:
        yield server
        server.shutdown()


async def sign_in(chat, prompt="/mcp auth vault"):
    chat.user.events.clear()
    turn = chat.start_prompt(prompt)
    link = await until(lambda: re.search(r"go to (http\S+)", "".join(chat.user.notices)))
    async with httpx2.AsyncClient(follow_redirects=True) as browser:
        await browser.get(link[1])
    await turn


async def test_a_token_is_stored_refreshed_and_forgotten(model, project, env, guarded):
    entry = {"httpUrl": f"{guarded.url}/mcp"}
    async with chat_with(model, project, vault=entry) as chat:
        await chat.prompt("/mcp")
        assert "/mcp auth vault" in chat.user.notices[0]

        guarded.padding = "x" * 2**20
        await chat.prompt("/mcp auth vault")
        assert "over the limit of 1 MB" in chat.user.said

        guarded.padding, guarded.issuer = "", f"{guarded.url}/other"
        await sign_in(chat)
        assert "expected issuer" in chat.user.said
        assert not guarded.grants

        guarded.issuer = guarded.url
        await sign_in(chat)
        assert await use(chat, model, "mcp_vault_open") == "Opened."
        assert guarded.asked["resource"] == entry["httpUrl"]
        assert grant_path(entry["httpUrl"]).stat().st_mode & 0o077 == 0

    guarded.valid.clear()
    async with chat_with(model, project, vault=entry) as chat:
        assert await use(chat, model, "mcp_vault_open") == "Opened."
        assert [form["grant_type"] for form in guarded.grants] == ["authorization_code", "refresh_token"]

        await chat.prompt("/mcp logout vault")
        assert "wants you to sign in" in chat.user.said


async def test_signing_in_does_not_wait_for_a_connection_that_hangs(model, project, env, guarded):
    released = threading.Event()
    guarded.on_next_request = released.wait
    try:
        async with chat_with(model, project, wait=0, vault={"httpUrl": f"{guarded.url}/mcp"}) as chat:
            await until(lambda: guarded.on_next_request is None)
            await sign_in(chat)
    finally:
        released.set()

    assert [form["grant_type"] for form in guarded.grants] == ["authorization_code"]


async def test_a_call_that_lacks_a_scope_runs_after_a_wider_sign_in(model, project, env, guarded):
    async with chat_with(model, project, vault={"httpUrl": f"{guarded.url}/mcp", "oauth": {"scopes": "read"}}) as chat:
        await sign_in(chat)
        guarded.needed = "write"
        model.will(call("mcp_vault_open"), say("Done."))
        await sign_in(chat, "Go.")
        assert (model.result, guarded.asked["scope"], guarded.calls) == ("Opened.", "read write", 1)

        guarded.needed = "admin"
        chat.user.answer = lambda card, options: "not-now" if card.tool == "question" else "allow"
        assert "the scope admin (HTTP 403); run `/mcp auth vault`" in await use(chat, model, "mcp_vault_open")
        await sign_in(chat)
        assert guarded.asked["scope"] == "read write admin"


async def test_a_forgotten_session_is_renewed_and_each_call_runs_once(model, project, env, guarded):
    guarded.valid.add("own")
    guarded.session = "one"
    entry = {"httpUrl": f"{guarded.url}/mcp", "headers": {"Authorization": "Bearer own"}}
    async with chat_with(model, project, vault=entry) as chat:
        assert await use(chat, model, "mcp_vault_open") == "Opened."
        connection = chat.agent.plugins[-1].links["vault"].connection

        guarded.session = "two"
        results = await asyncio.gather(*(connection.call("open", {}, None) for _ in range(3)))
        assert [result["content"][0]["text"] for result in results] == ["Opened."] * 3
        assert guarded.calls == 4

        guarded.session = "three"
        guarded.on_next_request = lambda: setattr(guarded, "on_next_request", guarded.valid.clear)
        assert "HTTP 401" in await use(chat, model, "mcp_vault_open")


async def test_a_clients_own_credentials_go_only_to_a_named_issuer(model, project, env, guarded):
    oauth = {"grantType": "client_credentials", "clientId": "robot", "clientSecret": "made-up-secret"}
    entry = {"httpUrl": f"{guarded.url}/mcp"}
    named, unnamed = entry | {"oauth": oauth | {"issuer": guarded.url}}, entry | {"oauth": oauth}
    async with chat_with(model, project, vault=named, vague=unnamed) as chat:
        assert await use(chat, model, "mcp_vault_open") == "Opened."
        assert [form["grant_type"] for form in guarded.grants] == ["client_credentials"]
        assert "`oauth.issuer` or `oauth.tokenUrl`" in chat.user.notices[0]

        guarded.valid.clear()
        assert await use(chat, model, "mcp_vault_open") == "Opened."


async def test_google_credentials_and_impersonation(model, project, env, guarded):
    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "project_id": "p", "client_email": "me@example.com"}
    project.write("key.json", json.dumps(account | {"private_key": key.decode(), "token_uri": f"{guarded.url}/token"}))
    env["GOOGLE_APPLICATION_CREDENTIALS"] = str(project.root / "key.json")
    entry = {"httpUrl": f"{guarded.url}/mcp", "authProviderType": "google_credentials"}

    async with chat_with(model, project, vault=entry | {"oauth": {"scopes": ["s"]}}, bare=entry) as chat:
        assert await use(chat, model, "mcp_vault_open") == "Opened."
        assert len(guarded.grants) == 1
        assert "needs `oauth.scopes`" in chat.user.notices[0]

    entry |= {"authProviderType": "service_account_impersonation", "targetServiceAccount": "robot@example.com"}
    config = McpServer.model_validate(entry | {"targetAudience": "app"})
    assert await GoogleTokens(config, project.env, guarded.url).token() == "id-for-app"
