import json
import os

import pytest

from acp_server.base.redaction import Redactor
from acp_server.policy.checking import CheckerSpec
from acp_server.policy.external_checker import CheckerContext, ExternalChecker
from acp_server.policy.modes import Mode
from acp_server.policy.verdicts import Action, Decision

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the checkers are shell scripts")

KEY = "a-key-of-our-own"
CALL = {"name": "write_file", "args": {"content": "x" * 200_000}}  # more than a pipe holds
HISTORY = [
    {"role": "user", "parts": [{"text": f"Use {KEY}."}]},
    {"role": "model", "parts": [{"text": "Hm.", "thought": True}, {"text": "Writing."}, {"functionCall": CALL}]},
]


@pytest.fixture
def check(tmp_path):
    async def check(script, name="guard", timeout=30, folders=(tmp_path,), **spec):
        (tmp_path / "guard").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "guard").chmod(0o755)
        redactor = Redactor()
        redactor.learn(KEY)
        environment = {"PATH": f".:{os.defpath}"}
        around = CheckerContext(folders, lambda: [tmp_path], lambda: HISTORY, lambda: environment, redactor, timeout)
        checker = ExternalChecker(CheckerSpec(name, **spec), around)
        return await checker.check(Action(CALL["name"], Mode.DEFAULT, CALL["args"]))

    return check


async def test_a_checker_reads_the_call_and_the_context_that_it_asks_for(check, tmp_path):
    script = """cat >input; echo '{"decision": "allow"}'"""

    assert (await check(script, config={"level": 2})).decision is Decision.ALLOW
    assert json.loads((tmp_path / "input").read_text()) == {
        "protocolVersion": "1.0.0",
        "toolCall": CALL,
        "context": {
            "environment": {"cwd": str(tmp_path), "workspaces": [str(tmp_path)]},
            "history": {
                "turns": [{"user": {"text": "Use [redacted]."}, "model": {"text": "Writing.", "toolCalls": [CALL]}}]
            },
        },
        "config": {"level": 2},
    }

    await check(script, required_context=["environment"])
    assert list(json.loads((tmp_path / "input").read_text())["context"]) == ["environment"]


@pytest.mark.parametrize(
    ("script", "decision", "words"),
    [
        ("""echo '{"decision": "ask_user", "reason": "Odd."}'""", Decision.ASK, "guard says: Odd."),
        ("""printf '\\357\\273\\277{"decision": "deny", "reason": "No."}\\r\\n'""", Decision.DENY, "says: No."),
        (f"""echo '{{"decision": "allow"}}'; echo {KEY} >&2; exit 3""", Decision.DENY, "status 3. [redacted]"),
        ("""echo '{"decision": "maybe"}'""", Decision.DENY, "did not print"),
        ("true", Decision.DENY, "did not print"),
        ("yes", Decision.DENY, "printed more than"),
    ],
)
async def test_only_a_clear_answer_counts(check, script, decision, words):
    verdict = await check(script)

    assert verdict.decision is decision
    assert words in verdict.reason


async def test_a_checker_that_is_silent_or_cannot_be_found_denies(check, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    allow = """echo '{"decision": "allow"}'"""

    for verdict, words in [
        (await check("sleep 600", timeout=0.2), "no answer in 0.2 s"),
        (await check(allow, folders=()), "was not found"),
        (await check(allow, name="./guard"), "lowercase letters"),
    ]:
        assert verdict.decision is Decision.DENY
        assert words in verdict.reason
