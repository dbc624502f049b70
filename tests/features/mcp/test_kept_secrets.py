"""Where a server's tokens are kept: in the keyring if there is one, and never in the project."""

import argparse
import json
from pathlib import Path

import anyio
import pytest
from keyring import set_keyring
from keyring.backends import fail

from acp_server.base import keyring
from acp_server.cli import mcp
from acp_server.config.configuration import Configuration
from acp_server.config.files import ConfigError
from acp_server.config.paths import state_dir
from acp_server.config.sections.mcp import McpServer
from acp_server.features.extensions.values import secret_values, secrets_path
from acp_server.features.mcp.entry_secrets import secrets_file, with_secrets, without_secrets
from acp_server.features.mcp.tokens import grant_path, load_grant
from tests.support.mcp import Guarded, chat_with, use

TOKEN = "made-up-$ecret-1"


@pytest.fixture
def guarded():
    with Guarded() as server:
        yield server
        server.shutdown()


@pytest.fixture
def command(project, env, monkeypatch, capsys):
    monkeypatch.chdir(project.root)

    async def command(*words):
        mcp.add_arguments(parser := argparse.ArgumentParser())
        await anyio.to_thread.run_sync(mcp.run, parser.parse_args(words))
        return capsys.readouterr().out

    return command


def text_under(folder):
    return "".join(path.read_text() for path in Path(folder).rglob("*.json"))


@pytest.mark.parametrize("has_keyring", [True, False])
async def test_an_added_token_reaches_the_server_and_not_the_project(has_keyring, command, project, guarded, request):
    vault = request.getfixturevalue("vault") if has_keyring else {}
    guarded.valid.add(TOKEN)
    for token in ("an-older-token", TOKEN):
        said = await command("add", "-H", f"Authorization: Bearer {token}", "vault", f"{guarded.url}/mcp")

    assert "ready, tools: 1" in await command("list")
    assert TOKEN not in said + text_under(project.root)
    assert (TOKEN in text_under(state_dir())) is not has_keyring
    assert list(vault.values()) == [f"Bearer {TOKEN}"] * has_keyring

    await command("remove", "vault")
    assert TOKEN not in text_under(state_dir()) + str(vault)


async def test_someone_else_is_told_which_variable_to_set(command, project, env, guarded):
    await command("add", "-H", f"Authorization: Bearer {TOKEN}", "vault", f"{guarded.url}/mcp")
    secrets_file(project.root, "vault").forget()
    assert "needs a secret in MCP_SECRET_VAULT_AUTHORIZATION" in await command("list")

    guarded.valid.add("their-own-token")
    project.write("~/.gemini/.env", "MCP_SECRET_VAULT_AUTHORIZATION=Bearer their-own-token")
    assert "ready" in await command("list")


async def test_the_model_does_not_see_a_stored_token(command, model, project, guarded):
    guarded.valid.add(TOKEN)
    await command("add", "-H", f"Authorization: Bearer {TOKEN}", "vault", f"{guarded.url}/mcp")
    async with chat_with(model, project, **Configuration(project.root).settings.mcp_servers) as chat:
        assert await use(chat, model, "mcp_vault_open") == "Opened."
        redactor = chat.agent.plugins[-1].context.redactor
        assert redactor.hide_known(f"{TOKEN} ${{MCP_SECRET_VAULT_AUTHORIZATION}}").startswith("[redacted] ${MCP")


@pytest.mark.parametrize(
    "entry",
    [
        {"env": {"API_TOKEN": TOKEN, "api_token": f"/{TOKEN}", "DB": f"postgres://me:{TOKEN}@db/shop"}},
        {"env": {"HTTPS_PROXY": f"http://me:{TOKEN}@proxy:3128"}},
        {"headers": {"X-Api-Key": TOKEN, "Cookie": f"id={TOKEN}"}},
        {"args": ["--api-key", TOKEN, f"--accessToken={TOKEN}", "-e", f"PASSWORD={TOKEN}", f"mysql://a:{TOKEN}@b"]},
        {"args": ["--header", f"Authorization: Bearer {TOKEN}", f"https://a.test/?key={TOKEN}"]},
        {"env": {"HEADERS": json.dumps({"Authorization": f"Bearer {TOKEN}", "Version": "1"})}},
        {"args": ["--config", f'{{"site":"https://a.test","apiKey":"{TOKEN}"}}']},
        {"url": f"https://me:{TOKEN}@a.test/mcp?team=red&apiKey={TOKEN}2"},
    ],
)
def test_a_secret_is_taken_from_each_place_and_put_back(entry, project, env):
    written, secrets = without_secrets("my server", entry)
    for variable, value in secrets.items():
        secrets_file(project.root, "my server").store(variable, value, None)

    assert TOKEN not in json.dumps(written)
    restored, _ = with_secrets("my server", McpServer.model_validate(written), project.root / "worktree")
    assert restored == McpServer.model_validate(entry)


def test_what_is_no_literal_secret_stays(project):
    env = {"TOKEN": "$MY_TOKEN", "KEY": "${K:-x}", "USE_AUTH": "true", "KEY_FILE": str(project.root), "MODE": "fast"}
    args = [
        "-y",
        "@scope/auth-server",
        "--no-auth",
        "serve",
        "--token",
        "--verbose",
        "git+ssh://git@a.test/x",
        "https://a.test/mcp?team=red",
    ]
    entry = {"env": env, "args": args, "headers": {"Authorization": "Bearer $MY_TOKEN"}, "url": args[-1]}

    assert without_secrets("s", entry) == (entry, {})


async def test_a_sign_in_from_a_file_works_and_moves_to_the_keyring(model, project, env, guarded, vault):
    address = f"{guarded.url}/mcp"
    as_released = {"tokenUrl": f"{guarded.url}/token", "resource": address, "clientId": "c", "clientSecret": None}
    as_released |= {"secretInHeader": False, "accessToken": "old", "refreshToken": "refresh-0", "expiresAt": None}
    project.write(grant_path(address), json.dumps(as_released))

    for valid, entries in [({"old"}, 0), (set(), 1), (set(), 1)]:
        guarded.valid = valid
        async with chat_with(model, project, vault={"httpUrl": address}) as chat:
            assert await use(chat, model, "mcp_vault_open") == "Opened."
        assert len(vault) == entries

    assert "refresh-" not in text_under(state_dir())
    async with chat_with(model, project, vault={"httpUrl": address}) as chat:
        await chat.prompt("/mcp logout vault")
    assert not vault


def test_a_keyring_that_does_not_open_is_named_and_nothing_is_forgotten(project, env, vault):
    project.write(grant_path("https://a.test"), json.dumps({"version": 2, "keyringEntry": "a.test 00"}))
    set_keyring(fail.Keyring())

    with pytest.raises(ConfigError, match="Unlock it"):
        load_grant("https://a.test")
    assert grant_path("https://a.test").exists()


def test_an_extensions_stored_secrets_still_open(project, env, vault):
    keyring.put("acp-server extensions", "tracker A 01234567", "from-the-keyring")
    as_released = [{"variable": "A", "keyringEntry": "tracker A 01234567"}, {"variable": "B", "value": "from-the-file"}]
    project.write(secrets_path("tracker"), json.dumps({"version": 1, "secrets": as_released}))

    assert secret_values("tracker", None, []) == {"A": "from-the-keyring", "B": "from-the-file"}
