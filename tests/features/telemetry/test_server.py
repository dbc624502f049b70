"""Telemetry and `/bug` with all of a session's wiring."""

import asyncio
import contextlib
import json
import re
import socket
import threading
import time

import pytest

from tests.support.a2a import chatting
from tests.support.gemini.replies import call, fail, finish, held, quota_failure, read, replace, say
from tests.support.language_client import bridge_in_process
from tests.support.project import API_KEY, MODEL
from tests.support.waiting import PATIENCE, until

ASK = f"generate_content {MODEL}"


def configure(project, others=None, **telemetry):
    project.write("~/.gemini/settings.json", json.dumps({"telemetry": telemetry, **(others or {})}))


@pytest.mark.parametrize("receiver", ["http", "grpc"], indirect=True)
async def test_a_collector_gets_one_trace_with_the_prompt_model_and_tool_spans_nested(receiver, project, model, env):
    configure(project, **receiver.settings)
    env["GEMINI_TELEMETRY_OTLP_HEADERS"] = "X-Team=blue"
    project.write("app.py", "private = 1\n")
    completion = call("invoke_agent", agent_name="codebase_investigator", prompt="Look at the private parts.")
    model.will(read("app.py"), replace("app.py", "= 1", "= 2"), completion)
    model.will(read("app.py"), call("complete_task", result="All private."), say("Done in private."))

    async with chatting(project.root) as (_, prompt):
        await prompt("Change my private number.")
    await receiver.has_all(spans=13)

    its = f"generate_content {receiver.events('gemini_cli.api_request')[3]['model']}"
    steps = [its, "execute_tool read_file", its, "execute_tool complete_task"]
    delegated = ("execute_tool invoke_agent", [("invoke_agent codebase_investigator", steps)])
    turn = [ASK, "execute_tool read_file", ASK, "execute_tool replace", ASK, delegated, ASK]
    assert receiver.tree() == [("invoke_agent acp-server", turn)]
    assert len({span.trace_id for span in receiver.spans}) == 1
    assert [event["decision"] for event in receiver.events("gemini_cli.tool_call")][:2] == ["auto_accept", "accept"]
    assert [event["operation"] for event in receiver.events("gemini_cli.file_operation")] == ["read", "update", "read"]
    (end,) = receiver.events("gemini_cli.agent.finish")
    assert (end["turn_count"], end["terminate_reason"]) == (2, "GOAL")
    assert receiver.total("gemini_cli.api.request.count", status_code=200) == 6
    assert receiver.total("gemini_cli.lines.changed", type="added", function_name="replace") == 1
    assert {headers["x-team"] for headers in receiver.headers} == {"blue"}
    assert "private" not in receiver.everything


async def test_hooks_retries_fallbacks_and_the_surroundings_are_recorded(receiver, project, model, env):
    hooks = [{"type": "command", "name": "greet", "command": "true"}, {"type": "command", "command": "false private"}]
    others = {
        "hooks": {"SessionStart": [{"hooks": hooks, "sequential": True}]},
        "tools": {"truncateToolOutputThreshold": 500},
        "general": {"maxAttempts": 2},
    }
    configure(project, others, **receiver.settings)
    project.write("~/.gemini/extensions/kit/gemini-extension.json", '{"name": "kit", "version": "1"}')
    project.write("a.txt", "a line of words\n" * 90)
    spent = fail(429, "RESOURCE_EXHAUSTED", "Spent.", quota_failure("GenerateRequestsPerDayPerProjectPerModel"))
    model.will(fail(503, "UNAVAILABLE", "Busy."), spent, call("grep_search", pattern="line"), finish("STOP"), say("Ok"))

    async with bridge_in_process(project), chatting(project.root, "-m", "pro") as (user, prompt):
        async with asyncio.timeout(PATIENCE):  # a prompt waits only so long for a companion
            while await prompt("/ide") and "Connected to" not in user.said:
                await asyncio.sleep(0.2)
        await prompt("/extensions disable kit")
        await prompt("Search.")
    await receiver.has_all(spans=1)

    def seen(name, *attributes):
        return [tuple(map(event.get, attributes)) for event in receiver.events(f"gemini_cli.{name}")]

    assert seen("hook_call", "hook_name", "success") == [("greet", True), (None, False)]
    assert receiver.total("gemini_cli.hook_call.count", hook_event_name="SessionStart") == 2
    assert seen("network_retry_attempt", "attempt", "max_attempts", "error_type") == [(1, 2, "503")]
    assert seen("model_routing", "decision_source") == [("override",), ("fallback",)]
    assert seen("flash_fallback") == [()]
    assert seen("chat.content_retry", "model") == seen("model_routing", "decision_model")[1:]
    assert seen("tool_output_truncated", "tool_name", "threshold") == [("grep_search", 500)]
    assert seen("extension_disable", "extension_name", "setting_scope") == [("kit", "user")]
    assert seen("ide_connection", "connection_type") == [("start",)]
    assert "private" not in receiver.everything


