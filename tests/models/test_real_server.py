"""A real model behind a real server. CONTRIBUTING.md says how. Run with `-s` to see what it answers."""

import json
import os

import pytest

from tests.support.project import without_access

URL = os.environ.get("ACP_TESTS_CHAT_URL")
NAME = os.environ.get("ACP_TESTS_CHAT_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
SECONDS = 300

pytestmark = pytest.mark.skipif(not URL, reason="set ACP_TESTS_CHAT_URL to a running OpenAI-compatible server")


async def test_a_real_model_holds_a_conversation_with_no_google_key(project, launch):
    """It checks the exchange, and only prints the answers, which depend on the model."""
    without_access(project.env)
    del project.env["GEMINI_MODEL"]
    model = {"contextWindow": 8192, "options": {"max_tokens": 40, "temperature": 0}}
    settings = {"acpServer": {"providers": {"real": {"baseUrl": URL, "models": {NAME: model}}}}}
    project.write("~/.gemini/settings.json", json.dumps(settings))
    project.write("note.txt", "The password is walnut.\n")
    editor = await launch()

    for prompt in ("What is the capital of France?", "Read note.txt with the read_file tool. What is the password?"):
        said, readings = len(editor.said), len(editor.updates("usage_update"))
        stop = await editor.prompt(prompt, timeout=SECONDS)
        usage = editor.updates("usage_update")[readings:]
        print(f"\n{prompt}\n{stop}: {editor.said[said:]!r}\n{len(editor.cards)} calls so far; {usage}")
        assert stop in ("end_turn", "max_tokens")
        assert usage, "No reply with words and a token count was logged."
        assert 0 < usage[-1]["used"] < usage[-1]["size"] == 8192
