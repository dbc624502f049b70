"""What v1 clients rely on. A change to these replies is a change to the public surface."""

from acp_server import VERSION
from tests.support.editor import BARE
from tests.support.gemini import call, say

INTRODUCTION = {
    "protocolVersion": 1,
    "agentInfo": {"name": "acp-server", "title": "acp-server", "version": VERSION},
    "agentCapabilities": {
        "loadSession": True,
        "promptCapabilities": {"image": True, "audio": True, "embeddedContext": True},
        "mcpCapabilities": {"http": True, "sse": True},
        "sessionCapabilities": {
            "additionalDirectories": {},
            "list": {},
            "resume": {},
            "close": {},
            "delete": {},
            "fork": {},
            "title": {},
        },
        "auth": {"logout": {}, "status": {}},
    },
    "_meta": {"steering": {"supported": True}, "acp-server/changes": {"supported": True}},
    "authMethods": [
        {
            "id": "gemini-api-key",
            "name": "Gemini API key",
            "description": "Uses GEMINI_API_KEY, or the key stored by `acp-server auth`",
            "_meta": {"api-key": {"provider": "google"}},
        },
        {
            "id": "vertex-ai",
            "name": "Vertex AI",
            "description": "Uses GOOGLE_API_KEY, or GOOGLE_CLOUD_PROJECT with your Google Cloud credentials",
        },
        {
            "id": "oauth-personal",
            "name": "Google account",
            "description": "Uses the sign-in from `gcloud auth application-default login`",
        },
        {
            "id": "gateway",
            "name": "Gateway",
            "description": "Uses the editor's own gateway, or GOOGLE_GEMINI_BASE_URL",
            "_meta": {"gateway": {"protocol": "google", "restartRequired": "false"}},
        },
        *(
            {
                "id": f"{name.lower()}-api-key",
                "name": f"{name} API key",
                "description": f"Uses {name.upper()}_API_KEY, or the key stored by `acp-server auth`",
                "_meta": {"api-key": {"provider": name.lower()}},
            }
            for name in ("Anthropic", "OpenAI", "OpenRouter")
        ),
    ],
}


async def test_a_v1_client_gets_v1_and_its_forms_even_when_v2_is_on_offer(launch, project, model):
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    editor = await launch(BARE, "--experimental-acp-v2", capabilities={"elicitation": {"form": {}}})
    assert editor.agent == INTRODUCTION
    assert await editor.request("initialize", protocolVersion=2, clientCapabilities=editor.capabilities) == INTRODUCTION
    forms, answers = [], [{"action": "accept", "content": {"q0": "Teal"}}, {"action": "decline"}]

    async def fill_in(method, params):
        forms.append((method, params["mode"], params["message"], list(params["requestedSchema"]["properties"])))
        return answers.pop(0)

    editor.serve = fill_in
    question = {"question": "Which colour?", "options": [{"label": "Teal"}, {"label": "Red"}]}
    model.will(call("ask_user", questions=[question]), call("ask_user", questions=[question]), say("Teal, then."))

    assert await editor.prompt("Ask me twice.") == "end_turn"

    assert forms == [("elicitation/create", "form", "Which colour?", ["q0", "q0_other"])] * 2
    assert "Teal" in model.turns[1].results[0]
    assert "Teal" not in model.result
    assert "acp_server.acp.panel" in editor.stderr
    assert "acp_server.acp.v2" not in editor.stderr
