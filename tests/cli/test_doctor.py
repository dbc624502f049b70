import json
import re

import pytest

from tests.support.gemini import fail
from tests.support.project import API_KEY, MODEL, SERVER, without_access

ZED = "~/.config/zed/settings.json"


@pytest.fixture(autouse=True)
def no_sandbox(env):
    """Its commands take time, and test_doctor_sandbox.py tries them."""
    env["GEMINI_SANDBOX"] = "false"


def findings(result, status):
    """The text of each finding with this status, its remedy included."""
    return re.findall(rf"^{status} +(.*(?:\n +.*)*)", result.stdout, re.MULTILINE)


def add_to_zed(project, name="acp-server", **fields):
    project.write(ZED, json.dumps({"agent_servers": {name: {"command": str(SERVER), "args": ["--acp"], **fields}}}))


def test_a_fresh_setup_passes_with_one_request(model, cli):
    cli("setup", "zed", "--write")

    result = cli("doctor")

    assert result.returncode == 0
    assert {line.split()[0] for line in findings(result, "ok")} >= {
        "Python",
        "Command",
        "State",
        "Logs",
        "Zed",
        "Model",
    }
    assert [request.model for request in model.requests] == [MODEL]
    assert API_KEY not in result.stdout + result.stderr


def test_what_is_optional_is_only_noted(env, cli):
    env["PATH"] = str(SERVER.parent)

    result = cli("doctor")

    assert result.returncode == 0
    notes = [each for each in findings(result, "note") if "Checks" not in each and "setup vscode" not in each]
    ripgrep, sandbox, zed, jetbrains, companion = notes
    assert "Not connected" in companion
    assert "ripgrep" in ripgrep
    assert "Turned off" in sandbox
    assert "acp-server setup zed --write" in zed
    assert "acp-server setup jetbrains --write" in jetbrains


@pytest.mark.parametrize(
    ("name", "text", "status"),
    [
        ("settings.json", '{"tools": ', "FAIL"),
        ("settings.json", '{"modle": {"name": "pro"}}', "note"),
        ("policies/mine.toml", "[[rule", "FAIL"),
    ],
)
def test_a_fault_in_settings_or_a_policy_is_named_once(project, cli, name, text, status):
    path = project.write(f"~/.gemini/{name}", text)

    result = cli("doctor")

    assert result.returncode == (status == "FAIL")
    assert len([finding for finding in findings(result, status) if str(path) in finding]) == 1


def test_no_access_says_how_to_sign_in(env, cli):
    without_access(env)

    result = cli("doctor")

    assert result.returncode == 1
    [failure] = findings(result, "FAIL")
    assert "acp-server auth" in failure


def test_a_refused_key_is_explained_and_never_shown(model, cli):
    model.aside(fail(400, "INVALID_ARGUMENT", f"API key {API_KEY} not valid."))

    result = cli("doctor")

    assert result.returncode == 1
    [failure] = findings(result, "FAIL")
    assert "not valid" in failure
    assert API_KEY not in result.stdout + result.stderr


def test_access_that_only_an_editors_entry_gives_is_tried(env, project, model, cli):
    add_to_zed(project, env={name: env[name] for name in ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL")})
    without_access(env)

    result = cli("doctor")

    assert (result.returncode, len(model.requests)) == (0, 1)
    assert "in Zed" in findings(result, "ok")[-1]
    assert API_KEY not in result.stdout + result.stderr


def test_an_entry_with_the_same_access_costs_no_second_request(project, model, cli):
    add_to_zed(project, env={"LANG": "C"})

    cli("doctor")

    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"command": "/gone/acp-server"}, "/gone/acp-server, which is missing"),
        ({"command": None}, "has no command"),
        ({"args": ["--yolo"]}, "lacks --acp"),
    ],
)
def test_a_broken_entry_fails_until_the_advice_is_followed(project, cli, fields, cause):
    add_to_zed(project, **fields)

    result = cli("doctor")

    assert result.returncode == 1
    [failure] = findings(result, "FAIL")
    assert cause in failure
    cli(*re.search(r"`acp-server (.*)`", failure)[1].split())
    assert cli("doctor").returncode == 0


def test_an_entry_is_found_under_any_name(project, cli):
    add_to_zed(project, "My agent", args=[])

    [failure] = findings(cli("doctor"), "FAIL")

    assert "My agent" in failure


def test_each_fault_is_reported_and_none_hides_another(env, project, cli):
    env["XDG_DATA_HOME"] = str(project.write("~/data", "a file"))
    project.write(ZED, '// mine\n{"theme": }')
    env["GOOGLE_GEMINI_BASE_URL"] = "gateway"

    result = cli("doctor")

    folder, settings, access = findings(result, "FAIL")
    assert "Cannot write in" in folder
    assert "settings.json, line 2" in settings
    assert "GOOGLE_GEMINI_BASE_URL" in access
