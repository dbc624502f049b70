from acp_server.config.files import read_json_object
from tests.support.project import SERVER

ZED = "~/.config/zed/settings.json"


def test_zed_gains_the_bridge_and_keeps_its_other_servers(project, cli):
    file = project.write(ZED, '// mine\n{"languages": {"Go": {"language_servers": ["gopls"]}, "C": {"tab_size": 8}}}')

    assert cli("setup", "zed", "--bridge", "--write").returncode == 0

    settings = read_json_object(file)
    assert settings["lsp"]["pylsp"]["binary"] == {"path": str(SERVER), "arguments": ["lsp"]}
    assert settings["language_servers"] == ["...", "pylsp"]
    assert settings["languages"]["Go"] == {"language_servers": ["gopls", "pylsp"]}
    assert settings["languages"]["C"] == {"tab_size": 8}
    assert file.read_text().startswith("// mine\n")
    assert "already has" in cli("setup", "zed", "--bridge", "--write").stdout


def test_a_real_pylsp_is_not_displaced(project, cli):
    file = project.write(ZED, before := '{"languages": {"Python": {"language_servers": ["pylsp"]}}}')

    assert "another unused server" in cli("setup", "zed", "--bridge", "--write").stderr
    assert file.read_text() == before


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
