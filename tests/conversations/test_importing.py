import json

from tests.cli.conftest import cli  # noqa: F401


def call(result):
    return {
        "name": "read_file",
        "result": [{"functionResponse": {"name": "read_file", "response": {"output": result}}}],
    }


def test_calls_without_ids_keep_their_own_results_and_lose_the_users_secrets(cli, project, env):  # noqa: F811
    env["GEMINI_CLI_CUSTOM_HEADERS"] = "X-Token: token-of-a-header"
    server = {"command": "x", "env": {"GOOGLE_API_KEY": "key-of-a-server"}}
    project.write("~/.gemini/settings.json", json.dumps({"mcpServers": {"s": server}}))
    messages = [
        {"id": "1", "type": "user", "content": "Read."},
        {"id": "2", "type": "gemini", "toolCalls": [call("first token-of-a-header"), call("second key-of-a-server")]},
    ]
    file = project.write("old.json", json.dumps({"sessionId": "old", "messages": messages}))

    assert cli("sessions", "import", str(file)).returncode == 0

    [log] = project.home.rglob("*.jsonl")
    assert "first [redacted]" in log.read_text()
    assert "second [redacted]" in log.read_text()
