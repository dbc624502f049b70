"""What is recorded and where it goes, with the real loop in this process."""

import json
import sys

import pytest

from acp_server.agent.observations import Observations
from acp_server.base.redaction import Redactor
from acp_server.config.configuration import Configuration
from acp_server.config.files import ConfigError
from acp_server.config.grants import grants_in
from acp_server.config.layers import Scope, check_layer
from acp_server.config.sections.telemetry import Telemetry
from acp_server.features.telemetry.builder import TelemetrySwitch
from acp_server.features.telemetry.exporters import collector_url, exporters_for
from acp_server.features.telemetry.signals import MAX_TEXT_LENGTH, Signals
from acp_server.models.errors import ModelError
from acp_server.models.meter import Meter
from acp_server.models.side_requests import ask_aside
from acp_server.models.wire import Request
from acp_server.policy.modes import Mode
from tests.support.gemini.replies import fail, held, read, say, together, write
from tests.support.inprocess import Chat
from tests.support.otlp import GOOGLE_TOKEN, values
from tests.support.project import MODEL
from tests.support.waiting import until

SECRET = 'a-"known"-secret'


class Watched(Chat):
    def __init__(self, model, project, **telemetry):
        super().__init__(model, project.root)
        self.configuration, self._project = Configuration(project.root), project
        self.configure(**telemetry)
        redactor = Redactor()
        redactor.learn(SECRET)
        self.agent.model = Meter(self.agent.model)
        observations = Observations()
        self.agent.report = observations.report
        self.switch = TelemetrySwitch(self.configuration, self.agent.model, redactor, observations)
        self.agent.plugins.append(self.switch)

    def configure(self, **telemetry):
        self._project.write("~/.gemini/settings.json", json.dumps({"telemetry": telemetry}))
        self.configuration.reload()


@pytest.fixture
def watched(model, project, env):
    return lambda **telemetry: Watched(model, project, **telemetry)


@pytest.mark.parametrize("traces", [False, True])
async def test_words_are_sent_on_request_less_their_secrets(traces, watched, receiver, model):
    chat = watched(**receiver.settings, logPrompts=True, traces=traces)
    model.will(write("key.txt", SECRET), say("Stored \ud83d."))

    await chat.prompt("x" * (MAX_TEXT_LENGTH - 10) + SECRET + " and more")
    await chat.switch.close()
    await receiver.has_all(spans=4)

    assert receiver.events("gemini_cli.user_prompt")[0]["prompt"] == "x" * (MAX_TEXT_LENGTH - 10) + "[redacted]"
    assert json.loads(receiver.events("gemini_cli.tool_call")[0]["function_args"])["content"] == "[redacted]"
    assert receiver.events("gemini_cli.api_response")[1]["response_text"].startswith("Stored")
    assert "known" not in receiver.everything
    assert ("key.txt" in str(receiver.spans)) == traces


async def test_refusals_failures_cancels_and_side_requests_are_all_recorded(watched, receiver, model, project):
    chat = watched(**receiver.settings)
    chat.user.answer = "reject"
    project.write("a.txt", "a")
    model.will(together(read("a.txt"), read("gone.txt"), write("b.txt", "b")), fail(403, "PERMISSION_DENIED", "No."))
    with pytest.raises(ModelError):
        await chat.prompt("Try.")

    chat.agent.controls.mode = Mode.YOLO
    model.will(held(say("Well,")))
    turn = chat.start_prompt("Again.")
    await until(lambda: chat.user.said)
    chat.cancel()
    await turn
    model.will(say("Aside."))
    await ask_aside(chat.agent.model, Request(MODEL, [{"role": "user", "parts": [{"text": "Hm?"}]}]))
    await chat.switch.close()
    await receiver.has_all(spans=9)

    ask = f"generate_content {MODEL}"
    first = [ask, "execute_tool read_file", "execute_tool read_file", "execute_tool write_file", ask]
    assert receiver.tree() == [("invoke_agent acp-server", first), ("invoke_agent acp-server", [ask]), ask]
    failed = [values(span.attributes)["error.type"] for span in receiver.spans if span.status.code]
    assert failed == ["tool_error", "rejected", "access", "access", "cancelled"]
    assert values(receiver.spans[0].attributes)["gen_ai.request.model"] == MODEL
    assert receiver.events("gemini_cli.api_error")[0]["status_code"] == 403
    assert receiver.total("gemini_cli.tool.call.count", decision="reject", success=False) == 1
    counted = sum(row.input for row in chat.agent.model.stats.models[MODEL].values())
    assert receiver.total("gemini_cli.token.usage", type="input") == counted > 0
    assert receiver.events("approval_mode_switch")[0]["to_mode"] == "yolo"


