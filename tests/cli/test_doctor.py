import json
import re

import pytest

from tests.support.gemini import fail
from tests.support.project import API_KEY, MODEL, SERVER

ZED = "~/.config/zed/settings.json"


def findings(result, status):
    """The text of each finding with this status, its remedy included."""
    return re.findall(rf"^{status} +(.*(?:\n +.*)*)", result.stdout, re.MULTILINE)


def add_to_zed(project, name="acp-server", **fields):
    project.write(ZED, json.dumps({"agent_servers": {name: {"command": str(SERVER), "args": ["--acp"], **fields}}}))


async def test_a_fresh_setup_passes_with_one_request(model, run_cli):
    await run_cli("setup", "zed", "--write")

    result = await run_cli("doctor")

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


async def test_what_is_optional_is_only_noted(project, run_cli):
    project.env["PATH"] = str(SERVER.parent)

    result = await run_cli("doctor")

    assert result.returncode == 0
    ripgrep, zed, jetbrains = findings(result, "note")
    assert "ripgrep" in ripgrep
    assert "acp-server setup zed --write" in zed
    assert "acp-server setup jetbrains --write" in jetbrains


async def test_no_access_says_how_to_sign_in(project, run_cli):
    del project.env["GEMINI_API_KEY"], project.env["GOOGLE_GEMINI_BASE_URL"]

    result = await run_cli("doctor")

    assert result.returncode == 1
    [failure] = findings(result, "FAIL")
    assert "acp-server auth" in failure


async def test_a_refused_key_is_explained_and_never_shown(model, run_cli):
    model.aside(fail(400, "INVALID_ARGUMENT", f"API key {API_KEY} not valid."))

    result = await run_cli("doctor")

    assert result.returncode == 1
    [failure] = findings(result, "FAIL")
    assert "not valid" in failure
    assert API_KEY not in result.stdout + result.stderr


async def test_access_that_only_an_editors_entry_gives_is_tried(project, model, run_cli):
    add_to_zed(project, env={name: project.env.pop(name) for name in ("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL")})

    result = await run_cli("doctor")

    assert (result.returncode, len(model.requests)) == (0, 1)
    assert "in Zed" in findings(result, "ok")[-1]
    assert API_KEY not in result.stdout + result.stderr


async def test_an_entry_with_the_same_access_costs_no_second_request(project, model, run_cli):
    add_to_zed(project, env={"LANG": "C"})

    await run_cli("doctor")

    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"command": "/gone/acp-server"}, "/gone/acp-server, which is missing"),
        ({"command": None}, "has no command"),
        ({"args": ["--yolo"]}, "lacks --acp"),
    ],
)
async def test_a_broken_entry_fails_until_the_advice_is_followed(project, run_cli, fields, cause):
    add_to_zed(project, **fields)

    result = await run_cli("doctor")

    assert result.returncode == 1
    [failure] = findings(result, "FAIL")
    assert cause in failure
    await run_cli(*re.search(r"`acp-server (.*)`", failure)[1].split())
    assert (await run_cli("doctor")).returncode == 0


async def test_an_entry_is_found_under_any_name(project, run_cli):
    add_to_zed(project, "My agent", args=[])

    [failure] = findings(await run_cli("doctor"), "FAIL")

    assert "My agent" in failure


async def test_each_fault_is_reported_and_none_hides_another(project, run_cli):
    project.env["XDG_DATA_HOME"] = str(project.write("~/data", "a file"))
    project.write(ZED, '// mine\n{"theme": }')
    project.env["GOOGLE_GEMINI_BASE_URL"] = "gateway"

    result = await run_cli("doctor")

    folder, settings, access = findings(result, "FAIL")
    assert "Cannot write in" in folder
    assert "settings.json, line 2" in settings
    assert "GOOGLE_GEMINI_BASE_URL" in access
