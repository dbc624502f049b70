"""Telemetry and `/bug` through the real process."""

import json
import re
import socket

import pytest

from tests.support.gemini.replies import call, read, replace, say
from tests.support.project import API_KEY, MODEL

ASK = f"generate_content {MODEL}"


def configure(project, **telemetry):
    project.write("~/.gemini/settings.json", json.dumps({"telemetry": telemetry}))


@pytest.mark.parametrize("receiver", ["http", "grpc"], indirect=True)
async def test_a_collector_gets_one_trace_with_the_prompt_model_and_tool_spans_nested(receiver, project, model, launch):
    configure(project, **receiver.settings)
    project.env["GEMINI_TELEMETRY_OTLP_HEADERS"] = "X-Team=blue"
    project.write("app.py", "private = 1\n")
    errand = call("invoke_agent", agent_name="codebase_investigator", prompt="Look at the private parts.")
    model.will(read("app.py"), replace("app.py", "= 1", "= 2"), errand)
    model.will(read("app.py"), call("complete_task", result="All private."), say("Done in private."))
    editor = await launch()

    await editor.prompt("Change my private number.")
    await editor.close()

    its = f"generate_content {receiver.events('gemini_cli.api_request')[3]['model']}"
    steps = [its, "execute_tool read_file", its, "execute_tool complete_task"]
    delegated = ("execute_tool invoke_agent", [("invoke_agent codebase_investigator", steps)])
    turn = [ASK, "execute_tool read_file", ASK, "execute_tool replace", ASK, delegated, ASK]
    assert receiver.tree() == [("invoke_agent acp-server", turn)]
    assert len({span.trace_id for span in receiver.spans}) == 1
    assert [event["decision"] for event in receiver.events("gemini_cli.tool_call")][:2] == ["auto_accept", "accept"]
    assert [event["operation"] for event in receiver.events("gemini_cli.file_operation")] == ["read", "update", "read"]
    (finish,) = receiver.events("gemini_cli.agent.finish")
    assert (finish["turn_count"], finish["terminate_reason"]) == (2, "GOAL")
    assert receiver.total("gemini_cli.api.request.count", status_code=200) == 6
    assert receiver.total("gemini_cli.lines.changed", type="added", function_name="replace") == 1
    assert {headers["x-team"] for headers in receiver.headers} == {"blue"}
    assert "private" not in receiver.everything


async def test_a_collector_that_never_answers_holds_up_neither_the_turn_nor_the_exit(project, model, run_cli):
    """Waiting for it would end in the exporter's complaint, on stderr."""
    with socket.create_server(("127.0.0.1", 0)) as mute:
        configure(project, enabled=True, otlpProtocol="http", otlpEndpoint=f"127.0.0.1:{mute.getsockname()[1]}")
        model.will(say("Hello."))

        done = await run_cli("-p", "Hi.")

        assert (done.returncode, done.stdout.strip(), done.stderr) == (0, "Hello.", "")
        mute.setblocking(False)
        mute.accept()[0].close()  # it was tried


async def test_while_off_nothing_of_it_is_imported_and_bug_still_writes_a_redacted_report(project, model, launch):
    configure(project, otlpHeaders={"x-team": "hush-hush"})
    project.env["PYTHONPROFILEIMPORTTIME"] = "1"
    model.will(say("A confidential answer."))
    editor = await launch()

    await editor.prompt("A confidential question.")
    await editor.prompt(f"/bug It hangs with {API_KEY}")
    await editor.close()

    imported = set(re.findall(r"\| +([\w.]+)$", editor.stderr, re.MULTILINE))
    assert "acp_server.plugins.bug" in imported
    assert not imported & {"acp_server.telemetry", "opentelemetry", "grpc"}
    (path,) = project.home.rglob("bugs/*.md")
    report = path.read_text()
    assert path.stat().st_mode & 0o777 == 0o600
    for present in ("It hangs with [redacted]", f"replied: {MODEL}", "telemetry.otlpHeaders", "~/.gemini", "started"):
        assert present in report
    for absent in (API_KEY, "hush-hush", "confidential", str(project.home)):
        assert absent not in report