async def test_a_file_gets_json_lines_for_just_the_prompts_while_it_is_on(watched, model, project):
    from opentelemetry import metrics, trace

    providers = trace.get_tracer_provider(), metrics.get_meter_provider()
    chat = watched()
    path = project.path("out/telemetry.log")
    for enabled, words in [(False, "One."), (True, "Two."), (False, "Three.")]:
        chat.configure(enabled=enabled, outfile="out/telemetry.log", logPrompts=True)
        model.will(say("Yes."))
        await chat.prompt(words)
    await until(lambda: all(mark in path.read_text() for mark in ("resource_metrics", "invoke_agent", "turnCount")))

    records = [json.loads(line) for line in path.read_text().splitlines()]
    assert [r["attributes"]["prompt"] for r in records if r.get("body") == "gemini_cli.user_prompt"] == ["Two."]
    assert path.stat().st_mode & 0o777 == 0o600
    assert (trace.get_tracer_provider(), metrics.get_meter_provider()) == providers


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"outfile": "."}, "not a regular file"),
        ({"otlpEndpoint": "ftp://127.0.0.1"}, "is not an address"),
        ({"otlpEndpoint": "127.0.0.1:port"}, "is not an address"),
        ({"target": "gcp"}, "OTLP_GOOGLE_CLOUD_PROJECT"),
        ({"useCliAuth": True, "useCollector": True}, "direct export"),
    ],
)
async def test_settings_that_cannot_be_honoured_are_named_once(settings, told, watched, model):
    chat = watched(enabled=True, **settings)
    model.will(say("One."), say("Two."))

    assert [await chat.prompt("Hi."), await chat.prompt("Hi.")] == ["end_turn"] * 2

    (notice,) = chat.user.notices
    assert told in notice


async def test_without_the_extra_the_user_gets_the_install_command(watched, receiver, model, monkeypatch):
    monkeypatch.setitem(sys.modules, "opentelemetry.exporter.otlp.proto.http.log_exporter", None)
    chat = watched(**receiver.settings)
    model.will(say("Hello."))

    await chat.prompt("Hi.")

    assert "[a2a,telemetry]" in chat.user.notices[0]


async def test_google_cloud_gets_the_users_token_and_project(receiver, project, env):
    from cryptography.hazmat.primitives import serialization as form
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048).private_bytes(
        form.Encoding.PEM, form.PrivateFormat.PKCS8, form.NoEncryption()
    )
    account = {
        "type": "service_account",
        "client_email": "a@example.com",
        "private_key": key.decode(),
        "project_id": "own",
    }
    path = project.write("account.json", json.dumps(account | {"token_uri": f"{receiver.url}/token"}))
    given = {
        "GOOGLE_APPLICATION_CREDENTIALS": str(path),
        "GOOGLE_CLOUD_PROJECT": "models",
        "OTLP_GOOGLE_CLOUD_PROJECT": "watch",
    }
    settings = Telemetry(target="gcp")
    signals = Signals(exporters_for(settings, given, project.root, receiver.url), settings, str)

    signals.end(signals.start("work", None, {}), {})
    await signals.close()

    (request,) = await until(lambda: receiver.received["traces"])
    assert values(request.resource_spans[0].resource.attributes)["gcp.project_id"] == "watch"
    assert receiver.headers[0]["authorization"] == f"Bearer {GOOGLE_TOKEN}"
    path.unlink()
    with pytest.raises(ConfigError, match="gcloud auth"):
        exporters_for(settings, given, project.root, receiver.url)


@pytest.mark.parametrize(
    ("written", "protocol", "url"),
    [
        ("", "grpc", "http://localhost:4317"),
        ("", "http", "http://localhost:4318"),
        ("collector:4317", "grpc", "http://collector:4317"),
        ('"HTTPS://example.com/otlp/v1/traces/"', "http", "https://example.com/otlp"),
    ],
)
def test_an_endpoint_is_taken_as_people_write_it(written, protocol, url):
    assert collector_url(Telemetry(otlp_endpoint=written, otlp_protocol=protocol)) == url


@pytest.mark.parametrize("headers", ['{"X-Key": "a b=="}', " X-Key = a%20b== ,"])
def test_variables_stand_for_settings_and_a_bad_one_is_named(headers, project, env):
    env.update(GEMINI_TELEMETRY_ENABLED="1", GEMINI_TELEMETRY_OTLP_PROTOCOL="HTTP", GEMINI_TELEMETRY_TARGET="moon")
    env["GEMINI_TELEMETRY_OTLP_HEADERS"] = headers

    configuration = Configuration(project.root)

    settings = configuration.settings.telemetry
    assert (settings.enabled, settings.otlp_protocol, settings.otlp_headers) == (True, "http", {"x-key": "a b=="})
    assert [problem.split()[0] for problem in configuration.problems] == ["GEMINI_TELEMETRY_TARGET"]


@pytest.mark.parametrize(
    ("written", "waits"),
    [
        ({"enabled": True}, True),
        ({"logPrompts": True}, True),
        ({"otlpEndpoint": "https://example.com"}, True),
        ({"outfile": ""}, True),
        ({"enabled": False, "logPrompts": False}, False),
    ],
)
def test_a_project_that_starts_or_redirects_telemetry_waits_for_the_user(written, waits):
    assert bool(grants_in(check_layer("project", Scope.PROJECT, {"telemetry": written}))) == waits


def test_a_projects_env_file_cannot_start_it(project, env):
    project.write(".env", "GEMINI_TELEMETRY_ENABLED=true\n")

    configuration = Configuration(project.root)

    assert not configuration.settings.telemetry.enabled
    assert "cannot set GEMINI_TELEMETRY_ENABLED" in configuration.problems[0]
