import json

import pytest

from acp_server.config.files import read_json_object
from tests.support.project import SERVER

ZED = "~/.config/zed/settings.json"


def test_zed_gains_the_bridge_and_keeps_its_other_servers(project, cli):
    file = project.write(ZED, '// mine\n{"languages": {"Go": {"language_servers": ["gopls"]}, "C": {"tab_size": 8}}}')

    assert cli("setup", "zed", "--write").returncode == 0

    settings = read_json_object(file)
    assert settings["lsp"]["pylsp"]["binary"] == {"path": str(SERVER), "arguments": ["lsp"]}
    assert settings["language_servers"] == ["...", "pylsp"]
    assert settings["languages"]["Go"] == {"language_servers": ["gopls", "pylsp"]}
    assert settings["languages"]["C"] == {"tab_size": 8}
    assert settings["languages"]["PHP"] == {
        "language_servers": ["phpactor", "!intelephense", "!phptools", "...", "pylsp"]
    }
    assert file.read_text().startswith("// mine\n")
    assert "already has" in cli("setup", "zed", "--bridge", "--write").stdout


@pytest.mark.parametrize(
    ("theirs", "borrowed"),
    [
        ({"languages": {"Python": {"language_servers": ["pylsp"]}}}, "pyright"),
        ({"lsp": {"pylsp": {"settings": {}}, "pyright": {"binary": {"path": "/mine"}}}}, "ty"),
        ({"languages": {"Python": {"language_servers": ["ruff", "..."]}}}, "typescript-language-server"),
    ],
)
def test_a_server_that_the_user_runs_is_not_displaced(project, cli, theirs, borrowed):
    file = project.write(ZED, json.dumps(theirs))

    assert f"Zed lists it as {borrowed}." in cli("setup", "zed", "--write").stderr

    settings = read_json_object(file)
    assert settings["lsp"].pop(borrowed)["binary"]["arguments"] == ["lsp"]
    assert settings["lsp"] == theirs.get("lsp", {})
    for language, own in theirs.get("languages", {}).items():
        assert settings["languages"][language]["language_servers"] == [*own["language_servers"], borrowed]
    assert "already has" in cli("setup", "zed", "--write").stdout


def test_the_user_s_choice_for_all_languages_is_not_overruled(project, cli):
    file = project.write(ZED, '{"language_servers": ["vtsls"]}')

    cli("setup", "zed", "--write")

    assert read_json_object(file)["language_servers"] == ["vtsls", "pylsp"]
    assert "languages" not in read_json_object(file)


@pytest.mark.parametrize(
    ("theirs", "said"),
    [
        ({"language_servers": ["pylsp", "pyright", "ty", "typescript-language-server"]}, "was not added"),
        ({"lsp": []}, "lsp is not an object"),
        ({"languages": {"Markdown": {"enable_language_server": False}}}, "is false for Markdown"),
    ],
)
def test_what_keeps_the_bridge_out_is_reported_and_the_agent_is_still_added(project, cli, theirs, said):
    file = project.write(ZED, json.dumps(theirs))

    result = cli("setup", "zed", "--write")

    assert (result.returncode, said in result.stderr) == (0, True)
    assert "acp-server" in read_json_object(file)["agent_servers"]


def test_doctor_says_where_zed_does_not_start_the_bridge(project, cli, monkeypatch):
    monkeypatch.chdir(project.root)
    cli("setup", "zed", "--write", "--no-bridge")
    assert "It does not start `acp-server lsp`." in cli("doctor").stdout
    cli("setup", "zed", "--write")
    assert "It starts `acp-server lsp`, as pylsp" in cli("doctor").stdout

    project.write(".zed/settings.json", '{"languages": {"Go": {"language_servers": ["gopls"]}}}')
    report = cli("doctor").stdout
    assert "It does not start `acp-server lsp` for Go." in report
    assert 'Add "pylsp" to each language_servers list' in report


def test_neovim_gets_a_plug_in_file_unless_the_user_has_one(project, cli):
    file = project.path("~/.config/nvim/plugin/acp-server.lua")
    for _ in range(2):
        assert cli("setup", "neovim", "--write").returncode == 0
    assert file.read_text() == cli("setup", "neovim").stdout

    file.write_text("-- mine\n")
    assert cli("setup", "neovim", "--write").returncode == 1
    assert file.read_text() == "-- mine\n"


def test_jetbrains_is_told_the_command(cli):
    assert f"{SERVER} lsp" in cli("setup", "jetbrains", "--bridge").stderr
