import json
import os
import stat
import sys

import jsonc
import pytest

from tests.support.project import SERVER

ZED = "~/.config/zed/settings.json"
JETBRAINS = "~/.jetbrains/acp.json"
ENTRY = {"command": str(SERVER), "args": ["--acp"], "env": {}}

SETTINGS = """\
// Zed settings
{
\t"theme": "Café", // dark
\t"agent_servers": {
\t\t/* "acp-server": {} */
\t\t"Other": {"command": "other"},
\t},
}
"""
SETTINGS_WITH_ENTRY = f"""\
// Zed settings
{{
\t"theme": "Café", // dark
\t"agent_servers": {{
\t\t/* "acp-server": {{}} */
\t\t"Other": {{"command": "other"}},
\t\t"acp-server": {{
\t\t\t"type": "custom",
\t\t\t"command": "{SERVER}",
\t\t\t"args": ["--acp"],
\t\t\t"env": {{}}
\t\t}},
\t}},
}}
"""


def entry_in(text):
    return jsonc.loads(text)["agent_servers"]["acp-server"]


@pytest.mark.parametrize(
    ("name", "file", "entry"), [("zed", ZED, {"type": "custom", **ENTRY}), ("jetbrains", JETBRAINS, ENTRY)]
)
def test_the_entry_is_printed_and_only_written_when_asked(project, cli, name, file, entry):
    printed = cli("setup", name)

    assert json.loads(printed.stdout)["agent_servers"] == {"acp-server": entry}
    assert str(project.path(file)) in printed.stderr
    assert not project.path(file).exists()

    assert cli("setup", name, "--write").returncode == 0
    assert project.path(file).read_text() == printed.stdout


async def test_the_entry_starts_the_server_with_no_path(project):
    entry = entry_in((await project.run(sys.executable, "-m", "acp_server", "setup", "zed")).stdout)
    project.env["PATH"] = ""
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}

    server = await project.start(entry["command"], *entry["args"])
    server.stdin.write(json.dumps(request).encode() + b"\n")
    reply = await server.stdout.readline()
    await server.communicate(b"")

    assert json.loads(reply)["result"]["protocolVersion"] == 1


async def test_a_link_to_the_command_is_made_absolute_but_not_followed(project):
    project.path("acp-server").symlink_to(SERVER)

    printed = await project.run("./acp-server", "setup", "zed")

    assert entry_in(printed.stdout)["command"] == str(project.path("acp-server"))


def test_zeds_settings_follow_xdg_config_home(env, project, cli):
    env["XDG_CONFIG_HOME"] = str(project.path("~/elsewhere"))

    cli("setup", "zed", "--write")

    assert entry_in(project.path("~/elsewhere/zed/settings.json").read_text())["args"] == ["--acp"]


@pytest.mark.parametrize(
    ("mark", "encoding", "newline"),
    [("", "utf-8", "\n"), ("\ufeff", "utf-8", "\r\n"), ("\ufeff", "utf-16-le", "\r\n"), ("", "cp1252", "\n")],
)
def test_every_other_byte_of_the_file_is_kept(project, cli, mark, encoding, newline):
    def saved(text):
        return (mark + text.replace("\n", newline)).encode(encoding)

    file = project.write(ZED, saved(SETTINGS))

    cli("setup", "zed", "--write", "--no-bridge")

    assert file.read_bytes() == saved(SETTINGS_WITH_ENTRY)


def test_a_second_run_does_not_touch_the_file(project, cli):
    file = project.write(ZED, SETTINGS_WITH_ENTRY)
    inode = file.stat().st_ino

    result = cli("setup", "zed", "--write", "--no-bridge")

    assert "already" in result.stdout
    assert (file.stat().st_ino, file.read_text()) == (inode, SETTINGS_WITH_ENTRY)


def test_a_linked_file_keeps_its_link_and_mode(project, cli):
    target = project.write("~/dotfiles/zed.json", SETTINGS)
    target.chmod(0o640)
    project.path(ZED).parent.mkdir(parents=True)
    project.path(ZED).symlink_to(target)

    cli("setup", "zed", "--write", "--no-bridge")

    assert project.path(ZED).is_symlink()
    assert (target.read_text(), stat.S_IMODE(target.stat().st_mode)) == (SETTINGS_WITH_ENTRY, 0o640)


def test_an_update_keeps_the_users_flags_variables_and_comments(project, cli):
    template = """{"agent_servers": {"acp-server": {
        "command": "%s",
        "args": ["--model", /* the best */ "pro"%s],
        "env": {"GEMINI_API_KEY": "my-secret-key"} // work account
    }}}"""
    file = project.write(JETBRAINS, template % ("/gone/acp-server", ""))

    result = cli("setup", "jetbrains", "--write")

    assert file.read_text() == template % (SERVER, ', "--acp"')
    assert "Updated" in result.stdout
    assert "my-secret-key" not in result.stdout + result.stderr


@pytest.mark.parametrize(
    ("command", "args", "kept"),
    [
        ("python3", ["-m", "acp_server", "--acp", "--yolo"], ["--acp", "--yolo"]),
        ("uv", ["run", "--project", "/src/acp-server", "acp-server", "--experimental-acp"], ["--experimental-acp"]),
        ("acp-server", ["--record-responses", "/x/acp-server"], ["--record-responses", "/x/acp-server", "--acp"]),
    ],
)
def test_only_an_old_launchers_arguments_are_dropped(project, cli, command, args, kept):
    file = project.write(ZED, json.dumps({"agent_servers": {"acp-server": {"command": command, "args": args}}}))

    cli("setup", "zed", "--write")

    assert entry_in(file.read_text()) == {"type": "custom", "command": str(SERVER), "args": kept}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('// one\n/* two\nthree */\n{\n  "a": 1\n  "b": 2\n}\n', "line 6"),
        ("[]", "JSON object"),
        ('{"agent_servers": []}', "agent_servers must be an object"),
        ('{"agent_servers": {"acp-server": {"args": "--acp"}}}', "args must be a list"),
    ],
)
def test_a_broken_file_is_named_and_left_alone(project, cli, text, cause):
    file = project.write(ZED, text)

    result = cli("setup", "zed", "--write")

    assert result.returncode != 0
    [error] = result.stderr.splitlines()
    assert str(file) in error
    assert cause in error
    assert file.read_text() == text


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write any file")
def test_a_read_only_file_is_left_alone(project, cli):
    file = project.write(ZED, SETTINGS)
    file.chmod(0o444)

    result = cli("setup", "zed", "--write")

    assert "read-only" in result.stderr
    assert file.read_text() == SETTINGS


def test_a_folder_that_cannot_be_made_is_reported(project, cli):
    project.write("~/.jetbrains", "a file")

    result = cli("setup", "jetbrains", "--write")

    assert result.returncode != 0
    [error] = result.stderr.splitlines()
    assert "by hand" in error
