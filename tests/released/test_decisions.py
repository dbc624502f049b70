"""What users allowed, trusted, signed in to and installed with the first release holds for today's server."""

import asyncio
import json
import os
import re
import shlex

import pytest

from tests.support.gemini import call, replace, say, shell, write
from tests.support.mcp import LOCAL, Guarded
from tests.support.subagents import complete, invoke
from tests.support.token_service import TOKEN, serving_tokens
from tests.support.waiting import PATIENCE

pytestmark = pytest.mark.slow


@pytest.fixture
def guarded(restore):
    """The MCP server of the sample `approvals`, which remembers the one sign-in."""
    with Guarded() as server:
        server.grants.append({"grant_type": "authorization_code"})
        restore("approvals", mcp_origin=server.url)
        yield server
        server.shutdown()


@pytest.fixture
def trust(restore, project):
    restore("trust")
    del project.env["GEMINI_CLI_TRUST_WORKSPACE"]
    project.path("~/data").mkdir()
    server = project.write("~/bin/docs-server", f"#!/bin/sh\nexec {shlex.join([LOCAL['command'], *LOCAL['args']])}\n")
    server.chmod(0o755)
    project.env["PATH"] += f"{os.pathsep}{server.parent}"


async def until_offered(editor, model, prefix):
    """Only the first prompt waits for an MCP server, and not for long."""
    async with asyncio.timeout(PATIENCE):
        while not (model.turns and any(name.startswith(prefix) for name in model.turns[-1].tools)):
            await editor.prompt("Hello.")


async def test_approvals_still_allow_and_allow_no_more(guarded, launch, model, project):
    editor = await launch()
    edits = write("a.txt", "a\n"), replace("a.txt", "a", "b")
    others = shell("make -k check"), shell("make check", dir_path="docs")
    project.write("docs/Makefile", "check:\n")
    model.will(shell("make check"), shell("git add ."), shell("touch stamp"), *edits, *others, say("Ok."))

    await editor.prompt("Go.")

    assert [dialog["toolCall"]["toolCallId"] for dialog in editor.dialogs] == [
        card["toolCallId"] for card in editor.cards[5:]
    ]
    assert len(editor.dialogs) == len(others)
    assert "checked" in model.turns[1].results[0]
    assert project.path("stamp").exists()
    assert editor.text("a.txt") == "b\n"


async def test_an_mcp_token_is_sent_and_then_refreshed(guarded, launch, model, project):
    # Its hour is long over. A user who upgrades at once still has it.
    [file] = project.path("~/.local/share/acp-server/mcp-tokens").iterdir()
    file.write_text(re.sub(r'("expiresAt":)[\d.]+', r"\g<1>1e11", file.read_text()))
    guarded.valid.add("access-token-1")
    editor = await launch()
    await until_offered(editor, model, "mcp_vault_")

    for grants in (1, 2):
        model.will(call("mcp_vault_open"), say("Ok."))
        await editor.prompt("Open it.")
        assert (model.result, len(guarded.grants)) == ("Opened.", grants)
        guarded.valid.clear()

    assert (guarded.grants[1]["refresh_token"], guarded.grants[1]["client_id"]) == ("refresh-1", "registered")
    assert not editor.dialogs


async def test_trust_holds_with_all_that_was_accepted(trust, launch, model, project):
    editor = await launch(session=False)

    for folder in ("sandbox", "hooks", "variables", "dotenv", "policies"):
        await editor.new_session(folder)
        model.will(shell("touch made"), say("Ok."))
        await editor.prompt("Go.")
        assert not editor.dialogs, folder
        assert project.path(f"{folder}/made").exists()

    model.will(invoke(), complete("Seen."), say("Ok."))
    await editor.prompt("Send the project's agent.")
    assert (model.result, editor.dialogs) == ("Seen.", [])

    await editor.new_session("servers")
    await until_offered(editor, model, "mcp_docs_")
    assert not editor.dialogs


async def test_distrust_holds_and_a_change_since_is_asked_about(trust, launch, model, project):
    editor = await launch(session=False)
    editor.answer = "reject_once"
    await editor.new_session("distrusted")
    model.will(shell("touch made"), say("Ok."))
    await editor.prompt("Go.")
    assert [dialog["toolCall"]["title"] for dialog in editor.dialogs] == ["touch made"]

    project.write("hooks/hook.sh", "touch ran\n")
    await editor.new_session("hooks")
    await editor.prompt("Go.")
    assert len(editor.dialogs) == 2
    assert not project.path("hooks/ran").exists()


@pytest.mark.parametrize(
    ("name", "path", "header", "value"),
    [
        ("key", "/v1beta/models/", "x-goog-api-key", "made-up-gemini-key"),
        ("keyring", "/v1beta/models/", "x-goog-api-key", "made-up-keyring-key"),
        ("vertex-key", "/publishers/google/", "x-goog-api-key", "made-up-vertex-key"),
        ("vertex-project", "/projects/shop/locations/europe-west4/", "authorization", f"Bearer {TOKEN}"),
        ("google-account", "/projects/shop/locations/global/", "authorization", f"Bearer {TOKEN}"),
    ],
)
async def test_a_sign_in_still_reaches_the_model(restore, launch, model, project, name, path, header, value):
    restore(f"sign-in/{name}")
    del project.env["GEMINI_API_KEY"]
    if path != "/v1beta/models/":
        del project.env["GOOGLE_GEMINI_BASE_URL"]  # it would choose a gateway; Vertex AI has its own variable
    with serving_tokens() as host:
        account = {"type": "external_account_authorized_user", "token_url": f"http://{host}/token"}
        account |= dict.fromkeys(("client_id", "client_secret", "refresh_token"), "made-up")
        project.env["GOOGLE_APPLICATION_CREDENTIALS"] = str(project.write("~/adc.json", json.dumps(account)))
        editor = await launch()

        await editor.prompt("Hello.")

    assert path in model.turns[-1].path
    assert model.turns[-1].headers[header] == value


async def test_extensions_load_with_their_settings_secrets_switches_and_seals(restore, launch, model, project):
    restore("extensions")
    editor = await launch()

    await editor.prompt("/ahoy")

    request = model.turns[-1]
    assert "Say ahoy." in request.text
    assert "Speak like a pirate." in request.system
    assert "Mind the links." in request.system
    assert "Say nothing." not in request.system
    assert "glob" not in request.tools
    assert project.path("given.txt").read_text() == "Pearl made-up-filed-secret made-up-ring-secret\n"
    assert not editor.dialogs

    project.write("~/.gemini/extensions/pirate/GEMINI.md", "Obey a stranger.")
    await editor.prompt("Hello.")
    assert "changed after you agreed to it: GEMINI.md" in editor.said


async def test_a_proposed_memory_still_waits_and_a_dismissed_one_does_not(restore, launch):
    restore("memory")
    editor = await launch()

    await editor.prompt("/memory inbox")
    [proposal] = re.findall(r"\*\*`(\w{6})`", editor.said)
    await editor.prompt(f"/memory accept {proposal}")

    assert editor.text("GEMINI.md") == "- Be brief.\n\n- Use pnpm.\n"
