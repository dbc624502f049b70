"""`auth/status` and `session/set_title`."""

import json

import pytest

from tests.support.editor import RpcError
from tests.support.gemini import call, say
from tests.support.project import without_access

pytestmark = pytest.mark.slow


async def test_the_status_follows_signing_out_and_in(launch, project, model):
    without_access(project.env)
    project.env["GOOGLE_GEMINI_BASE_URL"] = model.url
    editor = await launch()
    await editor.request("logout")
    assert await editor.request("auth/status") == {"state": "unauthenticated", "accounts": []}
    assert not editor.calls("auth/status_update"), "It had not asked yet"

    await editor.request("authenticate", methodId="gateway")
    await editor.prompt("/auth logout")

    signed_in = {"state": "authenticated", "accounts": [{"label": "A gateway at 127.0.0.1"}]}
    await editor.until(lambda: len(editor.calls("auth/status_update")) == 2)
    assert editor.calls("auth/status_update") == [signed_in, {"state": "unauthenticated", "accounts": []}]
    assert not model.requests


async def test_a_local_model_needs_no_sign_in_and_a_bad_key_is_no_error(launch, project, model):
    without_access(project.env)
    editor = await launch(session=False)
    await editor.initialize()
    assert (await editor.request("auth/status"))["state"] == "unauthenticated"

    box = {"baseUrl": model.url, "models": ["tiny"]}
    project.write("~/.gemini/settings.json", json.dumps({"acpServer": {"providers": {"box": box}}}))
    assert (await editor.request("auth/status"))["state"] == "not_required"

    project.write("~/.gemini/.env", "GEMINI_API_KEY=clé\n")
    assert (await editor.request("auth/status"))["state"] == "unknown"


async def test_the_users_title_lasts(editor, project, model):
    session = editor.session_id

    async def rename(title, session=session):
        return (await editor.request("session/set_title", sessionId=session, title=title))["title"]

    async def listed():
        return [each["title"] for each in (await editor.request("session/list"))["sessions"]]

    assert await rename("  My\nplan ") == "My plan"
    model.will(call("update_topic", title="The model's idea"), say("Done."), say("Again."))
    await editor.prompt("Go.")
    await editor.prompt("/clear")
    await editor.prompt("Go again.")
    assert await listed() == ["My plan"]
    assert [update["title"] for update in editor.updates("session_info_update")] == ["My plan"]

    await editor.request("session/close", sessionId=session)
    await rename("Renamed while closed")
    assert await listed() == ["Renamed while closed"]
    await editor.request("session/resume", sessionId=session, cwd=str(project.root))
    await editor.until(lambda: editor.updates("session_info_update")[-1]["title"] == "Renamed while closed")

    for title, which, code in (" \n", session, -32602), ("A title", "no-such-one", -32002):
        with pytest.raises(RpcError) as refusal:
            await rename(title, which)
        assert refusal.value.code == code