async def test_one_cookie_of_the_collectors_headers_is_hidden_in_a_prompt(receiver, project, model, env):
    configure(project, **receiver.settings, logPrompts=True, otlpHeaders={"Cookie": "id=made-up-token; theme=dark"})
    model.will(say("No."))

    async with chatting(project.root) as (_, prompt):
        await prompt("Is made-up-token valid?")
    await receiver.has_all(spans=1)

    assert "Is [redacted] valid?" in receiver.everything
    assert "made-up-token" not in str(receiver.events("gemini_cli.user_prompt"))


async def test_a_collector_that_never_ends_its_answer_holds_up_neither_the_turn_nor_the_exit(project, model, run_cli):
    """It trickles, so no time limit of the exporter's would end a wait for it."""
    reply, senders = held(then=say("Hello.")), []

    def trickle():
        with contextlib.suppress(OSError), slow.accept()[0] as sender:
            senders.append(sender)
            sender.sendall(b"HTTP/1.1 200 OK\r\nX-Endless: ")
            while True:
                sender.sendall(b".")
                time.sleep(0.1)

    with socket.create_server(("127.0.0.1", 0)) as slow:
        configure(project, enabled=True, otlpProtocol="http", otlpEndpoint=f"127.0.0.1:{slow.getsockname()[1]}")
        project.env["OTEL_BLRP_SCHEDULE_DELAY"] = "10"
        threading.Thread(target=trickle, daemon=True).start()
        model.will(reply)

        running = asyncio.create_task(run_cli("-p", "Hi."))
        await until(lambda: senders)
        reply.release()
        done = await running

    assert (done.returncode, done.stdout.strip(), done.stderr) == (0, "Hello.", "")


async def test_while_off_nothing_of_it_is_imported_and_bug_still_writes_a_redacted_report(project, model, launch):
    configure(project, otlpHeaders={"x-team": "hush-hush"})
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    model.will(say("A confidential answer."))
    editor = await launch()

    await editor.prompt("A confidential question.")
    await editor.prompt(f"/bug It hangs with {API_KEY}")
    await editor.close()

    imported = set(re.findall(r"\| +([\w.]+)$", editor.stderr, re.MULTILINE))
    assert "acp_server.features.info.bug" in imported
    assert not imported & {"acp_server.features.telemetry.subscriber", "opentelemetry", "grpc"}
    (path,) = project.home.rglob("bugs/*.md")
    report = path.read_text()
    assert path.stat().st_mode & 0o777 == 0o600
    for present in ("It hangs with [redacted]", f"replied: {MODEL}", "telemetry.otlpHeaders", "~/.gemini", "started"):
        assert present in report
    for absent in (API_KEY, "hush-hush", "confidential", str(project.home)):
        assert absent not in report
